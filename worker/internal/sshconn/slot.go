package sshconn

import (
	"container/list"
	"context"
	"slices"
	"time"

	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
)

// request asks for a connection along a route.
type request struct {
	route  *route
	expect hostkeys.Expectation
	// since excludes cached failures that ended before it.
	since time.Time
	// eager uses a cached failure only if it is moments old: the host is expected to come up.
	eager bool
	// forJump dials even when the pool is full. The connection behind it has its place already, and
	// would otherwise wait for itself.
	forJump bool
	// separate asks for a connection of this expectation's own, when the shared one does not meet it.
	// That may be only because the host showed another of its keys.
	separate bool
}

type slotKey struct {
	route    digest
	separate bool
	expect   hostkeys.Expectation
}

func (r request) key() slotKey {
	if r.separate {
		return slotKey{r.route.ID, true, r.expect}
	}
	return slotKey{route: r.route.ID}
}

// slot is all that the pool knows about one route. The pool's lock guards it.
type slot struct {
	conn    *Conn
	attempt *attempt
	failure *dialError
	// gaveUp is the last wait for a boot that came to nothing.
	gaveUp *dialError
}

// attempt is a dial, and those who wait for it.
type attempt struct {
	request request
	slot    *slot
	waiters int
	// queued is its place in line while the pool is full.
	queued *list.Element

	done    chan struct{}
	conn    *Conn
	failure *dialError
}

// acquire returns a held connection that meets the request, after at most one dial for each slot.
func (p *Pool) acquire(ctx context.Context, r request) (*Conn, *dialError) {
	conn, failed := p.share(ctx, r)
	if failed != nil && failed.concerns(r.expect) {
		return nil, failed
	}
	if conn != nil {
		if conn.verdict.Admit(r.expect) == nil {
			return conn, nil
		}
		conn.Release()
	}
	r.separate = true
	return p.share(ctx, r)
}

// share returns the slot's connection, its remembered failure, or the outcome of its dial.
func (p *Pool) share(ctx context.Context, r request) (*Conn, *dialError) {
	conn, a, failed := p.join(r)
	if a == nil {
		return conn, failed
	}
	if err := wait.For(ctx, a.done); err != nil {
		p.abandon(a)
		return nil, localDialError(err)
	}
	return a.conn, a.failure
}

// join returns exactly one of its results.
func (p *Pool) join(r request) (*Conn, *attempt, *dialError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil, nil, localDialError(errPoolClosed)
	}
	s := p.slots[r.key()]
	if s == nil {
		s = &slot{}
		p.slots[r.key()] = s
	}
	if s.conn != nil {
		s.conn.hold()
		return s.conn, nil, nil
	}
	if s.failure != nil && p.isCached(s.failure, r) {
		return nil, nil, s.failure
	}
	if s.attempt == nil {
		s.attempt = &attempt{request: r, slot: s, done: make(chan struct{})}
		s.attempt.queued = p.queue.PushBack(s.attempt)
	}
	a := s.attempt
	a.waiters++
	if r.forJump && a.queued != nil {
		p.makeRoom(a)
		p.start(a)
	}
	p.startQueued()
	return nil, a, nil
}

func (p *Pool) isCached(s *dialError, r request) bool {
	switch {
	case s.ended.Before(r.since):
		return false
	case s.unreachable() && r.route.timeout > s.request.route.timeout:
		return false
	case s.unreachable() && r.eager:
		return time.Since(s.ended) < p.env.redialPause
	}
	return time.Now().Before(s.expiry())
}

// abandon takes a waiter off an attempt. A dial under way goes on: its outcome serves the next Get.
func (p *Pool) abandon(a *attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a.waiters--
	if a.conn != nil {
		a.conn.holders--
		a.conn.settle()
	} else if a.waiters == 0 && a.queued != nil {
		p.dequeue(a)
		a.slot.attempt = nil
		p.startQueued()
	}
}

// The methods below, up to finish, need the pool's lock.

// startQueued starts the dials that there is room for, oldest first.
func (p *Pool) startQueued() {
	for p.queue.Len() > 0 {
		a := p.queue.Front().Value.(*attempt)
		if !p.makeRoom(a) {
			return
		}
		p.start(a)
	}
}

// makeRoom closes the connections that have been idle the longest until the attempt fits.
func (p *Pool) makeRoom(a *attempt) bool {
	for p.load > 0 && p.load+a.weight() > p.env.capacity {
		if p.idle.Len() == 0 {
			return false
		}
		p.idle.Front().Value.(*Conn).close()
		p.overflowed = time.Now()
	}
	return true
}

// trimIdle keeps few connections idle while the fleet is too large for the pool: each would be closed before its host's next turn.
func (p *Pool) trimIdle() {
	for p.idle.Len() > p.env.idleInOverflow && time.Since(p.overflowed) < p.env.idleExpiry {
		p.idle.Front().Value.(*Conn).close()
	}
}

func (a *attempt) weight() int {
	if slices.ContainsFunc(a.request.route.logins, func(l login) bool { return l.ProxyCommand != "" }) {
		return proxyWeight
	}
	return 1
}

func (p *Pool) dequeue(a *attempt) {
	p.queue.Remove(a.queued)
	a.queued = nil
}

func (p *Pool) start(a *attempt) {
	p.dequeue(a)
	p.load += a.weight()
	p.running.Go(func() {
		started := time.Now()
		conn, failed := p.dial(a.request)
		if failed != nil {
			failed.request, failed.started, failed.ended = a.request, started, time.Now()
		}
		p.finish(a, conn, failed)
		if conn != nil {
			conn.watch()
		}
	})
}

// finish hands the outcome to the waiters. They hold a new connection from the start, so that it
// cannot be evicted before they wake.
func (p *Pool) finish(a *attempt, conn *Conn, failed *dialError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer close(a.done)
	a.conn, a.failure = conn, failed
	if failed != nil {
		a.slot.attempt, a.slot.failure = nil, failed
		p.load -= a.weight()
		p.startQueued()
		return
	}
	*a.slot = slot{conn: conn}
	conn.pool, conn.slot, conn.weight, conn.holders = p, a.slot, a.weight(), a.waiters
	conn.settle()
}
