package main

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
)

var store = flag.Bool("store", false, "have this version write its data into testdata/stored")

// A release is a folder of testdata/stored, and a workspace in which to try it.
type release struct {
	*scenario.Workspace
	t      *testing.T
	stored string
}

func onEachRelease(t *testing.T, test func(r release, storing bool)) {
	t.Parallel()
	dirs, err := filepath.Glob("testdata/stored/*")
	must(t, err)
	if _, err := os.Stat("testdata/stored/" + version.Version); err != nil {
		t.Errorf("this version has stored nothing: %v", err)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			stored, err := filepath.Abs(dir)
			must(t, err)
			test(release{scenario.NewWorkspace(t, scenario.Terraform), t, stored}, *store && filepath.Base(dir) == version.Version)
		})
	}
}

func (r release) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = r.Dir, append(r.Env, "stored="+r.stored)
	return cmd
}

func (r release) sh(script string) string {
	r.t.Helper()
	cmd, stderr := r.command(script), &strings.Builder{}
	cmd.Stderr = stderr
	printed, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s%s", script, err, printed, stderr)
	}
	return string(printed)
}

func (r release) on(host *lab.Host, script string) string {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.stored, script))
	must(r.t, err)
	printed, err := host.Run(string(text))
	must(r.t, err)
	return printed
}

// host has the same key in every run, as the stored data remembers it.
func (r release) host(name string, options lab.Options) *lab.Host {
	options.Stopped = true
	host := r.Host(name, options)
	key, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed([]byte(schemas.Digest([]byte(name))[:ed25519.SeedSize])), "")
	must(r.t, err)
	must(r.t, host.WriteFile("/etc/ssh/host_key", pem.EncodeToMemory(key), 0o600))
	must(r.t, host.StartSSHD())
	return host
}

const pack = "tar --owner=0 --group=0 --numeric-owner -czf "

func TestEachReleaseKeepsItsStateAndHistory(t *testing.T) {
	onEachRelease(t, func(r release, storing bool) {
		web, db := r.host("web", lab.Options{Flavor: lab.Systemd, Sysctl: true}), r.host("db", lab.Options{Flavor: lab.Systemd})
		expect := func(after, want string) {
			r.t.Helper()
			if got := r.on(web, "survey.sh") + r.on(db, "survey.sh"); got != want {
				r.t.Fatalf("after %s the hosts have\n%s\nand not\n%s", after, got, want)
			}
		}
		r.on(web, "prepare.sh")
		bare := r.on(web, "survey.sh") + r.on(db, "survey.sh")
		r.sh("cp -r $stored/module/. .")
		r.Apply()
		applied := r.on(web, "survey.sh") + r.on(db, "survey.sh")
		if storing {
			r.sh("cp terraform.tfstate $stored; tfsystem history export history.jsonl; " + pack + "$stored/history.tar.gz .tfsystem history.jsonl")
		}

		r.sh("rm -r .tfsystem terraform.tfstate*; cp $stored/terraform.tfstate .; tar --no-same-owner -xzf $stored/history.tar.gz")
		r.sh("tfsystem history import history.jsonl --data-dir imported")
		want := lastingEvents(r.t, r.sh("cat history.jsonl"))
		for _, dataDir := range []string{".tfsystem", "imported"} {
			if got := lastingEvents(r.t, r.sh("tfsystem history export --data-dir "+dataDir)); got != want || want == "" {
				r.t.Errorf("%s has\n%s\nand not\n%s", dataDir, got, want)
			}
		}
		if plan, changes := r.Plan(); changes {
			r.t.Errorf("the stored state plans changes:\n%s", plan.Stdout)
		}

		r.on(web, "damage.sh")
		r.sh("tfsystem replay --host web --apply")
		expect("the replay", applied)
		r.Destroy()
		expect("the destroy", bare)
	})
}

// lastingEvents lists those of an export that never expire, each as its subject and its fields.
func lastingEvents(t *testing.T, export string) string {
	var events strings.Builder
	for line := range strings.Lines(export) {
		var entry struct {
			Subject, Expires string
			Event            *schemas.Event
		}
		must(t, json.Unmarshal([]byte(line), &entry))
		if entry.Event != nil && entry.Expires == "" {
			must(t, json.NewEncoder(&events).Encode(entry))
		}
	}
	return events.String()
}

func (r release) daemon(args string) *scenario.Daemon {
	cmd := exec.Command(filepath.Join(scenario.BinDir(), "tfsystem"), strings.Fields(args)...)
	cmd.Dir, cmd.Env = r.Dir, r.Env
	return scenario.StartDaemon(r.t, cmd)
}

const (
	startBroker = "broker --dir queue --listen 127.0.0.1:0"
	queuedJob   = `{"target": {"host": "web", "sudo": true}, "kind": "file", "action": "converge", "spec": {"path": "/srv/queued", "content": "sealed\n"}}`
)

func TestEachReleaseKeepsItsQueue(t *testing.T) {
	onEachRelease(t, func(r release, storing bool) {
		if storing {
			r.storeQueue()
		}
		web := r.host("web", lab.Options{})
		r.sh("tar --no-same-owner -xzf $stored/queue.tar.gz")
		worker := r.daemon("worker --keys queue/keys/worker --allow web --ssh-config .home/.ssh/config --server " + r.daemon(startBroker).URL())
		worker.AwaitLog("job ended")
		if content, err := web.ReadFile("/srv/queued"); string(content) != "sealed\n" {
			r.t.Errorf("the host has %q, %v; the worker said\n%s", content, err, worker.Log())
		}
	})
}

// storeQueue leaves a job as tfsystem submit seals it, but with nobody waiting for it and a distant deadline.
func (r release) storeQueue() {
	node := r.daemon(startBroker)
	log, err := broker.Remote{URL: node.URL(), Keys: keys.Set(filepath.Join(r.Dir, "queue/keys")).Folder(keys.Auditor)}.OpenLog(r.t.Context())
	must(r.t, err)
	worker := r.daemon("worker --keys queue/keys/worker --server " + node.URL())
	worker.Signal(syscall.SIGSTOP)
	r.WriteFile("job.json", queuedJob)
	submit := r.command("exec tfsystem submit job.json --keys queue/keys/provider --server " + node.URL())
	must(r.t, submit.Start())
	var job *schemas.Job
	for patience := time.Now().Add(time.Minute); job == nil && time.Now().Before(patience); time.Sleep(10 * time.Millisecond) {
		must(r.t, log.Queued(r.t.Context(), broker.Filter{}, func(queued *schemas.Job) error { job = queued; return nil }))
	}
	log.Close()
	must(r.t, submit.Process.Kill())
	_ = submit.Wait() // It was killed.
	worker.Signal(syscall.SIGKILL)

	job.ID, job.Session, job.Batch, job.ReplyKey, job.Deadline = "stored", "", "", "", time.Now().AddDate(100, 0, 0)
	encoded, err := json.Marshal(job)
	must(r.t, err)
	r.WriteFile("job.json", string(encoded))
	r.sh(`export NATS_URL=` + node.URL() + ` NATS_CA=queue/keys/provider/ca.pem
nats --nkey queue/keys/broker/user.nk stream purge --force SYSTEM_JOBS
nats --nkey queue/keys/provider/user.nk pub --jetstream --no-templates system.jobs.default.0.web "$(cat job.json)"`)
	node.Signal(syscall.SIGTERM)
	node.Wait()
	r.sh(pack + "$stored/queue.tar.gz queue; rm -r queue")
}
