package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

// The file's content is too large for its claim. The command tells when it started.
const tracedConfig = `
resource "system_file" "large" {
  host    = "web1"
  path    = "/tmp/traced-file"
  content = format("%9000s", "x")
}

resource "system_cmd" "clock" {
  host       = "web1"
  command    = "date +%s.%N >/tmp/traced-start"
  depends_on = [system_file.large]
}
`

func TestHistoryIsOnDiskBeforeTerraformIsAnswered(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("strace")
	labtest.Require(t, err == nil, "strace is not on PATH")
	w := scenario.NewWorkspace(t, scenario.Terraform)
	host := w.Host("web1", lab.Options{})
	w.WriteFile("main.tf", tracedConfig)
	root, err := filepath.EvalSymlinks(w.Dir)
	must(t, err)
	const events, content = "/SYSTEM_EVENTS/msgs/", "/OBJ_SYSTEM_CONTENT/msgs/"

	apply := traceTerraform(t, w, "apply", "-auto-approve")
	for kind, attribute := range map[string]string{"file": "/tmp/traced-file", "cmd": "/tmp/traced-start"} {
		outcome := apply.firstWrite(t, 0, events, `\"type\":\"outcome\"`, `\"kind\":\"`+kind+`\"`, `\"action\":\"converge\"`)
		// The workspace's plugin protocol is in clear, and SSH is not.
		answer := apply.firstWrite(t, outcome.began, "socket:", attribute)
		apply.expectSync(t, outcome.path, outcome.began, answer.began)
		if kind != "file" {
			continue
		}
		kept := apply.firstWrite(t, 0, content)
		apply.expectSync(t, kept.path, kept.began, answer.began)
		dataDir := filepath.Join(root, ".tfsystem")
		for _, file := range []string{
			outcome.path, kept.path, filepath.Join(outcome.path, "../../meta.inf"), dataDir + "/key.new", dataDir + "/keys/auditor/user.nk.new",
		} {
			for path := file; strings.HasPrefix(path, root); path = filepath.Dir(path) {
				apply.expectSync(t, path, 0, answer.began)
			}
		}
	}
	clock, err := os.ReadFile(filepath.Join(host.Root, "tmp/traced-start"))
	must(t, err)
	claim := apply.firstWrite(t, 0, events, `\"type\":\"claim\"`, `\"kind\":\"cmd\"`)
	apply.expectSync(t, claim.path, claim.began, parseSeconds(t, string(clock)))

	plan := traceTerraform(t, w, "plan")
	plan.firstWrite(t, 0, events, `\"type\":\"outcome\"`)
	for _, call := range plan {
		if call.name == "fsync" && strings.Contains(call.path, "/.tfsystem/history") {
			t.Errorf("a plan synced %s", call.path)
		}
	}
}

// A systemCall has its times in seconds of the machine's clock, which lab hosts share.
type systemCall struct {
	name, path, rest string
	began, ended     float64
}

type trace []systemCall

var tracedCall = regexp.MustCompile(`(?m)^\d+ +([\d.]+) (\w+)\(\d+<([^>]*)>(.*) <([\d.]+)>$`)

// traceTerraform returns the writes and syncs that succeeded, in it and in its providers.
func traceTerraform(t *testing.T, w *scenario.Workspace, args ...string) (calls trace) {
	log := filepath.Join(t.TempDir(), "trace")
	cmd := exec.CommandContext(t.Context(), "strace", append([]string{
		"-f", "--seccomp-bpf", "-z", "-y", "-ttt", "-T", "-s", "65536", "-e", "trace=write,pwrite64,fsync", "-o", log, "terraform",
	}, args...)...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, said)
	}
	text, err := os.ReadFile(log)
	must(t, err)
	// strace breaks the line of a call during which another thread got a signal or ended.
	whole := strings.ReplaceAll(string(text), " <unfinished ...>\n", "")
	for _, match := range tracedCall.FindAllStringSubmatch(whole, -1) {
		began := parseSeconds(t, match[1])
		calls = append(calls, systemCall{name: match[2], path: match[3], rest: match[4], began: began, ended: began + parseSeconds(t, match[5])})
	}
	return calls
}

func parseSeconds(t *testing.T, text string) float64 {
	seconds, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	must(t, err)
	return seconds
}

func (calls trace) firstWrite(t *testing.T, after float64, inPath string, parts ...string) systemCall {
	t.Helper()
	i := slices.IndexFunc(calls, func(call systemCall) bool {
		lacks := func(part string) bool { return !strings.Contains(call.rest, part) }
		return call.name != "fsync" && call.began > after && strings.Contains(call.path, inPath) && !slices.ContainsFunc(parts, lacks)
	})
	if i < 0 {
		t.Fatalf("none of %d calls wrote %q to %s", len(calls), parts, inPath)
	}
	return calls[i]
}

func (calls trace) expectSync(t *testing.T, path string, after, before float64) {
	t.Helper()
	if !slices.ContainsFunc(calls, func(call systemCall) bool {
		return call.name == "fsync" && call.path == path && call.began > after && call.ended <= before
	}) {
		t.Errorf("%s was not synced between %f and %f", path, after, before)
	}
}
