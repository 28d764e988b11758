package sshconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform.local/tfsystem/schemas/wait"
)

// awaitBoot dials until the host answers or the wait is over. All who wait share each dial.
func (p *Pool) awaitBoot(ctx context.Context, r request, limit time.Duration) (*Conn, *dialError) {
	if p.earlierWait(r, limit) != nil {
		return p.acquire(ctx, r) // no second wait, but the host may have come up since
	}
	r.eager = true
	started := time.Now()
	conn, last := p.acquire(ctx, r)
	if last == nil || !last.unreachable() {
		return conn, last
	}
	if last.started.After(started) {
		started = last.started // waiting for room in the pool is not waiting for the host
	}
	window, cancel := context.WithDeadline(ctx, started.Add(limit))
	defer cancel()
	for wait.Sleep(window, time.Until(last.ended.Add(p.env.redialPause))) {
		if earlier := p.earlierWait(r, limit); earlier != nil {
			return nil, earlier
		}
		conn, failed := p.acquire(window, r)
		if failed != nil && window.Err() != nil {
			break
		}
		if failed == nil || !failed.unreachable() {
			return conn, failed
		}
		last = failed
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, last.reworded("waited until the timeout for the host to come up: ", "")
	} else if ctx.Err() != nil {
		return nil, localDialError(ctx.Err())
	}
	gaveUp := last.reworded(fmt.Sprintf("waited %v for the host to come up: ", limit), "")
	gaveUp.ended = time.Now()
	gaveUp.started = gaveUp.ended.Add(-limit)
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.slots[r.key()]; s != nil && s.conn == nil {
		s.gaveUp = gaveUp
	}
	return nil, gaveUp
}

// earlierWait returns the recent end of a wait that was at least as long, so that a host that
// never comes up costs one wait in all.
func (p *Pool) earlierWait(r request, limit time.Duration) *dialError {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[r.key()]
	if s == nil || s.gaveUp == nil || s.gaveUp.ended.Before(r.since) ||
		s.gaveUp.ended.Sub(s.gaveUp.started) < limit || time.Now().After(s.gaveUp.expiry()) {
		return nil
	}
	return s.gaveUp
}
