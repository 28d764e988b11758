package sshconn

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// relay is the network between the pool and a host.
type relay struct {
	net.Listener
	// mute holds back what the host sends; clientFirst does so until the client has spoken.
	mute, clientFirst atomic.Bool
	dials, uploads    atomic.Int32
}

func newRelay(t *testing.T, address string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &relay{Listener: listener}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			r.dials.Add(1)
			running.Go(func() { r.carry(t.Context(), near, address) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return r
}

func mutedRelay(t *testing.T, host *lab.Host) *relay {
	r := newRelay(t, host.Endpoint())
	r.mute.Store(true)
	return r
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (r *relay) carry(ctx context.Context, near net.Conn, address string) {
	defer near.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { far.Close() })
	go func() {
		defer cancel()
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			r.uploads.Add(1)
			return far.Write(data)
		}), near)
	}()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		for r.mute.Load() || r.clientFirst.Load() && r.uploads.Load() == 0 {
			if !wait.Sleep(ctx, time.Millisecond) {
				return 0, ctx.Err()
			}
		}
		return near.Write(data)
	}), far)
}

func (r *relay) target() schemas.Target { return schemas.Target{Host: r.Addr().String()} }

func (r *relay) expectDials(t *testing.T, want int32) {
	t.Helper()
	if got := r.dials.Load(); got != want {
		t.Errorf("the host was dialled %d times, want %d", got, want)
	}
}
