package broker

import (
	"time"

	"terraform.local/tfsystem/broker/internal/natsconn"
)

const (
	// maxLead is how many jobs a batch may publish beyond the last of its fleet.
	maxLead = 2 * natsconn.Burst
	// paceInterval is how often a batch that is ahead checks the others.
	paceInterval = 20 * time.Millisecond
)

// A fleetID tells fleets apart by their ends. A batch never waits for another fleet, whose dead hosts so cannot delay it.
type fleetID struct {
	kind, first, last string
	size              int
}

// fleetOf returns nil for a batch that is published all at once. Each request must have a recipient.
func fleetOf(requests []Request, size int) *fleetID {
	if size <= window || requests[0].Spec == nil {
		return nil
	}
	end := requests[len(requests)-1].Recipients
	return &fleetID{requests[0].Spec.Kind(), requests[0].Recipients[0].Target.Host, end[len(end)-1].Target.Host, size}
}

// isAhead keeps batches in step that take the same kind of job through the same large fleet. Left alone, the
// one that is first on each host draws away, and a worker that has closed the connections logs in again for the others.
func (b *batch) isAhead() bool {
	if b.fleet == nil {
		return false
	}
	for _, waiting := range b.client.waiting.Range {
		if other := waiting.(*batch); other.fleet != nil && *other.fleet == *b.fleet && other.sent.Load()+maxLead <= b.sent.Load() {
			return true
		}
	}
	return false
}
