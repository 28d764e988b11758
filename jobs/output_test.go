package jobs_test

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

func TestTail(t *testing.T) {
	full := strings.Repeat("a", 4<<10)
	for name, c := range map[string]struct{ stdout, stderr, want string }{
		"silent":          {" \n", "", ""},
		"both streams":    {"out\n", "\nerr\n", "out\nerr"},
		"just fits":       {"", full, full},
		"each has a tail": {"b" + full, "err", "[...] " + full + "\nerr"},
		"cut in a letter": {"é" + full[1:], "", "[...] \uFFFD" + full[1:]},
		"not UTF-8":       {"caf\xe9", "", "caf\uFFFD"},
	} {
		if got := (jobs.Output{Stdout: []byte(c.stdout), Stderr: []byte(c.stderr)}).Tail(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestErrKeepsTheHostsWordsOutOfTheMessage(t *testing.T) {
	for stderr, want := range map[string]schemas.Failure{
		"rm: secret: Permission denied": {Code: schemas.CodePermission, Message: "cannot delete it: permission denied"},
		"rm: secret: Bad address":       {Code: schemas.CodeHost, Message: "cannot delete it: exit code 3"},
	} {
		want.Detail = stderr
		if got := schemas.AsFailure(jobs.Output{Stderr: []byte(stderr), ExitCode: 3}.Err("delete it")); got == nil || *got != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
		if err := (jobs.Output{Stderr: []byte(stderr)}).Err("delete it"); err != nil {
			t.Errorf("a script that succeeded gave %v", err)
		}
	}
}

func TestAKindsOwnCausesComeFirst(t *testing.T) {
	output := jobs.Output{Stdout: []byte("secret"), Stderr: []byte("no such\n  unit: Permission denied"), ExitCode: 1}
	want := schemas.Failure{Code: schemas.CodeNotFound, Message: "cannot start it: install it", Detail: string(output.Stderr)}
	if got := schemas.AsFailure(output.ErrOnly().Err("start it", jobs.Because(`such unit`, schemas.CodeNotFound, "install it"))); *got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
