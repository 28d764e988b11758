package files

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Locks are those of one job on their way to the next.
type Locks struct {
	token     string
	stages    []string
	lacksLock bool
}

// HandOver gives up the locks that Lock took, and leaves them on the host. It does nothing unless the view has just those.
func (v *View) HandOver() (_ Locks, whole bool) {
	locks := Locks{v.token, v.stages(), v.lacksLock}
	if len(locks.stages) == 0 && v.lacksLock || !slices.Equal(locks.stages, v.locked) {
		return Locks{}, false
	}
	v.Invalidate()
	for _, stage := range locks.stages {
		v.untrack(stage)
	}
	v.token, v.locked = newToken(), nil
	return locks, true
}

// TakeOver takes the place of Lock, for locks that another view of the same System has handed over.
func (v *View) TakeOver(locks Locks) {
	v.token, v.locked, v.lacksLock = locks.token, locks.stages, locks.lacksLock
	for _, stage := range locks.stages {
		v.track(stage)
	}
	v.crowdedAt.Store(new(time.Now()))
}

// WaitedFor names the lock of the first path in the error of a job whose time ran out while it waited for them.
func WaitedFor(paths []string, err error) error {
	if len(paths) == 0 || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return errors.Join(err, &LockTimeout{Lock: lockOf(cleanPath(paths[0]))})
}
