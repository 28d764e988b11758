package session

import (
	"slices"
	"time"
)

// dispatch serves the waiting requests that can be served. It runs after every change to the pool.
func (p *Pool) dispatch() {
	p.queue = slices.DeleteFunc(p.queue, func(r *request) bool {
		if p.closed {
			r.fail(ErrLost)
		}
		return p.closed || r.abandoned
	})
	p.reuse()
	p.expand()
}

// reuse hands out resident sessions. It lets them go to later requests while an
// earlier one needs their slot, since a change of sessions is costly, but not for ever.
func (p *Pool) reuse() {
	var blocked *request
	p.queue = slices.DeleteFunc(p.queue, func(r *request) bool {
		if blocked != nil && blocked.overtaken >= maxOvertaken {
			return false
		}
		s := p.find(func(s *slot) bool {
			return s.kind == r.kind && s.state == ready && (r.use == Multiplexed || r.use == Exclusive && s.users == 0)
		})
		if s == nil {
			if blocked == nil && len(p.slots) >= p.limit && p.needsSlot(r) {
				blocked = r
			}
			return false
		}
		if blocked != nil {
			blocked.overtaken++
		}
		r.grant(s)
		return true
	})
}

// expand opens sessions where there is room, and makes room by closing idle ones.
func (p *Pool) expand() {
	freeSoon := p.count(func(s *slot) bool { return s.state == closing })
	promised := map[any]bool{}
	p.queue = slices.DeleteFunc(p.queue, func(r *request) bool {
		needed := p.needsSlot(r)
		switch {
		case len(p.slots) < p.limit:
			return (needed || p.wantsAnother(r)) && p.tryAdd(r)
		case !needed || promised[r.kind]:
		case freeSoon > 0:
			freeSoon--
			promised[r.kind] = true
		default:
			if idle := p.find(func(s *slot) bool { return s.state == ready && s.users == 0 }); idle != nil {
				p.retire(idle)
			}
			promised[r.kind] = true
		}
		return false
	})
}

func (p *Pool) tryAdd(r *request) bool {
	// Past the proven number, ask for one at a time, so that the host refuses few.
	if !p.learnt && len(p.slots) >= p.proven && p.find(func(s *slot) bool { return s.state == opening }) != nil {
		return false
	}
	// A limit that is still unknown could be reached by long tasks alone.
	if long := p.count((*slot).long); r.use == Dedicated && !p.learnt && long > 0 && p.find((*slot).short) == nil {
		p.add(nil)
		return false
	}
	p.add(r)
	return true
}

// needsSlot reports whether r can be served now by a new session, and only by that.
func (p *Pool) needsSlot(r *request) bool {
	if r.use == Dedicated {
		// Long tasks leave a slot to the short ones.
		return p.count((*slot).long) < max(1, p.limit-1)
	}
	return p.find(func(s *slot) bool { return s.kind == r.kind && s.short() }) == nil
}

// wantsAnother reports whether r has waited long enough for the busy sessions of its kind to get a new one.
// A burst of short tasks is over sooner than a session starts, and a host that is slow to start one is only slowed by more.
func (p *Pool) wantsAnother(r *request) bool {
	return r.use == Exclusive && min(time.Since(r.since), time.Since(p.started)) >= max(growthDelay, p.startup) &&
		p.find(func(s *slot) bool { return s.kind == r.kind && s.state < ready }) == nil &&
		p.count(func(s *slot) bool { return s.kind == r.kind && s.state == ready }) < maxExclusive
}

func (s *slot) long() bool  { return s.use == Dedicated && s.state < closing }
func (s *slot) short() bool { return s.use != Dedicated && s.state < closing }

func (p *Pool) find(match func(*slot) bool) *slot {
	if i := slices.IndexFunc(p.slots, match); i >= 0 {
		return p.slots[i]
	}
	return nil
}

func (p *Pool) count(match func(*slot) bool) (n int) {
	for _, s := range p.slots {
		if match(s) {
			n++
		}
	}
	return n
}
