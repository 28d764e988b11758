package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/worker"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tfsystem(t *testing.T, args ...string) (string, error) {
	var out bytes.Buffer
	command := newRootCommand()
	command.SetArgs(args)
	command.SetOut(&out)
	command.SetErr(&out)
	err := command.ExecuteContext(t.Context())
	return out.String(), err
}

func expectOutput(t *testing.T, pattern string, args ...string) string {
	t.Helper()
	out, err := tfsystem(t, args...)
	if err != nil || !regexp.MustCompile(pattern).MatchString(out) {
		t.Errorf("tfsystem %s: %v; want %s in\n%s", strings.Join(args, " "), err, pattern, out)
	}
	return out
}

// startProvider returns a function that runs a job on this machine, under any host's name.
func startProvider(t *testing.T) func(host string, action schemas.Action, spec schemas.Spec) {
	embedded, err := embedded.Open(t.Context(), ".tfsystem")
	must(t, err)
	var working sync.WaitGroup
	working.Go(func() {
		if err := worker.Run(t.Context(), embedded.Queue(), all.Kinds()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		working.Wait()
		must(t, embedded.Close())
	})
	return func(host string, action schemas.Action, spec schemas.Spec) {
		to := []broker.Recipient{{Target: schemas.Target{Host: host, Address: schemas.LocalHost}}}
		if err := embedded.Client().Do(t.Context(), []broker.Request{{Action: action, Spec: spec, Recipients: to}}, func(broker.Result) {}); err != nil {
			t.Error(err)
		}
	}
}

func expectError(t *testing.T, pattern string, args ...string) {
	t.Helper()
	if out, err := tfsystem(t, args...); err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("tfsystem %q: got %v, want %s\n%s", args, err, pattern, out)
	}
}

// awaitOutput repeats a command until its output matches.
func awaitOutput(t *testing.T, pattern string, args ...string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if out, err := tfsystem(t, args...); regexp.MustCompile(pattern).MatchString(out) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("tfsystem %q: %v; want %s in\n%s", args, err, pattern, out)
		}
	}
}

// onlyJob returns the one job that the flags choose.
func onlyJob(t *testing.T, flags ...string) (job summary.Job) {
	t.Helper()
	must(t, json.Unmarshal([]byte(expectOutput(t, `^\{.*\}\n$`, append([]string{"jobs", "--json"}, flags...)...)), &job))
	return job
}

func TestFinishedJobs(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	expectError(t, "no history in .tfsystem; run this where", "jobs")
	run := startProvider(t)
	expectOutput(t, `^No jobs in .tfsystem\n$`, "jobs")
	expectOutput(t, `^No such runs in .tfsystem\n$`, "runs", "--run", "last")

	motd := kinds.File{Path: field.FilePath(filepath.Join(dir, "motd\n")), Content: new(field.Content("hello"))}
	run("web.example", schemas.Observe, motd)
	run("web.example", schemas.Converge, motd)
	between := time.Now().Format(time.RFC3339Nano)
	run("db", schemas.Converge, kinds.Command{Command: `printf 'one\r\n\033[2J\302\233two\n'; echo grün >&2; exit 3`})

	expectOutput(t, `^TIME +JOB +WHO +HOST +ACTION +THING +TOOK +RESULT\n`+
		`.* web.example +observe +file /.*/motd\\n .* differs \(missing\)\n`+
		`.* web.example +converge +file .* changed \(missing\)\n`+
		`.* db +converge +cmd printf .* failed \(exit\): exit code 3; .*\n$`, "jobs")
	expectOutput(t, `^No such jobs in`, "jobs", "--host", "web")
	expectOutput(t, `^$`, "jobs", "--host", "web", "--json")
	expectOutput(t, `^TIME.*\n.* observe +file .*\n.* converge +file .*\n$`, "jobs", "--key", motd.Key())
	expectOutput(t, `^No such jobs in`, "jobs", "--key", dir)
	expectOutput(t, `(?s)claim +converge cmd printf \{"command".* stdout +one\n.* stdout +\\x1b\[2J\\u009btwo\n.* outcome +converge cmd printf: failed`, "jobs", "--events")
	expectOutput(t, `stderr +grün\n`, "jobs", "--events", "--kind", "cmd")
	expectOutput(t, `"text":"one\\r\\n\\u001b\[2J\\u009btwo\\n"`, "jobs", "--events", "--json")

	failed, changed := onlyJob(t, "--host", "db"), onlyJob(t, "--status", "changed")
	for _, flags := range [][]string{{"--kind", "system_cmd"}, {"--status", "queued,failed"}, {"--since", between, "--run", "last"}} {
		if got := onlyJob(t, flags...); got.ID != failed.ID || got.Failure.Code != schemas.CodeExit {
			t.Errorf("%v chose %+v", flags, got)
		}
	}
	expectOutput(t, `^TIME.*\n.* differs .*\n.* changed .*\n$`, "jobs", "--until", between, "--run", failed.Run.ID)
	expectOutput(t, `^TIME.*\n.* differs .*\n$`, "jobs", "--status", "differs")

	expectOutput(t, `^STARTED +RUN +WHO +DID +FOLDER +COMMIT +LABELS +TOOK +HOSTS +JOBS\n.* `+failed.Run.ID+` +\S+@\S+ +- +/\S+ +- +- +\S+s +2 +1 failed, 1 changed, 1 differing\n$`, "runs", "--status", "failed")
	expectOutput(t, `"hosts":1,"jobs":\{"failed":1\}\}\n$`, "runs", "--host", "db", "--json")
	expectOutput(t, `^No such runs`, "runs", "--status", "running")
	expectOutput(t, `^WORKER +POOL.*\n`+failed.Worker+` +embedded +ready .*\n$`, "workers")
	expectOutput(t, `^WORKER +STATE +JOBS\n`+failed.Worker+` +ready +2\n$`, "workers", "--kind", "file")

	shown := expectOutput(t, `(?s)^Job +`+changed.ID+`\nRun .*\nSpec +content = "hmac:\w+.*\nResult +changed \(missing\)\nEnded +.*, after .*\nWorker +`+changed.Worker+
		`\n.*\nSTATE +BEFORE +AFTER\n.*\nsha256 +- +"hmac:.*\nsize +- +5\n`, "show", changed.ID)
	if strings.Contains(shown, "hello") {
		t.Errorf("the content is in\n%s", shown)
	}
	expectOutput(t, `(?s)grün >&2.*\nstdout +one\nstdout +\\x1b\[2J\\u009btwo\n.*Result +failed`, "show")
	expectOutput(t, `"stdout":"one\\r\\n\\u001b\[2J\\u009btwo\\n","stderr":"grün\\n"`, "show", "--status", "failed", "--json")

	expectError(t, "no such job in .tfsystem", "show", "nothing")
	expectError(t, "--host.*it is empty", "jobs", "--host", "")
	expectError(t, "given twice", "jobs", "--host", "db", "--host", "web")
	expectError(t, "want queued, running", "jobs", "--status", "ok")
	expectError(t, "is before --since", "runs", "--since", "1h", "--until", "2h")
	expectError(t, "cannot be used with", "jobs", "--data-dir", ".tfsystem", "--keys", "keys")
}

// writeWatcher passes on each write.
type writeWatcher func(text string)

func (w writeWatcher) Write(data []byte) (int, error) {
	w(string(data))
	return len(data), nil
}

func TestJobsUnderWay(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	run := startProvider(t)
	var applying sync.WaitGroup
	defer applying.Wait()
	const wait = "echo waiting; until [ -e go ]; do sleep 0.1; done; echo done"
	defer func() { must(t, os.WriteFile("go", nil, 0o600)) }()
	for _, host := range []string{"web", "db", "mail"} {
		applying.Go(func() { run(host, schemas.Converge, kinds.Command{Command: wait, Dir: field.Path(dir)}) })
		awaitOutput(t, `stdout +waiting\n`, "jobs", "--events", "--host", host)
	}
	expectOutput(t, `^TIME.*\n.* web +converge +cmd echo +- +running.*\n.* db .*\n.* mail .*\n$`, "jobs", "--data-dir", filepath.Join(dir, ".tfsystem"))
	expectOutput(t, ` 3 running\n$`, "runs")
	expectOutput(t, `(?s)\nstdout +waiting\nResult +running`, "show", "--no-follow")
	expectError(t, "in use by a plan or an apply", "history", "prune", "--before", "now")

	for _, args := range [][]string{{}, {"--status", "running"}, {"--since", "1h"}} {
		expectError(t, "name a job, .* or pass --all", append([]string{"cancel"}, args...)...)
	}
	expectError(t, "is empty", "cancel", "")
	expectError(t, "is empty", "cancel", "--host", "", "--kind", "cmd")
	expectError(t, "--all cannot be used with", "cancel", "--all", "--host", "db")
	expectError(t, "--all cannot be used with", "cancel", "--all", "--key", "/etc/motd")
	expectOutput(t, `^No such unfinished jobs`, "cancel", "--key", "/etc/motd")
	expectError(t, "another user's", "cancel", "--run", "last")
	expectOutput(t, `^TIME.*\n(.* running.*\n){3}$`, "cancel", "--all", "--dry-run")
	expectOutput(t, `^No such unfinished jobs`, "cancel", "--all", "--status", "queued")
	awaitOutput(t, ` wait `, "jobs", "--events", "--host", "db") // That does not make it a later job.
	mail := onlyJob(t, "--host", "mail")
	expectOutput(t, `^TIME.*\n.* mail .* failed \(canceled\).*\n$`, "cancel", "--all", "--since", mail.Time.Format(time.RFC3339Nano))
	expectOutput(t, `^TIME.*\n.* db .* failed \(canceled\).*\n$`, "cancel", onlyJob(t, "--host", "db").ID)

	// The command ends only once show has printed its first line.
	var shown string
	command := newRootCommand()
	command.SetArgs([]string{"show", "--status", "running"})
	command.SetOut(writeWatcher(func(text string) {
		if shown += text; strings.HasSuffix(shown, "stdout   waiting") {
			must(t, os.WriteFile("go", nil, 0o600))
		}
	}))
	must(t, command.ExecuteContext(t.Context()))
	if !regexp.MustCompile(`(?s)\nHost +web\n.*\nstdout +waiting\nstdout +done\nResult +changed\n`).MatchString(shown) {
		t.Errorf("show printed\n%s", shown)
	}
}

func TestQueuedJobs(t *testing.T) {
	t.Chdir(t.TempDir())
	embedded, err := embedded.Open(t.Context(), ".tfsystem") // It has no worker.
	must(t, err)
	var applying sync.WaitGroup
	applying.Go(func() {
		request := broker.Request{Action: schemas.Observe, Spec: kinds.Ping{}, Recipients: []broker.Recipient{{Target: schemas.Target{Host: "web"}}}}
		_ = embedded.Client().Do(context.Background(), []broker.Request{request}, func(broker.Result) {})
	})
	awaitOutput(t, `^TIME.*\n2.* web +observe +ping +- +queued\n$`, "jobs", "--status", "queued")
	expectOutput(t, `(?s)\nQueued +2.*\nResult +queued\n$`, "show", "--no-follow")
	must(t, embedded.Close())
	applying.Wait()
	expectOutput(t, `^TIME.*\n.* failed \(canceled\).*\n$`, "jobs")
}

func TestVersion(t *testing.T) {
	expectOutput(t, "^tfsystem "+regexp.QuoteMeta(version.Version)+"\n$", "--version")
}
