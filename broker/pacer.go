package broker

import "time"

const (
	// maxLead is how many jobs a batch may publish beyond the last of its fleet.
	maxLead = 64
	// minShare is the least that a batch gets of the workers' capacity.
	minShare = 128
	// stallTime is how long a batch waits for an outcome before it takes its hosts to be slow, and goes on to others.
	stallTime = 500 * time.Millisecond
	// paceInterval is how often a batch that is held back checks again.
	paceInterval = 20 * time.Millisecond
)

// A fleetID tells fleets apart by their ends. A batch never waits for another fleet, whose dead hosts so cannot delay it.
type fleetID struct {
	kind, first, last string
	size              int
}

// fleetOf returns nil for a batch that one window holds. Each request must have a recipient.
func fleetOf(requests []Request, size int) *fleetID {
	if size <= window || requests[0].Spec == nil {
		return nil
	}
	end := requests[len(requests)-1].Recipients
	return &fleetID{requests[0].Spec.Kind(), requests[0].Recipients[0].Target.Host, end[len(end)-1].Target.Host, size}
}

// allowance is how many jobs the batch may publish now, so that a fleet is finished host by host and not begun everywhere at once.
//
// Batches share the workers' capacity. The jobs that later ones have overtaken do not count, so slow hosts hold up no others.
// Batches that take the same kind of job through the same large fleet also keep in step. Left alone, the one that
// is first on each host draws away, and a worker that has closed the connections logs in again for the others.
func (b *batch) allowance() int {
	sent := int(b.sent.Load())
	if time.Since(b.advanced) > stallTime {
		b.overtaken, b.advanced = sent, time.Now()
	}
	allowed, batches := window-len(b.unfinished), 0
	for _, waiting := range b.client.waiting.Range {
		batches++
		if other := waiting.(*batch); other != b && b.fleet != nil && other.fleet != nil && *other.fleet == *b.fleet {
			allowed = min(allowed, int(other.sent.Load())+maxLead-sent)
		}
	}
	share := max(b.client.pools.capacity()/batches/max(b.unsent[0].Weight, 1), minShare)
	return min(allowed, share-(sent-b.overtaken))
}
