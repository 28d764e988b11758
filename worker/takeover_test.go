package worker_test

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/worker"
)

// gated leaves /tmp/NAME, with its process id for each start, and ends when there is a /tmp/NAME.go.
func gated(name string) kinds.Command {
	return kinds.Command{
		Command: `echo before; echo $$ >>$name; until [ -e $name.go ]; do sleep 0.2; done; cat; echo after >&2; exit 7`,
		Env:     map[string]string{"name": name}, Stdin: "input", Dir: "/tmp", Creates: field.Path("/tmp/" + name), OKExitCodes: []int64{7},
	}
}

// oneConnection passes one connection on to address. Cutting it is the death of whoever made it.
func oneConnection(t *testing.T, address string) (at string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	far, err := net.Dial("tcp", address)
	must(t, err)
	go func() {
		near, err := listener.Accept()
		if listener.Close(); err == nil {
			defer near.Close()
			go func() { _, _ = io.Copy(far, near) }()
			_, _ = io.Copy(near, far)
		}
	}()
	return listener.Addr().String(), func() { far.Close() }
}

func TestCommandsOutliveConnectionsAndWorkers(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{})
	narrow := labtest.Host(t, lab.Options{MaxSessions: 1, KeyFile: host.KeyFile})
	busyBox := labtest.Host(t, lab.Options{Flavor: lab.BusyBox, KeyFile: host.KeyFile})
	p := newPool(t, host.KeyFile, host.ClientConfig("web", host.KeyFile))
	config := worker.Config{Allow: []string{host.Address, narrow.Address, busyBox.Address}, SudoPassword: lab.Password}
	first := p.join(config)
	r := p.connect()

	web := broker.Recipient{Target: schemas.Target{Host: "web"}}
	careful, deploy := bare(narrow, "careful"), bare(busyBox, "deploy")
	careful.Target.Sudo, deploy.Target.Sudo = true, true
	asPlain := gated("job")
	asPlain.User = "plain"
	results := r.start(t.Context(), converge(gated("job"), web), converge(asPlain, careful, deploy))
	canceling, cancel := context.WithCancel(t.Context())
	defer cancel()
	canceled := r.start(canceling, converge(gated("canceled"), web))
	erased := r.start(t.Context(), converge(gated("erased"), bare(host, "plain")))
	at, killTerraform := oneConnection(t, p.server.Addr())
	doomed := p.connectAt(at)
	go func() {
		_ = doomed.Do(t.Context(), []broker.Request{converge(gated("orphan"), web)}, func(broker.Result) {})
	}()
	hosts := []*lab.Host{host, narrow, busyBox}
	for _, h := range hosts {
		awaitFile(t, h, "/tmp/job")
	}
	broken := r.start(t.Context(), converge(gated("broken"), web))
	for _, name := range []string{"canceled", "erased", "orphan", "broken"} {
		awaitFile(t, host, "/tmp/"+name)
	}
	expectWhole := func(result broker.Result) {
		t.Helper()
		expectStatus(t, result, schemas.Changed)
		if state := decode[kinds.CommandState](t, result.After); *state.ExitCode != 7 || string(state.Stdout)+string(state.Stderr) != "before\ninputafter\n" {
			t.Errorf("%s: got %d, %q and %q", result.Target.Host, *state.ExitCode, state.Stdout, state.Stderr)
		}
	}

	// sshd restarts.
	for _, h := range hosts {
		must(t, h.StopSSHD())
		must(t, h.StartSSHD())
	}
	on(t, host, "touch /tmp/broken.go")
	expectWhole(<-broken)
	slow := converge(gated("slow"), web)
	slow.Timeout = 2 * time.Second
	timedOut := r.one(slow)
	expectRefusal(t, "a slow command", timedOut, schemas.CodeTimeout, "timed out after 2s")

	expectJournals := func(h *lab.Host, want string) {
		t.Helper()
		eventually(t, h.Name+" has "+want+" journals", func() bool { return on(t, h, "find /var/tmp -name 'tfsystem-*' | wc -l") == want })
	}
	expectJournals(host, "4") // A journal goes only after its outcome is recorded.

	// The worker dies. For its successor the name leads elsewhere.
	first.crash()
	killTerraform()
	p.configure(host.KeyFile, narrow.ClientConfig("web", host.KeyFile))
	second := p.join(config)
	on(t, host, "rm -r $(find /var/tmp -name 'tfsystem-journal-*' -user plain)")
	on(t, busyBox, "touch /tmp/job.go")
	expectRefusal(t, "a lost journal", <-erased, schemas.CodeUnknown, "no record")
	cancel()
	expectRefusal(t, "a canceled command", <-canceled, schemas.CodeCanceled, "canceled")
	on(t, host, "cd /tmp; touch job.go erased.go orphan.go")
	on(t, narrow, "touch /tmp/job.go")
	for result := range results {
		expectWhole(result)
	}
	eventually(t, "the job whose Terraform has gone ends as it really did", func() bool {
		return strings.Count(second.logged(), "taken_over=true status=changed") == 4
	})

	for _, name := range []string{"job", "canceled", "erased", "orphan", "broken", "slow"} {
		if starts := on(t, host, "cd /tmp; ! kill -0 $(cat "+name+") 2>/dev/null && wc -l <"+name); starts != "1" {
			t.Errorf("%s started %s times", name, starts)
		}
	}
	for _, h := range hosts {
		expectJournals(h, "0")
		if starts := on(t, h, "wc -l </tmp/job"); starts != "1" {
			t.Errorf("on %s the job started %s times", h.Name, starts)
		}
	}
}
