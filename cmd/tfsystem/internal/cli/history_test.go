package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
)

func TestHistoryIsMovedAndPruned(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	motd, issue := filepath.Join(dir, "motd"), filepath.Join(dir, "issue")
	expectSubmit(t, 0, "changed", fileJob("converge", issue, "only"))
	expectSubmit(t, 0, "changed", fileJob("converge", motd, "first"))
	expectSubmit(t, exitDiffers, "differs", fileJob("observe", motd, "second"))
	expectSubmit(t, 0, "changed", fileJob("converge", motd, "second"))
	cutoff := time.Now().Format(time.RFC3339Nano)
	expectSubmit(t, 0, "changed", fileJob("converge", motd, "third"))

	expectOutput(t, `^Wrote 9 events to all.jsonl.\n$`, "history", "export", "all.jsonl")
	expectError(t, "all.jsonl exists", "history", "export", "all.jsonl")
	expectOutput(t, `\n\{"events":2\}\n$`, "history", "export", "--run", "last")
	whole, err := os.ReadFile("all.jsonl")
	must(t, err)
	must(t, os.WriteFile("cut.jsonl", whole[:len(whole)-len("{\"events\":9}\n")], 0o600))
	expectError(t, "after adding 0 events: the export is cut short", "history", "import", "cut.jsonl", "--data-dir", "copy")
	expectError(t, "--before 90d", "history", "prune")
	expectError(t, "in the future", "history", "prune", "--before", "2999-01-01")
	expectError(t, "unknown command", "history", "purge")

	server, err := server.Start(server.Config{Dir: "queue", Listen: "127.0.0.1:0", MaxJobs: server.DefaultMaxJobs})
	must(t, err)
	defer server.Close()
	must(t, server.Prepare(t.Context()))
	as := func(role keys.Role) []string {
		return []string{"--server", "tls://" + server.Addr(), "--keys", string(server.Keys().Folder(role))}
	}
	expectError(t, "the broker's to prune, erase or import", append([]string{"history", "import", "all.jsonl"}, as(keys.Auditor)...)...)

	jobs := expectOutput(t, `^(.*\n){5}$`, "jobs", "--json")
	for _, place := range [][]string{{"--data-dir", "copy"}, as(keys.Broker)} {
		there := func(pattern string, args ...string) string {
			t.Helper()
			return expectOutput(t, pattern, slices.Concat(args, place)...)
		}
		there(`^Added 9 events`, "history", "import", "all.jsonl")
		there(`^Added 0 events`, "history", "import", "all.jsonl")
		there(`^Would delete 1 job \(1 event\) .* keeping 3 older jobs`, "history", "prune", "--before", cutoff, "--dry-run")
		if got := there("", "jobs", "--json"); got != jobs {
			t.Errorf("%v has\n%swant\n%s", place, got, jobs)
		}
		then, latest := there("motd", "state", "--json", "--at", cutoff), there("issue", "state", "--json")
		there(`^Deleted 1 job \(1 event\)`, "history", "prune", "--before", cutoff)
		if after := there("", "state", "--json", "--at", cutoff); after != then {
			t.Errorf("the state was\n%sand is\n%s", then, after)
		}
		there(`^Deleted 1 job \(2 events\)`, "history", "prune", "--before", "now")
		// The job that made a file gives it its place in a replay.
		there(`^TIME.*\n.*/issue .*\n.*/motd .* changed \(missing\)\n.*/motd .* changed \(content\)\n$`, "jobs")
		if after := there("", "state", "--json"); after != latest {
			t.Errorf("the state was\n%sand is\n%s", latest, after)
		}
	}
}
