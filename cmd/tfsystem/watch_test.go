package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// liveCommand is a tfsystem that runs until it is interrupted.
type liveCommand struct {
	t         *testing.T
	interrupt func()

	mu  sync.Mutex
	out bytes.Buffer
}

func startLiveCommand(t *testing.T, args ...string) *liveCommand {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	c := &liveCommand{t: t, interrupt: func() { cancel(); running.Wait() }}
	command := newRootCommand()
	command.SetArgs(args)
	command.SetOut(c)
	command.SetErr(c)
	running.Go(func() {
		if err := command.ExecuteContext(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(c.interrupt)
	return c
}

func (c *liveCommand) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Write(text)
}

// await returns the pattern's last group, from the output that follows the previous match.
func (c *liveCommand) await(pattern string) string {
	c.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		c.mu.Lock()
		out := c.out.String()
		match := wanted.FindStringSubmatchIndex(out)
		if match != nil {
			c.out.Next(match[1])
		}
		c.mu.Unlock()
		if match != nil {
			return out[match[len(match)-2]:match[len(match)-1]]
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("want %s in\n%s", pattern, out)
		}
	}
}

func onThisMachine(host string, action schemas.Action, spec schemas.Spec) []broker.Request {
	to := []broker.Recipient{{Target: schemas.Target{Host: host, Address: schemas.LocalHost, Pool: "dmz"}}}
	return []broker.Request{{Action: action, Spec: spec, Recipients: to}}
}

func TestWatch(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	watch := startLiveCommand(t, "watch")
	watch.await(`Waiting for a run in .tfsystem\n`)
	if _, err := os.Stat(".tfsystem"); err == nil {
		t.Error("watching made a data_dir")
	}
	do := func(client *broker.Client, action schemas.Action, spec schemas.Spec, host string) {
		if err := client.Do(t.Context(), onThisMachine(host, action, spec), func(broker.Result) {}); err != nil {
			t.Error(err)
		}
	}

	// As in an apply, one broker reads and a later one changes.
	planner, stop, err := embed(t.Context(), ".tfsystem")
	must(t, err)
	do(planner, schemas.Observe, kinds.Dir{Path: dir}, "web")
	stop()
	first := watch.await(`Run (\w+) `)
	applier, stop, err := embed(t.Context(), ".tfsystem")
	must(t, err)
	defer stop()
	var applying sync.WaitGroup
	applying.Go(func() {
		do(applier, schemas.Converge, kinds.Command{Command: "until [ -e go ]; do sleep 0.1; done; exit 3", Dir: dir}, "db\x1b[2J")
	})
	watch.await(`reads 1/1, changes 0/1; hosts: 1 done, 1 running, 0 failed\n`)
	watch.await(`waiting \S+: db\\x1b\[2J: cmd until: (running|the host is at work)\n`)
	must(t, os.WriteFile("go", nil, 0o600))
	applying.Wait()
	watch.await(`failed: db\\x1b\[2J: cmd until: exit code 3`)

	applier.BeginRun()
	do(applier, schemas.Converge, kinds.Command{Command: "true"}, "web")
	watch.await(`slowest: db.*\n.* slowest: web: dir .*\n(?:.* idle after .*\n)?.* Run `)
	watch.interrupt()
	watch.await(`reads 0/0, changes 1/1; hosts: 1 done, 0 running, 0 failed\n`)

	startLiveCommand(t, "watch", "--run", first).await(`Run ` + first + `.*\n.* failed: db.*\n.* reads 1/1, changes 1/1; hosts: 1 done, 0 running, 1 failed\n`)
	startLiveCommand(t, "watch", "--run", "last").await(`reads 0/0, changes 1/1`)
	expectError(t, `no run "nope"`, "watch", "--run", "nope")
}

func TestWatchBlamesAPoolWithoutWorkers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	node := scenario.StartDaemon(t, program(t, "broker", "--dir", dir, "--listen", "127.0.0.1:0"))
	worker := scenario.StartDaemon(t, program(t, "worker", "--server", node.URL(), "--keys", dir+"/keys/worker", "--pool", "dmz"))
	watch := startLiveCommand(t, "watch", "--server", node.URL(), "--keys", dir+"/keys/auditor")
	client, ping := connect(t, broker.Remote{URL: node.URL(), Keys: keys.Folder(dir + "/keys/provider")}), onThisMachine("web", schemas.Observe, kinds.Ping{})
	must(t, client.Do(t.Context(), ping, func(broker.Result) {}))
	worker.Signal(syscall.SIGTERM)
	worker.Wait()

	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer client.Close()
	waiting.Go(func() { _ = client.Do(t.Context(), ping, func(broker.Result) {}) }) // It fails with the client.
	watch.await(`waiting \S+: web: ping: no worker for the pool dmz\n`)
}

func TestWatchFitsAnyScreen(t *testing.T) {
	ownCodes := regexp.MustCompile(`\x1b\[(\?\d+[hl]|\d*m|H|2K|J)`)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\x1b]0;x\a", "a\nb", strings.Repeat("広", 90)}))
		notes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) progress.Note {
			return progress.Note{Host: text.Draw(t, "host"), Thing: progress.Thing{Key: text.Draw(t, "key")}, Text: text.Draw(t, "text"), Took: time.Second}
		}), 0, maxWatchNotes)
		frame := watchFrame{Overview: progress.Overview{
			Summary:  progress.Summary{Run: schemas.Run{ID: "r", Dir: text.Draw(t, "dir")}, Changes: progress.Count{Ended: 50_000, Total: 200_000}},
			Hosts:    progress.Hosts{Done: 9000, Running: 990, Failed: 10},
			Failures: notes.Draw(t, "failures"), Waits: notes.Draw(t, "waits"), Slowest: notes.Draw(t, "slowest"),
		}}
		columns, rows := rapid.IntRange(1, 200).Draw(t, "columns"), rapid.IntRange(1, 50).Draw(t, "rows")
		var out strings.Builder
		screen := watchScreen{out: &out, size: func() (int, int, error) { return columns, rows, nil }}
		if err := screen.show(frame); err != nil {
			t.Fatal(err)
		}
		shown := ownCodes.ReplaceAllString(out.String(), "")
		lines := strings.Split(shown, "\n")
		for _, line := range lines {
			if len(lines) > rows || len([]rune(line))+strings.Count(line, "広") > columns && !strings.ContainsFunc(line, unicode.IsMark) || strings.ContainsFunc(line, unicode.IsControl) {
				t.Fatalf("%q does not fit in\n%s", line, shown)
			}
		}
		for _, figure := range []string{" 25%  50,000/200,000", "9,000 done", "990 running", "10 failed"} {
			if columns >= 30 && rows >= 6 && !strings.Contains(shown, figure) {
				t.Fatalf("want %q in\n%s", figure, shown)
			}
		}
		if err := screen.close(); err != nil || !strings.Contains(out.String(), leaveScreen) {
			t.Fatalf("the terminal is not restored: %v", err)
		}
	})
}

func TestUI(t *testing.T) {
	t.Chdir(t.TempDir())
	expectError(t, `--listen: "8080" is not ADDRESS:PORT`, "ui", "--listen", "8080")
	response, err := http.Get(startLiveCommand(t, "ui").await(`no history in .tfsystem yet.*\n(http://127\.0\.0\.1:\d+/\w{26}/)\n`))
	must(t, err)
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); !bytes.Contains(page, []byte("<title>tfsystem</title>")) {
		t.Errorf("got %s", page)
	}
}
