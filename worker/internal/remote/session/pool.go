package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"terraform.local/tfsystem/schemas"
)

// Use says how the sessions of a Kind are shared out.
type Use int

const (
	// Dedicated is a new session for one task of any length.
	Dedicated Use = iota
	// Exclusive is a few resident sessions, each serving one short task at a time.
	Exclusive
	// Multiplexed is one resident session that serves all short tasks at once.
	Multiplexed
)

// Kind is a sort of session, which Prepare turns into a T. Resident sessions
// are reused by those who ask with the same pointer.
type Kind[T any] struct {
	Use     Use
	Prepare func(ctx context.Context, s Session) (T, error)
}

const (
	// defaultLimit bounds the sessions of a host that sets no limit.
	defaultLimit = 64
	// maxExclusive bounds the sessions of one Exclusive kind.
	maxExclusive = 4
	// growthDelay is the least that a task waits for its turn before another session is started for it.
	growthDelay = 200 * time.Millisecond
	// maxOvertaken is how often a resident session is reused ahead of a task that needs its slot.
	maxOvertaken = 32
	// slowClose is how long a closing session is counted on to free its slot.
	slowClose = 3 * time.Second
	// A host that refuses even a first session is asked again this often, after a pause.
	maxBareRefusals  = 5
	bareRefusalPause = 100 * time.Millisecond
	// maxWithdrawals is how often a request is tried again after ErrWithdrawn.
	maxWithdrawals = 50
)

// Pool keeps the sessions of one connection within the host's limit.
// To be safe at a limit of one, no caller may wait for a session while it holds another.
type Pool struct {
	open Opener

	mu    sync.Mutex
	limit int
	// learnt says that limit comes from a refusal. Until then, proven is the most that were open at once.
	learnt bool
	proven int
	// The last resident session got ready at started, which took startup.
	started time.Time
	startup time.Duration
	slots   []*slot
	queue   []*request
	closed  bool
}

type state int

const (
	opening   state = iota // asked of the host
	preparing              // granted by the host
	ready
	closing
	stuck // closing, but its process does not end
)

// A slot is a session that counts against the limit.
type slot struct {
	// kind is a *Kind, or nil for a session that only keeps room for short tasks.
	kind    any
	use     Use
	state   state
	users   int
	session Session
	value   any
	// peakOthers is the most other slots there were while this one was opening.
	peakOthers int
}

// NewPool shares out the sessions of open: at most limit, if that is not 0, and no more than the host allows.
func NewPool(open Opener, limit int) *Pool {
	if limit <= 0 {
		limit = defaultLimit
	}
	return &Pool{open: open, limit: limit}
}

// Limit is the most sessions there can be, as far as is known.
func (p *Pool) Limit() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.limit
}

// Size is the number of sessions that count against the limit now.
func (p *Pool) Size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.slots)
}

// Close ends all sessions. Their users, and later ones, get ErrLost.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, s := range p.slots {
		if s.session != nil {
			p.retire(s)
		}
	}
	p.dispatch()
}

func (p *Pool) release(s *slot, reusable bool) {
	if s.users--; !reusable || s.use == Dedicated || s.users == 0 && !slices.Contains(p.slots, s) {
		p.retire(s)
	}
}

// retire closes a session. Its slot stays taken until the session is gone.
func (p *Pool) retire(s *slot) {
	if s.state >= closing {
		return
	}
	s.state = closing
	s.session.Close()
	time.AfterFunc(slowClose, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.state = stuck
		p.dispatch()
	})
}

// add takes a free slot for r, or with a nil r to keep it for short tasks.
func (p *Pool) add(r *request) {
	s := &slot{use: Exclusive}
	if r != nil {
		s.kind, s.use = r.kind, r.use
	}
	p.slots = append(p.slots, s)
	for _, other := range p.slots {
		other.peakOthers = max(other.peakOthers, len(p.slots)-1)
	}
	go p.serve(s, r)
}

// serve follows a slot from its opening until it is free again.
func (p *Pool) serve(s *slot, r *request) {
	if r != nil && r.refusals > 0 {
		time.Sleep(bareRefusalPause)
	}
	session, err := p.open()
	if err == nil {
		p.establish(s, session, r)
		<-session.Done()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.slots = slices.DeleteFunc(p.slots, func(other *slot) bool { return other == s })
	switch {
	case errors.Is(err, ErrRefused):
		p.learn(s, r)
	case err != nil && r != nil:
		r.fail(err)
	case err != nil:
		p.learnt = true // No room can be kept; the waiting tasks must meet the error themselves.
	case s.users == 0:
		session.Close()
	}
	p.dispatch()
}

// learn takes the limit from a refusal, and puts the refused request first in line.
func (p *Pool) learn(refused *slot, r *request) {
	p.limit, p.learnt = max(1, min(p.limit, refused.peakOthers)), true
	if r == nil {
		return
	}
	if refused.peakOthers == 0 {
		r.refusals++
	}
	if r.refusals > maxBareRefusals {
		r.fail(schemas.Failf(schemas.CodeUnsupported, "the SSH server allows this account no sessions; set MaxSessions to 1 or more in sshd_config"))
		return
	}
	p.queue = slices.Insert(p.queue, 0, r)
}

// establish prepares a session that the host has granted, and hands it to r.
func (p *Pool) establish(s *slot, session Session, r *request) {
	p.mu.Lock()
	s.session, s.state = session, preparing
	p.proven = max(p.proven, p.count(func(s *slot) bool { return s.state == preparing || s.state == ready }))
	p.dispatch()
	p.mu.Unlock()

	began := time.Now()
	var err error
	if r != nil {
		s.value, err = r.prepare(session)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.dispatch()
	if err == nil && p.closed {
		err = ErrLost
	}
	if err != nil {
		p.retire(s)
		if r != nil {
			p.retryOrFail(r, err)
		}
		return
	}
	s.state = ready
	if r != nil {
		if r.use != Dedicated {
			p.started, p.startup = time.Now(), time.Since(began)
		}
		r.grant(s)
		if r.abandoned {
			p.release(s, true)
		}
	}
}

func (p *Pool) retryOrFail(r *request, err error) {
	switch r.withdrawals++; {
	case !errors.Is(err, ErrWithdrawn):
		r.fail(err)
	case r.withdrawals > maxWithdrawals:
		r.fail(ErrLost)
	default:
		p.queue = slices.Insert(p.queue, 0, r)
	}
}
