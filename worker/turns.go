package worker

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform.local/tfsystem/schemas"
)

// awaitTurn waits out a reboot of the job's machine or, for a reboot, the jobs that are at work there.
func (e *execution) awaitTurn(ctx context.Context) error {
	target, waited := e.delivery.Job.Target, false
	if isLocal(target) {
		return nil
	}
	// Connecting will say what is wrong with a target that has no place.
	place, _ := e.hosts.pool.Place(ctx, target, e.access.SSH)
	err := e.turn.take(ctx, cmp.Or(place, e.turn.lane), func() {
		waited = true
		e.seat.leave()
		e.delivery.Await(schemas.Connecting)
	})
	if waited {
		e.since = time.Now() // What was learnt of the host before holds no longer.
		e.seat.take(ctx)
	}
	return err
}

// turns lets a job, such as a reboot, have a machine to itself. It waits for the jobs that
// are at work there, under whatever name, and those that come later wait for it.
type turns struct {
	mu      sync.Mutex
	byPlace map[string]*turnstile
	// lastAlone has, by lane, a channel that is closed when the latest such job to be queued has ended.
	lastAlone map[string]chan struct{}
}

type turnstile struct {
	room *semaphore.Weighted
	jobs int
}

const wholeRoom = math.MaxInt32

// A turn is one job's place in line.
type turn struct {
	*turns
	lane string
	// after is nil unless a job that was queued earlier must end first. ended is nil unless this is such a job.
	after, ended chan struct{}
	leave        func()
}

// join must be called in the order of the queue. A worker that takes over a backlog
// would otherwise start the jobs that were waiting for a reboot before it resumes that.
func (t *turns) join(lane string, alone bool) *turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPlace == nil {
		t.byPlace, t.lastAlone = map[string]*turnstile{}, map[string]chan struct{}{}
	}
	mine := &turn{turns: t, lane: lane, after: t.lastAlone[lane]}
	if alone {
		mine.ended = make(chan struct{})
		t.lastAlone[lane] = mine.ended
	}
	return mine
}

// take waits for the job's turn at place. It first calls beforeWaiting, if it has to wait.
func (t *turn) take(ctx context.Context, place string, beforeWaiting func()) error {
	if t.after != nil {
		beforeWaiting()
		select {
		case <-t.after:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	share := int64(1)
	if t.ended != nil {
		share = wholeRoom
	}
	room := t.count(place, 1)
	if !room.TryAcquire(share) {
		beforeWaiting()
		if err := room.Acquire(ctx, share); err != nil {
			t.count(place, -1)
			return err
		}
	}
	t.leave = func() { t.count(place, -1).Release(share) }
	return nil
}

// count forgets a place that no job is at or waiting for.
func (t *turns) count(place string, change int) *semaphore.Weighted {
	t.mu.Lock()
	defer t.mu.Unlock()
	stile := t.byPlace[place]
	if stile == nil {
		stile = &turnstile{room: semaphore.NewWeighted(wholeRoom)}
		t.byPlace[place] = stile
	}
	if stile.jobs += change; stile.jobs == 0 {
		delete(t.byPlace, place)
	}
	return stile.room
}

// end must be called once, whether or not the job had its turn.
func (t *turn) end() {
	if t.leave != nil {
		t.leave()
	}
	if t.ended == nil {
		return
	}
	close(t.ended)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lastAlone[t.lane] == t.ended {
		delete(t.lastAlone, t.lane)
	}
}
