package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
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
	embedded, err := broker.OpenEmbedded(t.Context(), ".tfsystem")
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

func TestJobs(t *testing.T) {
	dir, scratch := t.TempDir(), t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", scratch)
	if _, err := tfsystem(t, "jobs"); err == nil || !strings.Contains(err.Error(), "no history in .tfsystem; run this where") {
		t.Errorf("got %v", err)
	}
	run := startProvider(t)
	expectOutput(t, `^No jobs in .tfsystem\n$`, "jobs")

	motd := schemas.File{Path: filepath.Join(dir, "motd\n"), Content: new("hello")}
	run("web.example", schemas.Observe, motd)
	run("web.example", schemas.Converge, motd)
	run("db", schemas.Converge, schemas.Command{Command: `printf 'one\r\n\033[2J\302\233two\n'; echo grün >&2; exit 3`})

	expectOutput(t, `^TIME +HOST +ACTION +THING +TOOK +RESULT\n`+
		`.* web.example +observe +file /.*/motd\\n .* differs \(missing\)\n`+
		`.* web.example +converge +file .* changed \(missing\)\n`+
		`.* db +converge +cmd printf .* failed \(exit\): exit code 3; .*\n$`, "jobs")
	expectOutput(t, `^TIME.*\n.* db .*\n$`, "jobs", "--host", "db")
	expectOutput(t, `^No jobs for the host "web" in`, "jobs", "--host", "web")
	expectOutput(t, `^$`, "jobs", "--host", "web", "--json")
	expectOutput(t, `(?s)claim +converge cmd printf \{"command".* stdout +one\n.* stdout +\\x1b\[2J\\u009btwo\n.* outcome +converge cmd printf: failed`, "jobs", "--events")
	expectOutput(t, `stderr +grün\n`, "jobs", "--events")
	expectOutput(t, `"text":"one\\r\\n\\u001b\[2J\\u009btwo\\n"`, "jobs", "--events", "--json")

	var listed job
	must(t, json.Unmarshal([]byte(expectOutput(t, `^\{.*\}\n$`, "jobs", "--host", "db", "--json")), &listed))
	if listed.ID == "" || listed.Status != schemas.Failed || listed.Failure.Code != schemas.CodeExit {
		t.Errorf("got %+v", listed)
	}
	if left, _ := filepath.Glob(filepath.Join(scratch, "tfsystem-history-*")); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestJobsShowsAChangeUnderWay(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	run := startProvider(t)
	var applying sync.WaitGroup
	applying.Go(func() {
		run("web", schemas.Converge, schemas.Command{Command: "echo waiting; until [ -e go ]; do sleep 0.1; done", Dir: dir})
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for out := ""; !strings.Contains(out, "stdout") && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		out, _ = tfsystem(t, "jobs", "--events")
	}
	expectOutput(t, `stdout +waiting\n$`, "jobs", "--events")
	expectOutput(t, `^TIME.*\n.* web +converge +cmd echo +- +running\n$`, "jobs")
	must(t, os.WriteFile("go", nil, 0o600))
	applying.Wait()
	expectOutput(t, `^TIME.*\n.* changed\n$`, "jobs", "--data-dir", filepath.Join(dir, ".tfsystem"))
}

func TestJSONSurvivesEscaping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text")
		var out bytes.Buffer
		var got string
		l := newListing(&out, true)
		if err := errors.Join(l.add(want), l.flush()); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(out.Bytes(), &got); err != nil || got != want || strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), unicode.IsControl) {
			t.Fatalf("printed %q (%v)", &out, err)
		}
	})
}

func TestVersion(t *testing.T) {
	expectOutput(t, "^tfsystem "+regexp.QuoteMeta(version.Version)+"\n$", "--version")
}
