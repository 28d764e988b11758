package worker

import (
	"context"
	"time"
)

// dialGrace is how long a job keeps its seat while its host does not answer.
const dialGrace = 500 * time.Millisecond

// A seat is one job's place among the few that may run at once. Seats go to jobs in the order that they ask.
type seat struct {
	// capacity is nil if there is no cap.
	capacity chan struct{}
	taken    bool
}

// take waits for the seat, or for ctx to end.
func (s *seat) take(ctx context.Context) {
	if s.capacity == nil || s.taken {
		return
	}
	select {
	case s.capacity <- struct{}{}:
		s.taken = true
	case <-ctx.Done():
	}
}

func (s *seat) leave() {
	if s.taken {
		s.taken = false
		<-s.capacity
	}
}

// lendDuring lets others have the seat if wait takes long, so that dead hosts cannot fill the worker.
func (s *seat) lendDuring(wait func()) (lent bool) {
	if !s.taken {
		wait()
		return false
	}
	timer := time.AfterFunc(dialGrace, func() { <-s.capacity })
	defer func() {
		s.taken = timer.Stop()
		lent = !s.taken
	}()
	wait()
	return false
}
