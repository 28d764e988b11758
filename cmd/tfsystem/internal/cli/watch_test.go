package cli

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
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
	planning := &queue.Clients{Context: t.Context()}
	planner, err := planning.Embed(".tfsystem")
	must(t, err)
	do(planner, schemas.Observe, kinds.Dir{Path: field.Path(dir)}, "web")
	planning.Close()
	first := watch.await(`Run (\w+) `)
	clients := &queue.Clients{Context: t.Context()}
	applier, err := clients.Embed(".tfsystem")
	must(t, err)
	defer clients.Close()
	var applying sync.WaitGroup
	applying.Go(func() {
		do(applier, schemas.Converge, kinds.Command{Command: "until [ -e go ]; do sleep 0.1; done; exit 3", Dir: field.Path(dir)}, "db\x1b[2J")
	})
	watch.await(`reads 1/1, changes 0/1; hosts: 1 done, 1 running, 0 failed\n`)
	watch.await(`waiting \S+: db\\x1b\[2J: cmd until: (running|running on the host)\n`)
	must(t, os.WriteFile("go", nil, 0o600))
	applying.Wait()
	watch.await(`failed: db\\x1b\[2J: cmd until: exit code 3`)

	applier.BeginRun("apply")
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
