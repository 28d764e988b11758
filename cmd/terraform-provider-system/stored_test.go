package main

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"io/fs"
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
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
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
	cmd.Dir, cmd.Env = r.Dir, append([]string{"stored=" + r.stored}, r.Env...)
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
		hosts := map[string]*lab.Host{"web": web, "db": db}
		expect := func(after, want string) {
			r.t.Helper()
			if got := r.on(web, "survey.sh") + r.on(db, "survey.sh"); got != want {
				gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
				r.t.Fatalf("the hosts have\n%s\nafter %s, with %q and without %q", got, after, lists.Without(gotLines, wantLines), lists.Without(wantLines, gotLines))
			}
		}
		r.on(web, "prepare.sh")
		r.on(db, "prepare.sh")
		bare := r.on(web, "survey.sh") + r.on(db, "survey.sh")
		r.sh("cp -r $stored/module/. .")
		r.Apply()
		applied := r.on(web, "survey.sh") + r.on(db, "survey.sh")
		if storing {
			r.sh("cp terraform.tfstate $stored; tfsystem history export history.jsonl; " + pack + "$stored/history.tar.gz .tfsystem history.jsonl")
			for name, host := range hosts {
				packed, err := host.Run("tar -czC /var/lib tfsystem | base64")
				must(r.t, err)
				r.WriteFile("packed", packed)
				r.sh("base64 -d packed >$stored/" + name + ".tar.gz")
			}
		}

		r.sh("rm -r .tfsystem terraform.tfstate*; cp $stored/terraform.tfstate .; tar --no-same-owner -xzf $stored/history.tar.gz")
		for name, host := range hosts {
			r.restoreRecord(name, host)
		}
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

		r.sh("[ ! -e $stored/check.sh ] || . $stored/check.sh")

		r.on(web, "damage.sh")
		r.sh("tfsystem replay --host web --apply")
		expect("the replay", applied)
		r.Destroy()
		expect("the destroy", bare)
	})
}

// restoreRecord gives a host all that the release had kept there. Release 0.1.0 kept no record, and its trees' manifests are as they are now.
func (r release) restoreRecord(name string, host *lab.Host) {
	script := "rm /var/lib/tfsystem/record"
	if packed, err := os.ReadFile(filepath.Join(r.stored, name+".tar.gz")); !errors.Is(err, fs.ErrNotExist) {
		must(r.t, err)
		must(r.t, host.WriteFile("/var/record.tar.gz", packed, 0o600))
		script = "rm -r /var/lib/tfsystem; tar -xzC /var/lib -f /var/record.tar.gz"
	}
	_, err := host.Run(script)
	must(r.t, err)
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

const queuedJob = `{"target": {"host": "web"}, "kind": "file", "action": "converge", "spec": {"path": "/srv/queued", "content": "sealed\n"}}`

// The job's deadline is long past, so it is opened and not run.
func TestEachReleaseKeepsItsQueue(t *testing.T) {
	onEachRelease(t, func(r release, storing bool) {
		if storing {
			node, taken := r.startQueue()
			r.WriteFile("job.json", queuedJob)
			r.sh("for name in bob eve; do tfsystem keys add $name --role provider --dir queue; done; cp -r queue/keys/people/eve queue/revoked; tfsystem keys revoke eve --dir queue")
			submit := r.command("exec tfsystem submit job.json --keys queue/keys/people/bob --server " + node.URL())
			must(r.t, submit.Start())
			r.await(taken)
			node.Signal(syscall.SIGTERM)
			node.Wait()
			must(r.t, submit.Process.Kill())
			_ = submit.Wait() // It was killed.
			r.sh(pack + "$stored/queue.tar.gz queue; rm -r queue")
		}
		r.sh("tar --no-same-owner -xzf $stored/queue.tar.gz")
		node, taken := r.startQueue()
		r.sh("tfsystem keys add alice --role auditor --dir queue && tfsystem jobs --keys queue/keys/people/alice --server " + node.URL())
		if filepath.Base(r.stored) != "0.1.0" { // It had no people.
			r.sh("export TFSYSTEM_NATS_URL=" + node.URL() + "; tfsystem jobs --keys queue/keys/people/bob; tfsystem jobs --keys queue/revoked 2>&1 | grep 'refused the key'")
		}
		var file kinds.File
		_, err := r.await(taken).Spec(func(opened []byte) (schemas.Spec, error) { return &file, json.Unmarshal(opened, &file) })
		if err != nil || file.Path != "/srv/queued" || file.Digest() != schemas.DigestText("sealed\n") {
			r.t.Errorf("it opened as %+v, %v", file, err)
		}
	})
}

// startQueue starts a broker, and stands for a worker that takes a job and never ends it.
func (r release) startQueue() (*scenario.Daemon, <-chan *broker.Delivery) {
	cmd := exec.Command(filepath.Join(scenario.BinDir(), "tfsystem"), "broker", "--dir", "queue", "--listen", "127.0.0.1:0")
	cmd.Dir, cmd.Env = r.Dir, r.Env
	node, taken := scenario.StartDaemon(r.t, cmd), make(chan *broker.Delivery, 1)
	queue, err := broker.Remote{URL: node.URL(), Keys: keys.Set(filepath.Join(r.Dir, "queue/keys")).Folder(keys.Worker)}.Join(r.t.Context(), broker.Membership{})
	must(r.t, err)
	r.t.Cleanup(queue.Close)
	go func() { _ = queue.Serve(r.t.Context(), func(job *broker.Delivery) { taken <- job }) }() // Its failure shows as no job.
	return node, taken
}

func (r release) await(taken <-chan *broker.Delivery) *broker.Delivery {
	select {
	case job := <-taken:
		return job
	case <-time.After(time.Minute):
		r.t.Fatal("the queue gave no job")
		return nil
	}
}
