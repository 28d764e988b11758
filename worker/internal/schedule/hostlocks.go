package schedule

import (
	"cmp"
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"

	"terraform.local/tfsystem/schemas/wait"
)

// HostLocks lets a job, such as a reboot, have a machine to itself. It waits for the jobs that
// are at work there, under whatever name, and those that come later wait for it.
type HostLocks struct {
	mu        sync.Mutex
	byAddress map[string]*hostLock
	// lastExclusive has, by host, a channel that is closed when the latest such job to be queued has ended.
	lastExclusive map[string]chan struct{}
}

type hostLock struct {
	weight *semaphore.Weighted
	jobs   int
}

const exclusiveWeight = math.MaxInt32

// A Ticket is one job's place in line.
type Ticket struct {
	*HostLocks
	host string
	// after is nil unless a job that was queued earlier must end first. ended is nil unless this is such a job.
	after, ended chan struct{}
	unlock       func()
}

// Enqueue must be called in the order of the queue. A worker that takes over a backlog
// would otherwise start the jobs that were waiting for a reboot before it resumes that.
func (t *HostLocks) Enqueue(host string, exclusive bool) *Ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byAddress == nil {
		t.byAddress, t.lastExclusive = map[string]*hostLock{}, map[string]chan struct{}{}
	}
	mine := &Ticket{HostLocks: t, host: host, after: t.lastExclusive[host]}
	if exclusive {
		mine.ended = make(chan struct{})
		t.lastExclusive[host] = mine.ended
	}
	return mine
}

// Acquire waits for the job's turn at address. It first calls beforeWaiting, if it has to wait.
func (t *Ticket) Acquire(ctx context.Context, address string, beforeWaiting func()) error {
	address = cmp.Or(address, t.host)
	if t.after != nil {
		beforeWaiting()
		if err := wait.For(ctx, t.after); err != nil {
			return err
		}
	}
	share := int64(1)
	if t.ended != nil {
		share = exclusiveWeight
	}
	weight := t.count(address, 1)
	if !weight.TryAcquire(share) {
		beforeWaiting()
		if err := weight.Acquire(ctx, share); err != nil {
			t.count(address, -1)
			return err
		}
	}
	t.unlock = func() { t.count(address, -1).Release(share) }
	return nil
}

// count forgets an address that no job is at or waiting for.
func (t *HostLocks) count(address string, change int) *semaphore.Weighted {
	t.mu.Lock()
	defer t.mu.Unlock()
	lock := t.byAddress[address]
	if lock == nil {
		lock = &hostLock{weight: semaphore.NewWeighted(exclusiveWeight)}
		t.byAddress[address] = lock
	}
	if lock.jobs += change; lock.jobs == 0 {
		delete(t.byAddress, address)
	}
	return lock.weight
}

// Release must be called once, whether or not the job had its turn.
func (t *Ticket) Release() {
	if t.unlock != nil {
		t.unlock()
	}
	if t.ended == nil {
		return
	}
	close(t.ended)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lastExclusive[t.host] == t.ended {
		delete(t.lastExclusive, t.host)
	}
}
