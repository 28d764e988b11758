package worker_test

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestRoundTripsOfASmallFile(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{})
	r, web, link := newRig(t), recipient(t, host, "deploy"), newLink(t, host)
	web.Target = schemas.Target{Host: "deploy@" + link.Addr().String(), Sudo: true}
	file := func(owner, group, content string) kinds.File {
		spec := kinds.File{Path: field.FilePath("/srv/" + owner), Content: new(field.Content(fmt.Sprintf("%200s", content)))}
		spec.Owner, spec.Group, spec.Mode = field.AccountName(owner), field.AccountName(group), "0640"
		return spec
	}
	expectStatus(t, r.one(converge(file("root", "root", "connected"), web)), schemas.Changed)
	link.slow.Store(true)

	// Each job names other owners, so none is spared their lookup.
	steps := []struct {
		name           string
		request        func(schemas.Spec, ...broker.Recipient) broker.Request
		group, content string
		status         schemas.Status
		trips          int64
	}{
		{"create", converge, "adm", "old", schemas.Changed, 4},
		{"replace", converge, "tty", "new", schemas.Changed, 4},
		{"read", observe, "", "new", schemas.Unchanged, 2},
	}
	// A busy machine can only add to a count, so the least of a few tries is the true one.
	for _, owner := range []string{"daemon", "bin", "sys", "games", "man", "lp"} {
		var excess int64
		for _, step := range steps {
			before := link.trips.Load()
			expectStatus(t, r.one(step.request(file(owner, step.group, step.content), web)), step.status)
			trips := link.trips.Load() - before
			t.Logf("%s: %d round trips, of %d allowed", step.name, trips, step.trips)
			if trips == 0 {
				t.Fatal("the job did not use the link")
			}
			excess += max(0, trips-step.trips)
		}
		if excess == 0 {
			return
		}
	}
	t.Error("every try took too many round trips")
}

// link carries one connection to a host, and counts how often the worker speaks after it has heard something.
type link struct {
	net.Listener
	trips atomic.Int64
	// slow delays answers, so that requests which do not wait for each other count once.
	slow, heard atomic.Bool
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func newLink(t *testing.T, host *lab.Host) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	far, err := net.Dial("tcp", host.Endpoint())
	must(t, err)
	l := &link{Listener: listener}
	var carrying sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		far.Close()
		carrying.Wait()
	})
	carrying.Go(func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		carrying.Go(func() {
			_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
				if l.heard.Swap(false) {
					l.trips.Add(1)
				}
				return far.Write(request)
			}), near)
		})
		_, _ = io.Copy(writerFunc(func(answer []byte) (int, error) {
			if l.slow.Load() {
				time.Sleep(25 * time.Millisecond)
			}
			l.heard.Store(true)
			return near.Write(answer)
		}), far)
	})
	return l
}
