package lease

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// A partition that is to be given up starts no job for closedRounds. If it
	// is still busy then, it works for restRounds before the next try.
	closedRounds, restRounds = 6, 20
)

// ErrMoved is the cause with which a job's contexts end when its host has gone to another worker.
// The job is then that worker's: leave the host as it is, and Finish.
var ErrMoved = errors.New("the host has moved to another worker")

// ownedPartitions are the partitions that a worker owns, and their jobs.
type ownedPartitions struct {
	mu     sync.Mutex
	leases [wire.Partitions]*lease
	// confirmed is when the last round that read the owners began.
	confirmed time.Time
	// changed is closed and replaced when a waiting job may be able to go on.
	changed chan struct{}
}

// A lease is one unbroken ownership of a partition.
type lease struct {
	ctx context.Context
	end context.CancelCauseFunc
	// held has each unfinished job by its sequence, as last delivered.
	held    map[uint64]jetstream.Msg
	running int
	// closedFor counts the rounds for which no job has been let start; restFor, those until that may be tried again.
	closedFor, restFor int
}

// applyTable makes the leases those of a table that was current at the given time.
func (o *ownedPartitions) applyTable(parent context.Context, table owners, self string, at time.Time) (gained, lost int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for p, l := range o.leases {
		switch own := table[p] == self; {
		case own && l == nil:
			l = &lease{held: map[uint64]jetstream.Msg{}}
			l.ctx, l.end = context.WithCancelCause(parent)
			o.leases[p] = l
			gained++
		case !own && l != nil:
			l.end(ErrMoved)
			o.leases[p] = nil
			lost++
		}
	}
	o.confirmed = at
	o.wake()
	return gained, lost
}

func (o *ownedPartitions) wake() {
	close(o.changed)
	o.changed = make(chan struct{})
}

// shed works towards giving up count partitions, the least busy first, and returns those that can go now.
// A worker that is leaving never opens one again.
func (o *ownedPartitions) shed(count int, leaving bool) (idle []int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var candidates []int
	for p, l := range o.leases {
		if l == nil {
			continue
		}
		l.restFor--
		if l.closedFor >= closedRounds && !leaving {
			l.restFor = restRounds
		}
		if l.restFor <= 0 || l.running == 0 || leaving {
			candidates = append(candidates, p)
		}
	}
	slices.SortStableFunc(candidates, func(a, b int) int {
		return cmp.Or(o.leases[a].running-o.leases[b].running, o.leases[b].closedFor-o.leases[a].closedFor)
	})
	chosen := candidates[:min(count, len(candidates))]
	for p, l := range o.leases {
		if slices.Contains(chosen, p) {
			l.closedFor++
			if l.running == 0 {
				idle = append(idle, p)
			}
		} else if l != nil {
			l.closedFor = 0
		}
	}
	o.wake()
	return idle
}

// hold returns nil for a job that is not, or already, in this worker's hands.
func (o *ownedPartitions) hold(partition int, sequence uint64, message jetstream.Msg) *lease {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.leases[partition]
	if l == nil {
		return nil
	}
	_, known := l.held[sequence]
	l.held[sequence] = message
	if known {
		return nil
	}
	return l
}

// awaitCurrent waits until no other worker can have taken the partitions for abandoned. With
// starting, it also waits until that partition is open, and counts a job as running there.
func (o *ownedPartitions) awaitCurrent(ctx context.Context, starting *lease) error {
	for ctx.Err() == nil {
		o.mu.Lock()
		ready := o.isCurrent() && (starting == nil || starting.closedFor == 0) && ctx.Err() == nil
		if ready && starting != nil {
			starting.running++
		}
		changed := o.changed
		o.mu.Unlock()
		if ready {
			return nil
		}
		_ = wait.For(ctx, changed)
	}
	return context.Cause(ctx)
}

func (o *ownedPartitions) isCurrent() bool { return time.Since(o.confirmed) < leaseTime }

// A usage is a summary of the partitions.
type usage struct {
	// owned has a bit for each partition.
	owned         uint64
	held, running int
	current       bool
}

func (o *ownedPartitions) usage() usage {
	o.mu.Lock()
	defer o.mu.Unlock()
	sum := usage{current: o.isCurrent()}
	for p, l := range o.leases {
		if l != nil {
			sum.owned |= 1 << p
			sum.held, sum.running = sum.held+len(l.held), sum.running+l.running
		}
	}
	return sum
}

// A Job is a job of a partition that this worker owns.
type Job struct {
	Message  jetstream.Msg
	Metadata *jetstream.MsgMetadata
	// Backlog says that another worker may have had the job.
	Backlog bool

	owned   *ownedPartitions
	lease   *lease
	started bool
}

// Context ends, with ErrMoved, when the job's partition goes to another worker.
func (j *Job) Context() context.Context { return j.lease.ctx }

// AwaitCurrent waits until no other worker can have taken the job over. It asks the broker nothing.
func (j *Job) AwaitCurrent(ctx context.Context) error { return j.owned.awaitCurrent(ctx, nil) }

// AwaitStart is AwaitCurrent that, the first time, also waits until the partition is open and counts the job as running.
func (j *Job) AwaitStart(ctx context.Context) error {
	if j.started {
		return j.AwaitCurrent(ctx)
	}
	err := j.owned.awaitCurrent(ctx, j.lease)
	j.started = err == nil
	return err
}

// Release returns the job's last delivery, which is the one to acknowledge.
func (j *Job) Release() jetstream.Msg {
	j.owned.mu.Lock()
	defer j.owned.mu.Unlock()
	message := j.lease.held[j.Metadata.Sequence.Stream]
	delete(j.lease.held, j.Metadata.Sequence.Stream)
	if j.started {
		j.lease.running--
	}
	return message
}
