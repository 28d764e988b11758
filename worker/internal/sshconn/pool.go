// Package sshconn dials SSH hosts and pools the connections.
//
// A Get resolves its target to a route, and takes the connection in that route's slot. If there is
// none it joins the slot's attempt, the one dial that all who ask meanwhile wait for.
package sshconn

import (
	"cmp"
	"container/list"
	"context"
	"maps"
	"sync"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
	"terraform.local/tfsystem/worker/internal/sshconn/identity"
)

// Pool shares connections between jobs.
type Pool struct {
	env environment
	// ctx ends with the pool. Dials run under it, and not under the context of whoever came first.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	routes      routeCache
	hostKeys    hostkeys.Store
	keys        *identity.Ring
	fallbacks   fallbackMemory
	handshakes  gate
	proxyStarts gate

	mu    sync.Mutex
	slots map[slotKey]*slot
	// load is the weight of the open connections and the dials under way.
	load int
	// idle lists the connections that nobody holds, and queue the attempts that wait for room.
	idle, queue list.List
	// overflowed is when a connection was last closed to make room.
	overflowed time.Time
}

// NewPool returns an empty pool. In dir, unless that is empty, it leaves later processes a note of the fallbacks that work.
func NewPool(dir string) *Pool {
	p := newPool(currentEnvironment())
	p.fallbacks.dir = dir
	return p
}

func newPool(env environment) *Pool {
	p := &Pool{
		env:         env,
		routes:      routeCache{env: env, resolving: make(gate, concurrentCommands), byFile: map[string]*routeTable{}},
		keys:        identity.NewRing(),
		handshakes:  make(gate, concurrentHandshakes),
		proxyStarts: make(gate, concurrentCommands),
		slots:       map[slotKey]*slot{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.running.Go(func() {
		for wait.Sleep(p.ctx, min(env.idleExpiry, maxSweepPause)) {
			p.sweep()
		}
	})
	return p
}

// Close ends every connection, held or not, and fails the Gets that wait.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	for p.queue.Len() > 0 {
		a := p.queue.Front().Value.(*attempt)
		p.dequeue(a)
		a.failure = localDialError(errPoolClosed)
		close(a.done)
	}
	p.mu.Unlock()
	p.running.Wait()
}

// Get returns a connection to the target, and ignores the cached failures from before since. The caller must Release it.
// Errors are of type *schemas.Failure.
func (p *Pool) Get(ctx context.Context, since time.Time, target schemas.Target, settings schemas.SSH) (*Conn, error) {
	if ctx.Err() != nil {
		return nil, schemas.AsFailure(ctx.Err())
	}
	route, err := p.route(ctx, target, settings)
	if err != nil {
		return nil, err
	}
	r := request{route: route, since: since, expect: hostkeys.Expectation{Known: target.Known, Only: target.KnownOnly}}
	var conn *Conn
	var failed *dialError
	if target.AwaitBoot {
		conn, failed = p.awaitBoot(ctx, r, cmp.Or(time.Duration(settings.ConnectTimeout), p.env.bootWait))
	} else {
		conn, failed = p.acquire(ctx, r)
	}
	if failed != nil {
		failure := *failed.Failure // the original is shared with other callers
		return nil, &failure
	}
	return conn, nil
}

// sweep keeps a long-lived worker from hoarding the hosts and secrets of runs long past.
func (p *Pool) sweep() {
	p.routes.forget()
	p.keys.Forget()
	p.fallbacks.forget()
	p.mu.Lock()
	defer p.mu.Unlock()
	stale := func(s *dialError) bool { return s == nil || time.Now().After(s.expiry()) }
	maps.DeleteFunc(p.slots, func(_ slotKey, s *slot) bool {
		return s.conn == nil && s.attempt == nil && stale(s.failure) && stale(s.gaveUp)
	})
}
