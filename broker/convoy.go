package broker

import (
	"slices"
	"sync"
	"time"
)

const (
	// convoyLead is how many jobs a batch may publish beyond the last of its convoy.
	convoyLead = 2 * burst
	// convoyRecheck is how often a batch that is ahead looks back.
	convoyRecheck = 20 * time.Millisecond
)

// convoys keep batches in step that take the same kind of job through the same large fleet. Left alone, the
// one that is first on each host draws away, and a worker that has closed the connections logs in again for the others.
type convoys struct {
	mu     sync.Mutex
	places map[convoy][]*place
}

// A convoy is told by the ends of its fleet. Other batches never wait for it, so its dead hosts cannot delay them.
type convoy struct {
	kind, first, last string
	size              int
}

// A place is one batch's in its convoy. The nil place is never ahead.
type place struct {
	*convoys
	convoy convoy
	sent   int
}

// join returns nil for a batch that is published all at once. Each request must have a recipient.
func (c *convoys) join(requests []Request, size int) *place {
	if size <= window || requests[0].Spec == nil {
		return nil
	}
	end := requests[len(requests)-1].Recipients
	p := &place{convoys: c, convoy: convoy{requests[0].Spec.Kind(), requests[0].Recipients[0].Target.Host, end[len(end)-1].Target.Host, size}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.places == nil {
		c.places = map[convoy][]*place{}
	}
	c.places[p.convoy] = append(c.places[p.convoy], p)
	return p
}

// ahead notes how many jobs the batch has published, and reports whether it should wait for the others.
func (p *place) ahead(sent int) bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent = sent
	return slices.ContainsFunc(p.places[p.convoy], func(other *place) bool { return other.sent+convoyLead <= sent })
}

func (p *place) leave() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.places[p.convoy] = slices.DeleteFunc(p.places[p.convoy], func(other *place) bool { return other == p })
	if len(p.places[p.convoy]) == 0 {
		delete(p.places, p.convoy)
	}
}
