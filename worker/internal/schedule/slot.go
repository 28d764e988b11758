package schedule

import (
	"context"
	"time"
)

// dialGrace is how long a job keeps its slot while its host does not answer.
const dialGrace = 500 * time.Millisecond

// A Slot is one job's place among the few that may run at once. Slots go to jobs in the order that they ask.
type Slot struct {
	// Capacity is nil if there is no cap.
	Capacity chan struct{}
	held     bool
}

// Acquire waits for the slot, or for ctx to end.
func (s *Slot) Acquire(ctx context.Context) {
	if s.Capacity == nil || s.held {
		return
	}
	select {
	case s.Capacity <- struct{}{}:
		s.held = true
	case <-ctx.Done():
	}
}

func (s *Slot) Release() {
	if s.held {
		s.held = false
		<-s.Capacity
	}
}

// ReleaseIfSlow lets others have the slot if wait takes long, so that dead hosts cannot fill the worker.
func (s *Slot) ReleaseIfSlow(wait func()) (given bool) {
	if !s.held {
		wait()
		return false
	}
	timer := time.AfterFunc(dialGrace, func() { <-s.Capacity })
	defer func() {
		s.held = timer.Stop()
		given = !s.held
	}()
	wait()
	return false
}
