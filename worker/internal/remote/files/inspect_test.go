package files

import (
	"testing"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// These are the forms of the systems that the lab lacks.
func TestOnlyAClearAnswerMeansMissing(t *testing.T) {
	for _, c := range []struct {
		name, stat, stderr string
		exit               int
		want               schemas.Code
	}{
		{name: "BSD", stderr: "stat: /a: stat: No such file or directory\n", exit: 1},
		{name: "BSD, dangling link", stat: "a1ed 0 0 4 1700000000\n"},
		{name: "uutils", stderr: "stat: cannot stat '/a': No such file or directory (os error 2)\n", exit: 1},
		{name: "musl, loop", stderr: "stat: can't stat '/a': Symbolic link loop\n", exit: 1, want: schemas.CodeHost},
		{name: "misleading name", stderr: "stat: /No such file or directory: Permission denied\n", exit: 1, want: schemas.CodePermission},
		{name: "no stat", stderr: "sh: stat: No such file or directory\n", exit: 127, want: schemas.CodeUnsupported},
		{name: "another stat", stat: "  File: /a\n", want: schemas.CodeUnsupported},
		{name: "silence", want: schemas.CodeHost},
	} {
		entry, err := parseInspection("/a", jobs.Output{Stdout: []byte("/a\x00" + c.stat), Stderr: []byte(c.stderr), ExitCode: c.exit})
		if c.want == "" && (err != nil || entry.Type != schemas.Missing) || c.want != "" && !schemas.HasCode(err, c.want) {
			t.Errorf("%s: got %+v and the error %v", c.name, entry, err)
		}
	}
}
