package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"terraform.local/tfsystem/deploy/lab/scenario"
)

// localJob is a job for the host web, which is this machine.
func localJob(action, kind, spec string) string {
	return fmt.Sprintf("{\n\"target\": {\"host\": \"web\", \"address\": \"local\"},\n\"action\": %q, \"kind\": %q,\n\"spec\": %s\n}\n", action, kind, spec)
}

func fileJob(action, path, content string) string {
	return localJob(action, "file", fmt.Sprintf(`{"path": %q, "content": %q}`, path, content))
}

// expectSubmit gives a job to tfsystem submit on standard input.
func expectSubmit(t *testing.T, status exitStatus, pattern, job string, flags ...string) {
	t.Helper()
	var out strings.Builder
	command := newRootCommand()
	command.SetArgs(append([]string{"submit", "-"}, flags...))
	command.SetIn(strings.NewReader(job))
	command.SetOut(&out)
	err := command.ExecuteContext(t.Context())
	if (status == 0) != (err == nil) || status != 0 && !errors.Is(err, status) || !regexp.MustCompile(pattern).MatchString(out.String()) {
		t.Errorf("got %v, want status %d and %s in\n%s", err, status, pattern, &out)
	}
}

func TestSubmit(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	const content = "grün-MARKER-"
	motd := filepath.Join(dir, "motd")
	expectSubmit(t, exitDiffers, `\nResult +differs \(missing\)\n$`, fileJob("observe", motd, content))

	// As Windows PowerShell saves it.
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(fileJob("converge", motd, content), "\n", "\r\n"))
	must(t, err)
	must(t, os.WriteFile("job.json", []byte(wide), 0o600))
	expectOutput(t, `^Job +\w+-1\nHost +web\nAction +converge file /.*\nResult +changed \(missing\)\n$`, "submit", "job.json")
	if got, _ := os.ReadFile(motd); string(got) != content {
		t.Errorf("the file holds %q", got)
	}
	if found, err := scenario.FindMarker("-MARKER-", ".tfsystem"); err != nil || len(found) > 0 {
		t.Errorf("the content is readable in %v (%v)", found, err)
	}
	expectSubmit(t, 0, `"status":"unchanged".*"size":13`, "\uFEFF"+fileJob("observe", motd, content), "--json")
	expectSubmit(t, exitFailed, `\nstdout +a\\x1b\nstderr +b\nResult +failed \(exit\).*\n$`,
		localJob("converge", "cmd", `{"command": "printf 'a\\033'; echo b >&2; exit 4"}`))
	expectSubmit(t, 0, `\nAction +observe query\nResult +unchanged\n$`, localJob("observe", "query", `{"command": "echo secret", "sensitive": true}`))
	expectOutput(t, `^STARTED.*\n(.* 1 \w+\n){5}$`, "runs")
	expectOutput(t, ` gone +5\n$`, "workers", "--host", "web")
}

func TestSubmitRefuses(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	good := fileJob("converge", filepath.Join(dir, "motd"), "hello")
	with := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for job, pattern := range map[string]string{
		"":                                     "it is empty",
		good[:len(good)-2]:                     "ends before",
		good + good:                            "a file holds one",
		"[" + good + "]":                       "line 1: a job cannot be a JSON array",
		with(`"file",`, `"file"`):              "line 4 is not JSON",
		with(`"web"`, `7`):                     "line 2: target.host cannot be a JSON number",
		with(`hello`, "gr\xfcn"):               "not UTF-8",
		with(`"web"`, `"web", "host": "db"`):   `"host" is given twice`,
		with(`"kind"`, `"sudo": true, "kind"`): `unknown field "sudo"`,
		with(`"host": "web", `, ``):            "needs a target",
		with(`"web"`, `"web 1"`):               "target: .* white space",
		with(`converge`, `apply`):              "action: must be",
		with(`"file"`, `"system_file"`):        `kind: "system_file" is none of .*, file, `,
		with(`"content"`, `"contents"`):        `spec: .*unknown field "contents"`,
		with(`"path": "/`, `"path": "`):        "spec: path: ",
	} {
		must(t, os.WriteFile("job.json", []byte(job), 0o600))
		expectError(t, "^job.json: .*"+pattern, "submit", "job.json")
	}
	if left, _ := os.ReadDir("."); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}
