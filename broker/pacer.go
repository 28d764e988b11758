package broker

import (
	"slices"
	"sync"
	"time"

	"terraform.local/tfsystem/broker/internal/natsconn"
)

const (
	// maxLead is how many jobs a batch may publish beyond the last of its fleet.
	maxLead = 2 * natsconn.Burst
	// paceInterval is how often a batch that is ahead checks the others.
	paceInterval = 20 * time.Millisecond
)

// batchPacer keeps batches in step that take the same kind of job through the same large fleet. Left alone, the
// one that is first on each host draws away, and a worker that has closed the connections logs in again for the others.
type batchPacer struct {
	mu      sync.Mutex
	batches map[fleetID][]*pacedBatch
}

// A fleetID tells fleets apart by their ends. A batch never waits for another fleet, whose dead hosts so cannot delay it.
type fleetID struct {
	kind, first, last string
	size              int
}

// A pacedBatch is one batch's progress. A nil one is never ahead.
type pacedBatch struct {
	*batchPacer
	fleet fleetID
	sent  int
}

// join returns nil for a batch that is published all at once. Each request must have a recipient.
func (b *batchPacer) join(requests []Request, size int) *pacedBatch {
	if size <= window || requests[0].Spec == nil {
		return nil
	}
	end := requests[len(requests)-1].Recipients
	p := &pacedBatch{batchPacer: b, fleet: fleetID{requests[0].Spec.Kind(), requests[0].Recipients[0].Target.Host, end[len(end)-1].Target.Host, size}}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batches == nil {
		b.batches = map[fleetID][]*pacedBatch{}
	}
	b.batches[p.fleet] = append(b.batches[p.fleet], p)
	return p
}

// ahead notes how many jobs the batch has published, and reports whether it should wait for the others.
func (p *pacedBatch) ahead(sent int) bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent = sent
	return slices.ContainsFunc(p.batches[p.fleet], func(other *pacedBatch) bool { return other.sent+maxLead <= sent })
}

func (p *pacedBatch) leave() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batches[p.fleet] = slices.DeleteFunc(p.batches[p.fleet], func(other *pacedBatch) bool { return other == p })
	if len(p.batches[p.fleet]) == 0 {
		delete(p.batches, p.fleet)
	}
}
