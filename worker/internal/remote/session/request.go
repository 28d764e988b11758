package session

import (
	"context"
	"time"
)

// A request is a task that waits for a session.
type request struct {
	kind    any
	use     Use
	prepare func(Session) (any, error)

	overtaken, refusals, withdrawals int
	abandoned                        bool
	since                            time.Time
	// done is closed once slot or err is set.
	done chan struct{}
	slot *slot
	err  error
}

// Take waits for a session of a kind. The caller gives it back with release, saying whether it can be reused.
func Take[T any](ctx context.Context, p *Pool, kind *Kind[T]) (value T, release func(reusable bool), err error) {
	if err := ctx.Err(); err != nil {
		return value, nil, err
	}
	r := &request{kind: kind, use: kind.Use, since: time.Now(), done: make(chan struct{})}
	r.prepare = func(s Session) (any, error) { return kind.Prepare(ctx, s) }
	if err := p.await(ctx, r); err != nil {
		return value, nil, err
	}
	value, _ = r.slot.value.(T)
	return value, func(reusable bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.release(r.slot, reusable)
		p.dispatch()
	}, nil
}

func (p *Pool) await(ctx context.Context, r *request) error {
	p.mu.Lock()
	p.queue = append(p.queue, r)
	p.dispatch()
	var recheck <-chan time.Time
	if r.use == Exclusive && r.slot == nil {
		recheck = time.Tick(growthDelay / 2) // See wantsAnother.
	}
	p.mu.Unlock()

	for ctx.Err() == nil {
		select {
		case <-r.done:
			return r.err
		case <-ctx.Done():
		case <-recheck:
			p.mu.Lock()
			p.dispatch()
			p.mu.Unlock()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	r.abandoned = true
	if r.slot != nil {
		p.release(r.slot, true)
	}
	p.dispatch()
	return ctx.Err()
}

func (r *request) grant(s *slot) {
	s.users++
	r.slot = s
	close(r.done)
}

func (r *request) fail(err error) {
	r.err = err
	close(r.done)
}
