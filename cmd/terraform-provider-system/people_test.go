package main

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
)

// teamConfig waits in the middle of an apply, with a person's key and with the role's.
const teamConfig = `
provider "system" {
  queue = { url = %[1]q, keys = "keys/people/alice" }
}

provider "system" {
  alias = "shared"
  queue = { url = %[1]q, keys = "keys/provider" }
}

resource "system_cmd" "held" {
  provider = system.shared
  host     = "web"
  command  = "touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.1; done"
}

resource "system_file" "shared" {
  provider   = system.shared
  host       = "web"
  path       = "/tmp/provider"
  content    = "a"
  depends_on = [system_cmd.held]
}

resource "system_file" "hers" {
  host       = "web"
  path       = "/tmp/alice"
  content    = "a"
  depends_on = [system_cmd.held]
}
`

// teamQueue is three nodes, each with a copy of the broker's folder that nobody updates.
type teamQueue struct {
	*scenario.Workspace
	t                *testing.T
	addresses, peers []string
	urls             []string
}

func newTeamQueue(t *testing.T) *teamQueue {
	q := &teamQueue{Workspace: scenario.NewWorkspace(t, scenario.Terraform), t: t}
	q.expect("Made", "tfsystem keys init --dir .")
	for i := range 3 {
		address, reservation, err := lab.ReserveAddress()
		must(t, err)
		t.Cleanup(func() { reservation.Close() })
		q.addresses, q.peers = append(q.addresses, net.JoinHostPort(address, "20422")), append(q.peers, net.JoinHostPort(address, "20622"))
		q.urls = append(q.urls, "tls://"+q.addresses[i])
		q.expect("", fmt.Sprintf("mkdir -p node%d/keys && cp -r keys/broker node%[1]d/keys", i))
	}
	return q
}

func (q *teamQueue) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(q.t.Context(), "sh", "-c", script, "sh")
	cmd.Dir, cmd.Env = q.Dir, q.Env
	return cmd
}

// expect runs a script that must succeed, and print a text.
func (q *teamQueue) expect(want, script string) {
	q.t.Helper()
	if out, err := q.command(script).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
		q.t.Fatalf("%s: %v; want %q in\n%s", script, err, want, out)
	}
}

func (q *teamQueue) launch(format string, args ...any) *scenario.Daemon {
	return scenario.LaunchDaemon(q.t, q.command("exec tfsystem "+fmt.Sprintf(format, args...)+` "$@"`))
}

func (q *teamQueue) launchNode(i int) *scenario.Daemon {
	return q.launch("broker --dir node%d --name node%[1]d --listen %s --cluster-listen %s --peers %s", i, q.addresses[i], q.peers[i], strings.Join(q.peers, ","))
}

func (q *teamQueue) read(url, person string) (*history.Log, error) {
	log, err := history.Connect(q.t.Context(), broker.Remote{URL: url, Keys: keys.Set(filepath.Join(q.Dir, "keys")).Person(person)})
	if err == nil {
		q.t.Cleanup(log.Close)
	}
	return log, err
}

func TestPeopleAndRotationOnThreeNodes(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("nats")
	labtest.Require(t, err == nil, "the nats CLI is not on PATH")
	q := newTeamQueue(t)
	web, url := q.Host("web", lab.Options{}), strings.Join(q.urls, ",")
	nodes := []*scenario.Daemon{q.launchNode(0), q.launchNode(1), q.launchNode(2)}
	for _, node := range nodes {
		node.AwaitPage("/readyz", "ready\n")
	}
	worker := q.launch("worker --server %s --keys keys/worker --allow '*' --ssh-config .home/.ssh/config", url)
	q.expect("have the change", "tfsystem keys add alice --role provider --dir . --server "+url)
	q.expect("have the change", "tfsystem keys add bob --role provider --dir .")
	worker.AwaitPage("/readyz", "ready\n")

	// Every key but the people's changes under an apply.
	q.WriteFile("main.tf", fmt.Sprintf(teamConfig, url))
	apply := q.Start("apply", "-auto-approve")
	if !eventually(func() bool { _, err := os.Stat(filepath.Join(web.Root, "tmp/held")); return err == nil }) {
		apply.Signal(syscall.SIGINT)
		t.Fatalf("the apply did not get to its command: %+v", apply.Wait())
	}
	q.expect("The old one is retired", "cp -r keys old && tfsystem keys rotate --grace 0 --dir .")
	worker.AwaitLog("reconnected to the broker")
	worker.AwaitLog("reloaded the pool keys")
	must(t, web.WriteFile("/tmp/go", nil, 0o644))
	if result := apply.Wait(); result.ExitCode != 0 {
		t.Fatalf("the apply failed: %+v", result)
	}
	q.expect("revoked or retired", "! tfsystem jobs --keys old/auditor --server "+url)

	q.WriteFile("job.json", `{"version": 1, "id": "by-hand", "run": {"user": "alice"}, "target": {"host": "web"},
		"kind": "file", "key": "/tmp/bob", "action": "converge", "spec": {"path": "/tmp/bob", "content": "b"}}`)
	q.expect("Stored in Stream", "nats --server "+q.urls[1]+` --nkey keys/people/bob/user.nk --tlsca keys/people/bob/ca.pem \
		pub --jetstream --no-templates system.jobs.default.0.web "$(cat job.json)"`)
	log, err := q.read(url, "bob")
	must(t, err)
	ended := map[string]bool{}
	if !eventually(func() bool {
		must(t, log.Read(t.Context(), history.Filter{}, func(event *schemas.Event) error {
			if owner, isOurs := strings.CutPrefix(event.Key, "/tmp/"); event.Submitter.Name == "" || isOurs && event.Submitter.Name != owner {
				t.Fatalf("the %s of %s %s names %+v", event.Type, event.Kind, event.Key, event.Submitter)
			} else if isOurs && event.Outcome != nil && event.Outcome.Status == schemas.Changed {
				ended[owner] = true
			}
			return nil
		}))
		return len(ended) == 3
	}) {
		t.Fatalf("only the files of %v were written", slices.Collect(maps.Keys(ended)))
	}

	// One node is down while another's folder gets the revocation, and then returns from a backup.
	nodes[2].Signal(syscall.SIGTERM)
	nodes[2].Wait()
	q.expect("", "cp keys/broker/logins.json node2/keys/broker && cp -r node2 backup")
	q.expect("Revoked the key of alice", "cp -r keys/broker node0/keys && tfsystem keys revoke alice --dir node0")
	for range 2 {
		late := q.launchNode(2)
		// It is asked from its first moment.
		if !eventually(func() bool {
			_, err := q.read(q.urls[2], "alice")
			if err == nil {
				t.Fatal("a revoked key came back")
			}
			return strings.Contains(err.Error(), "it has been revoked")
		}) {
			t.Fatalf("the node never refused the key:\n%s", late.Log())
		}
		_, err = q.read(q.urls[2], "bob")
		must(t, err)
		late.Signal(syscall.SIGTERM)
		late.Wait()
		q.expect("", "rm -r node2 && cp -r backup node2")
	}
	if plan := q.Run("plan"); plan.ExitCode == 0 || !strings.Contains(strings.Join(strings.Fields(plan.Stderr), " "), "it has been revoked") {
		t.Errorf("her plan gave %+v", plan)
	}
	q.expect(`"revoked":`, `tfsystem keys list --json --dir . | grep '"name":"alice"'`)
}
