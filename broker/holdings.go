package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A partition that is to be given up starts no job for closedRounds. If it
	// is still busy then, it works for restRounds before the next try.
	closedRounds, restRounds = 6, 20
)

// ErrMoved is the cause with which a job's contexts end when its host has gone to another worker.
// The job is then that worker's: leave the host as it is, and Finish.
var ErrMoved = errors.New("the host has moved to another worker")

// holdings are the partitions that a worker owns, and their jobs.
type holdings struct {
	mu      sync.Mutex
	tenures [partitions]*tenure
	// confirmed is when the last round that read the owners began.
	confirmed time.Time
	// changed is closed and replaced when a waiting job may be able to go on.
	changed chan struct{}
}

// A tenure is one unbroken ownership of a partition.
type tenure struct {
	ctx context.Context
	end context.CancelCauseFunc
	// held has each unfinished job by its sequence, as last delivered.
	held    map[uint64]jetstream.Msg
	running int
	// closedFor counts the rounds for which no job has been let start; restFor, those until that may be tried again.
	closedFor, restFor int
}

// adopt makes the holdings those of a table that was current at the given time.
func (h *holdings) adopt(parent context.Context, table owners, self string, at time.Time) (gained, lost int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for p, t := range h.tenures {
		switch own := table[p] == self; {
		case own && t == nil:
			t = &tenure{held: map[uint64]jetstream.Msg{}}
			t.ctx, t.end = context.WithCancelCause(parent)
			h.tenures[p] = t
			gained++
		case !own && t != nil:
			t.end(ErrMoved)
			h.tenures[p] = nil
			lost++
		}
	}
	h.confirmed = at
	h.wake()
	return gained, lost
}

func (h *holdings) wake() {
	close(h.changed)
	h.changed = make(chan struct{})
}

// shed works towards giving up count partitions, the least busy first, and returns those that can go now.
// A worker that is leaving never opens one again.
func (h *holdings) shed(count int, leaving bool) (idle []int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var candidates []int
	for p, t := range h.tenures {
		if t == nil {
			continue
		}
		if t.restFor--; t.closedFor >= closedRounds && !leaving {
			t.restFor = restRounds
		}
		if t.restFor <= 0 || t.running == 0 || leaving {
			candidates = append(candidates, p)
		}
	}
	slices.SortStableFunc(candidates, func(a, b int) int {
		return cmp.Or(h.tenures[a].running-h.tenures[b].running, h.tenures[b].closedFor-h.tenures[a].closedFor)
	})
	chosen := candidates[:min(count, len(candidates))]
	for p, t := range h.tenures {
		if slices.Contains(chosen, p) {
			if t.closedFor++; t.running == 0 {
				idle = append(idle, p)
			}
		} else if t != nil {
			t.closedFor = 0
		}
	}
	h.wake()
	return idle
}

// hold returns nil for a job that is not, or already, in this worker's hands.
func (h *holdings) hold(partition int, sequence uint64, message jetstream.Msg) *tenure {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.tenures[partition]
	if t == nil {
		return nil
	}
	_, known := t.held[sequence]
	if t.held[sequence] = message; known {
		return nil
	}
	return t
}

// release returns the job's last delivery, which is the one to acknowledge.
func (h *holdings) release(t *tenure, sequence uint64, started bool) jetstream.Msg {
	h.mu.Lock()
	defer h.mu.Unlock()
	message := t.held[sequence]
	delete(t.held, sequence)
	if started {
		t.running--
	}
	return message
}

// awaitCurrent waits until no other worker can have taken the partitions for abandoned. With
// starting, it also waits until that partition is open, and counts a job as running there.
func (h *holdings) awaitCurrent(ctx context.Context, starting *tenure) error {
	for ctx.Err() == nil {
		h.mu.Lock()
		ready := h.isCurrent() && (starting == nil || starting.closedFor == 0) && ctx.Err() == nil
		if ready && starting != nil {
			starting.running++
		}
		changed := h.changed
		h.mu.Unlock()
		if ready {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (h *holdings) isCurrent() bool { return time.Since(h.confirmed) < lease }

// A tally is a summary of the holdings.
type tally struct {
	// owned has a bit for each partition.
	owned         uint64
	held, running int
	current       bool
}

func (h *holdings) tally() tally {
	h.mu.Lock()
	defer h.mu.Unlock()
	sum := tally{current: h.isCurrent()}
	for p, t := range h.tenures {
		if t != nil {
			sum.owned |= 1 << p
			sum.held, sum.running = sum.held+len(t.held), sum.running+t.running
		}
	}
	return sum
}
