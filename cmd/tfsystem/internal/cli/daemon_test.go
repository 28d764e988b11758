package cli

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// program is tfsystem as a process of its own, with an empty home.
func program(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	command := exec.CommandContext(t.Context(), self, args...)
	command.Dir = t.TempDir()
	command.Env = []string{"HOME=" + command.Dir, asProgram + "=1"}
	return command
}

func expectRefusal(t *testing.T, want string, args ...string) {
	t.Helper()
	if out, err := program(t, args...).CombinedOutput(); err == nil || strings.Count(string(out), want) != 1 {
		t.Errorf("tfsystem %s: %v; want a failure with %q once in\n%s", strings.Join(args, " "), err, want, out)
	}
}

func connect(t *testing.T, remote broker.Remote) *broker.Client {
	t.Helper()
	client, err := remote.Connect(t.Context())
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// sealedLogin leads to a host with the key in the job.
func sealedLogin(t *testing.T, host *lab.Host, pool string) broker.Recipient {
	key, err := os.ReadFile(host.KeyFile)
	must(t, err)
	return broker.Recipient{
		Target: schemas.Target{Host: host.User + "@" + host.Endpoint(), Pool: pool},
		Access: &schemas.Access{SSH: schemas.SSH{Login: schemas.Login{PrivateKey: string(key)}}},
	}
}

// converge runs a job that must change its host. Any goroutine may call it.
func converge(t *testing.T, client *broker.Client, to broker.Recipient, spec schemas.Spec) {
	t.Helper()
	var result broker.Result
	request := broker.Request{Action: schemas.Converge, Spec: spec, Timeout: time.Minute, Recipients: []broker.Recipient{to}}
	if err := client.Do(t.Context(), []broker.Request{request}, func(r broker.Result) { result = r }); err != nil || result.Status != schemas.Changed {
		t.Errorf("%s: got %q, %v, %v", spec.Key(), result.Status, result.Failure, err)
	}
}

func TestWorkerReportsAndDrains(t *testing.T) {
	t.Parallel()
	host, dir := labtest.Host(t, lab.Options{}), t.TempDir()
	node := scenario.StartDaemon(t, program(t, "broker", "--dir", dir, "--listen", "127.0.0.1:0"))
	worker := scenario.StartDaemon(t, program(t, "worker", "--server", node.URL(), "--keys", dir+"/keys/worker", "--pool", "dc_2.a"))
	worker.Signal(syscall.SIGHUP)
	worker.Signal(syscall.SIGPIPE)
	client, to := connect(t, broker.Remote{URL: node.URL(), Keys: keys.Folder(dir + "/keys/provider")}), sealedLogin(t, host, "dc_2.a")
	converge(t, client, to, kinds.File{Path: "/tmp/a", Content: new(field.Content("a"))})

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		converge(t, client, to, kinds.Command{Command: "touch /tmp/started; until test -e /tmp/go; do sleep 0.05; done"})
	}()
	_, err := host.Run("timeout 30 sh -c 'until test -e /tmp/started; do sleep 0.05; done'")
	must(t, err)
	node.AwaitPage("/metrics", `tfsystem_queue_depth{pool="dc_2.a"} 1`)
	for _, metric := range []string{
		`jobs_total{action="converge",code="",kind="file",pool="dc_2.a",status="changed"} 1`,
		`job_seconds_count{action="converge",kind="file",pool="dc_2.a"} 1`,
		`queue_wait_seconds_count{pool="dc_2.a"} 1`, `lock_wait_seconds_bucket{pool="dc_2.a",le="30"} 1`,
		`partitions{pool="dc_2.a"} 64`, `jobs_running{pool="dc_2.a"} 1`, `ssh_connections{pool="dc_2.a"} 1`,
	} {
		worker.AwaitPage("/metrics", "\ntfsystem_"+metric+"\n")
	}
	if page, _ := worker.AwaitPage("/metrics", "\ntfsystem_ssh_sessions{"); strings.Contains(page, `sessions{pool="dc_2.a"} 0`) {
		t.Error("a command runs in no session")
	}

	worker.Signal(syscall.SIGTERM)
	_, ready := worker.AwaitPage("/readyz", "draining")
	if _, healthy := worker.AwaitPage("/healthz", "ok"); ready != http.StatusServiceUnavailable || healthy != http.StatusOK {
		t.Errorf("while it drains, readiness is %d and health is %d", ready, healthy)
	}
	must(t, host.WriteFile("/tmp/go", nil, 0o644))
	<-ended
	if result := worker.Wait(); result.ExitCode != 0 {
		t.Errorf("the worker ended with %+v", result)
	}
	node.AwaitPage("/metrics", `tfsystem_queue_depth{pool="dc_2.a"} 0`)
}

func TestWorkerWaitsForItsBrokers(t *testing.T) {
	t.Parallel()
	dir, foreign := t.TempDir(), t.TempDir()
	expectOutput(t, "^Made ", "keys", "init", "--dir", dir)
	expectOutput(t, "^Made ", "keys", "init", "--dir", foreign)
	address, reservation, err := lab.ReserveAddress()
	must(t, err)
	defer reservation.Close()
	address = net.JoinHostPort(address, "20422")
	work := func(flags ...string) *exec.Cmd {
		return program(t, append([]string{"worker", "--server", "tls://" + address}, flags...)...)
	}
	systemd, err := net.ListenPacket("unixgram", filepath.Join(dir, "notify"))
	must(t, err)
	defer systemd.Close()
	must(t, systemd.SetReadDeadline(time.Now().Add(2*time.Minute)))
	awaitStatus := func(want string) {
		for status := make([]byte, 1024); ; {
			n, _, err := systemd.ReadFrom(status)
			if must(t, err); strings.HasPrefix(string(status[:n]), "STATUS="+want) {
				return
			}
		}
	}

	unit := work("--keys", dir+"/keys/worker")
	unit.Env = append(unit.Env, "NOTIFY_SOCKET="+systemd.LocalAddr().String())
	patient, stopped := scenario.LaunchDaemon(t, unit), scenario.LaunchDaemon(t, work("--keys", dir+"/keys/worker"))
	refused := map[string]*scenario.Daemon{
		"is not trusted":  scenario.LaunchDaemon(t, work("--keys", foreign+"/keys/worker")),
		"refused the key": scenario.LaunchDaemon(t, work("--keys", foreign+"/keys/worker", "--ca-file", dir+"/keys/broker/ca.pem")),
	}
	if cause := patient.AwaitLog("waiting for the brokers")["cause"]; !strings.Contains(cause, "no broker answers") {
		t.Errorf("the cause is %q", cause)
	}
	_, ready := patient.AwaitPage("/readyz", "waiting for the brokers")
	if _, healthy := patient.AwaitPage("/healthz", "ok"); ready != http.StatusServiceUnavailable || healthy != http.StatusOK {
		t.Errorf("while it waits, readiness is %d and health is %d", ready, healthy)
	}
	awaitStatus("not ready: waiting for the brokers")
	stopped.AwaitLog("waiting for the brokers")
	stopped.Signal(syscall.SIGTERM)
	if result := stopped.Wait(); result.ExitCode != 0 {
		t.Errorf("a waiting worker that was stopped ended with %+v", result)
	}

	scenario.StartDaemon(t, program(t, "broker", "--dir", dir, "--listen", address))
	patient.AwaitPage("/metrics", `tfsystem_partitions{pool="default"} 64`)
	awaitStatus("ready")
	for want, worker := range refused {
		if result := worker.Wait(); result.ExitCode != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want an end with %q, got %+v", want, result)
		}
	}
}

func TestRotation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	node := scenario.StartDaemon(t, program(t, "broker", "--dir", dir, "--listen", "127.0.0.1:0"))
	stale := t.TempDir()
	must(t, os.CopyFS(stale, os.DirFS(dir+"/keys")))
	old := scenario.StartDaemon(t, program(t, "worker", "--server", node.URL(), "--keys", stale+"/worker"))

	expectOutput(t, `(?s)login in the folder provider\. The old one works until \d.*pool key`, "keys", "rotate", "--dir", dir)
	expectOutput(t, `\nworker +worker +U\w+ +- +due \d`, "keys", "list", "--dir", dir)
	renewed := scenario.StartDaemon(t, program(t, "worker", "--server", node.URL(), "--keys", dir+"/keys/worker"))
	old.AwaitPage("/metrics", `tfsystem_partitions{pool="default"} 32`)
	expectRefusal(t, "newest login", "keys", "retire", "--keys", stale, "--server", node.URL())

	expectOutput(t, "newest login of broker", "keys", "retire", "--keys", dir+"/keys")
	if result := old.Wait(); result.ExitCode != 1 || !strings.Contains(result.Stderr, "refused the key") {
		t.Errorf("the worker with a retired login ended with %+v", result)
	}
	node.Signal(syscall.SIGHUP)
	node.AwaitLog("reloaded the keys")

	must(t, os.WriteFile(dir+"/keys/broker/worker.users", []byte("a slip of the hand\n"), 0o600))
	node.Signal(syscall.SIGHUP)
	if cause := node.AwaitLog("the keys were not reloaded, and the earlier ones stay in use")["cause"]; !strings.Contains(cause, "worker.users:1") {
		t.Errorf("the cause is %q", cause)
	}
	node.AwaitPage("/readyz", "ready")
	renewed.AwaitPage("/readyz", "ready")
	node.Signal(syscall.SIGTERM)
	if result := node.Wait(); result.ExitCode != 0 {
		t.Errorf("the broker ended with %+v", result)
	}
}

func TestKeysCommandsAtOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	expectOutput(t, "^Made ", "keys", "init", "--dir", dir)
	var adding sync.WaitGroup
	var added atomic.Int32
	for _, name := range strings.Fields("a b c a b c") {
		command := program(t, "keys", "add", name, "--role", "auditor", "--dir", dir)
		adding.Go(func() {
			if command.Run() == nil {
				added.Add(1)
			}
		})
	}
	adding.Wait()
	expectOutput(t, "No broker was told", "keys", "revoke", "b", "--dir", dir)
	listed := expectOutput(t, `"name":"b","role":"auditor","key":"U\w+","added":"[^"]+","revoked":`, "keys", "list", "--json", "--dir", dir)
	users := expectOutput(t, "(?s)# auditor a\n.*# auditor c\n", "keys", "users", "--dir", dir)
	if added.Load() != 3 || strings.Count(listed, `"added"`) != 3 || strings.Contains(users, "# auditor b") {
		t.Errorf("%d commands added\n%s\nfor the users\n%s", added.Load(), listed, users)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	node := scenario.StartDaemon(t, program(t, "broker", "--dir", dir, "--listen", "127.0.0.1:0"))
	words := strings.NewReplacer("BUSY", strings.TrimPrefix(node.URL(), "tls://"), "SET", filepath.Join(dir, "keys"), "URL", node.URL())
	for line, want := range map[string]string{
		"broker --listen BUSY":                  "needs --dir and --listen",
		"broker --dir d --listen BUSY":          "address already in use",
		"broker --http BUSY":                    "--http: listen tcp",
		"broker --log-format xml":               "must be text or json",
		"worker --log-level loud":               "must be debug, info, warn or error",
		"worker --keys SET/worker":              "--server or TFSYSTEM_NATS_URL",
		"worker --server URL":                   "--keys or TFSYSTEM_KEYS",
		"worker --server URL --credentials c":   "needs --keys as well as --credentials",
		"keys init --keys SET":                  "never overwritten",
		"keys retire pool --keys SET":           "name one of provider, worker, auditor, broker, or none",
		"keys rotate --keys SET/worker":         "needs the whole set",
		"keys users --keys SET --account a.b":   "--account must be",
		"keys add a@b --role worker --keys SET": "a name is 1 to 40",
		"keys add a --role root --keys SET":     "--role must be one of",
		"keys revoke a --keys SET":              "nobody is named",
		"keys rotate --grace -1s --keys SET":    "cannot be negative",
		"keys rotat":                            `unknown command "rotat"`,

		"broker --dir d --keys SET --listen 127.0.0.1:0 --cluster-listen BUSY --peers BUSY,BUSY": "address already in use",
		"worker --server URL --keys SET/worker --pool a/b":                                       "the pool's name must be",
		"worker --server URL --keys SET/worker --sudo-password-file /dev/null":                   "must hold one line",
		"worker --server tls://127.0.0.1:port --keys SET/worker":                                 "the URL must be like",
		"setup --server URL --keys SET/worker":                                                   "a login that may create streams",
	} {
		args := strings.Fields(line)
		for i := range args {
			args[i] = words.Replace(args[i])
		}
		expectRefusal(t, want, args...)
	}
}
