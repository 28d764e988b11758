package worker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func onHost(t *testing.T, host *lab.Host, script string) string {
	t.Helper()
	output, err := host.Run(script)
	must(t, err)
	return output
}

func logins(host *lab.Host) int { return strings.Count(host.SSHDLog(), "Accepted publickey") }

func TestFileFromQueueToHost(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{Flavor: lab.Rootless})
	r, web := newRig(t), recipient(t, host, host.User)
	pinged := r.one(observe(kinds.Ping{}, web))
	expectStatus(t, pinged, schemas.Unchanged)
	if pinged.Machine.Address != host.Endpoint() || pinged.Machine.HostKey == "" {
		t.Errorf("the ping was answered by %+v", pinged.Machine)
	}

	content := bytes.Repeat([]byte(rand.Text()), 100_000)
	spec := kinds.File{Path: field.FilePath(host.Root + "/upload"), SHA256: schemas.Digest(content), Size: int64(len(content))}
	if result := r.one(observe(spec, web)); fmt.Sprint(result.Drift) != "[missing]" {
		t.Errorf("got %+v", result)
	}
	request := converge(spec, web)
	var err error
	request.Attachment, err = r.Upload(t.Context(), bytes.NewReader(content))
	must(t, err)
	expectStatus(t, r.one(request), schemas.Changed)
	expectStatus(t, r.one(request), schemas.Unchanged)
	if got, err := os.ReadFile(string(spec.Path)); !bytes.Equal(got, content) {
		t.Errorf("the host has %d bytes of %d (%v)", len(got), len(content), err)
	}
	r.expectEvents("outcome outcome claim outcome claim outcome")
	if count := logins(host); count != 1 {
		t.Errorf("four jobs took %d logins", count)
	}
}

func TestLocalNeedsNoSSH(t *testing.T) {
	t.Parallel()
	spec := kinds.File{Path: field.FilePath(filepath.Join(t.TempDir(), "motd")), Content: new(field.Content("hello\n"))}
	r := newRig(t)
	result := r.one(converge(spec, local))
	expectStatus(t, result, schemas.Changed)
	if got, err := os.ReadFile(string(spec.Path)); string(got) != "hello\n" {
		t.Errorf("got %q (%v)", got, err)
	}
	// An undo goes where the change went, though the name now means another machine.
	moved := broker.Recipient{Target: schemas.Target{Host: "127.0.0.1:1", Known: result.Machine, KnownOnly: true}}
	expectStatus(t, r.one(converge(kinds.File{Path: spec.Path, Ensure: schemas.Absent}, moved)), schemas.Changed)
}

func TestLinesThroughTwoWorkersTwoLoginsAndALink(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{MaxSessions: 2})
	onHost(t, host, "touch /etc/list && ln -s list /etc/alias")
	deploy := recipient(t, host, "deploy")
	deploy.Target.Sudo = true
	ways, paths := []broker.Recipient{deploy, recipient(t, host, "root")}, []string{"/etc/list", "/etc/alias"}
	var pending []<-chan broker.Result
	for _, r := range []*rig{newRig(t), newRig(t)} {
		for i := range 20 {
			line := kinds.Line{Path: field.FilePath(paths[i/2%2]), Line: kinds.LineText(fmt.Sprint("line ", len(pending)))}
			pending = append(pending, r.start(t.Context(), converge(line, ways[i%2])))
		}
	}
	for _, results := range pending {
		expectStatus(t, <-results, schemas.Changed)
	}
	if got := onHost(t, host, "sort -u /etc/list | wc -l; wc -l </etc/list"); got != "40\n40\n" {
		t.Errorf("distinct and all lines: %q", got)
	}
}

func TestSlowAndDeadHostsDelayOnlyTheirOwnJobs(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	r, web := newRig(t), recipient(t, host, "root")
	dead := recipient(t, host, "root")
	dead.Target.Host, dead.Access.SSH.ConnectTimeout = silent.Addr().String(), schemas.Duration(time.Hour)

	stuck := []broker.Request{converge(kinds.Command{Command: "touch /started; sleep 1000"}, web)}
	for i := range 500 {
		stuck = append(stuck, converge(kinds.Dir{Path: field.Path(fmt.Sprint("/dir", i%100))}, dead))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	waiting := r.start(ctx, stuck...)
	awaitFile(t, host, "/started")
	expectStatus(t, r.one(converge(kinds.Dir{Path: "/quick"}, web)), schemas.Changed)
	if len(waiting) > 0 {
		t.Errorf("a job ended early: %+v", <-waiting)
	}
	cancel()
	count := 0
	for result := range waiting {
		expectFailure(t, result, schemas.CodeCanceled)
		count++
	}
	if count != len(stuck) {
		t.Errorf("%d jobs had %d results", len(stuck), count)
	}
}

func TestCommandIsStoppedWithItsChildren(t *testing.T) {
	t.Parallel()
	for cause, code := range map[string]schemas.Code{"timeout": schemas.CodeTimeout, "cancel": schemas.CodeCanceled, "shutdown": schemas.CodeCanceled} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			host := labtest.Host(t, lab.Options{})
			r, web := newRig(t), recipient(t, host, "deploy")
			web.Target.Sudo = true
			request := converge(kinds.Command{Command: "echo begun; sleep 1000 & echo $! >/child.new; mv /child.new /child; wait"}, web)
			if cause == "timeout" {
				request.Timeout = 4 * time.Second
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			results := r.start(ctx, request)
			awaitFile(t, host, "/child")
			switch cause {
			case "cancel":
				cancel()
			case "shutdown":
				r.stopWorker()
			}
			result := <-results
			expectFailure(t, result, code)
			if result.Failure.Detail != "begun" || cause == "timeout" && !strings.Contains(result.Failure.Message, "after 4s") {
				t.Errorf("got %#v", result.Failure)
			}
			onHost(t, host, `! grep -qs '^State:.[RS]' /proc/$(cat /child)/status`)
			r.expectEvents("claim output outcome")
		})
	}
}

func TestCommandIsNotRepeatedWhenTheConnectionBreaks(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{})
	r, web := newRig(t), recipient(t, host, "root")
	results := r.start(t.Context(), converge(kinds.Command{Command: "echo ran >>/runs; sleep 1000"}, web))
	awaitFile(t, host, "/runs")
	must(t, host.DropConnections())
	expectFailure(t, <-results, schemas.CodeUnknown)
	if state := decode[kinds.CommandState](t, r.one(observe(kinds.Query{Command: kinds.Command{Command: "cat /runs"}}, web)).Before); string(state.Stdout) != "ran\n" {
		t.Errorf("got %q", state.Stdout)
	}
	r.expectEvents("claim outcome claim output outcome")
}

func TestFileIsFinishedWhenTheConnectionBreaks(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{})
	r := newRig(t)
	spec := kinds.File{Path: "/etc/app.conf", Content: new(field.Content("new\n")), ValidateWith: "test -e /checking || { touch /checking; sleep 1000; }; test -s %s"}
	results := r.start(t.Context(), converge(spec, recipient(t, host, "root")))
	awaitFile(t, host, "/checking")
	must(t, host.DropConnections())
	expectStatus(t, <-results, schemas.Changed)
	if got := onHost(t, host, "cat /etc/app.conf"); got != "new\n" {
		t.Errorf("got %q", got)
	}
	r.expectEvents("claim outcome")
}

func TestUnreachableHostIsNeverClaimed(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{Flavor: lab.Rootless, Stopped: true})
	r := newRig(t)
	result := r.one(converge(kinds.Dir{Path: field.Path(host.Root + "/a")}, recipient(t, host, host.User)))
	expectFailure(t, result, schemas.CodeUnreachable)
	if result.Before != nil {
		t.Errorf("no answer was read as %s", result.Before)
	}
	r.expectEvents("outcome")
}

func TestNextJobLogsInAnewAfterAChangeOfItsGroups(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{})
	r, root := newRig(t), recipient(t, host, "root")
	plain := recipient(t, host, "plain")
	inStaff := func() bool {
		result := r.one(observe(kinds.Query{Command: kinds.Command{Command: "id -Gn"}}, plain))
		expectStatus(t, result, schemas.Unchanged)
		return bytes.Contains(decode[kinds.CommandState](t, result.Before).Stdout, []byte("staff"))
	}
	before := inStaff()
	join := func(user string) {
		spec := kinds.Group{Members: []string{user}}
		spec.Name = "staff"
		expectStatus(t, r.one(converge(spec, root)), schemas.Changed)
	}
	join("careful")
	inStaff()
	if logins := strings.Count(host.SSHDLog(), "Accepted publickey"); logins != 2 {
		t.Errorf("a change to another user's groups led to %d logins in all", logins)
	}
	join("plain")
	if after := inStaff(); before || !after {
		t.Errorf("in the group before: %v, after: %v", before, after)
	}
}
