// Package fresh keeps a copy of something as new as each of its users needs it, with one reading for all who ask at once.
package fresh

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A Reader calls one function, never twice at a time.
type Reader struct {
	read func(context.Context) error
	turn *semaphore.Weighted
	// began is when the last call that succeeded did.
	began atomic.Pointer[time.Time]
}

// NewReader takes the function that brings the copy up to date.
func NewReader(read func(context.Context) error) *Reader {
	return &Reader{read: read, turn: semaphore.NewWeighted(1)}
}

// Since returns once a reading has succeeded that began no earlier than moment.
func (r *Reader) Since(ctx context.Context, moment time.Time) error {
	if r.hasReadSince(moment) {
		return nil
	}
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	if r.hasReadSince(moment) {
		return nil
	}
	began := time.Now()
	if err := r.read(ctx); err != nil {
		return err
	}
	r.began.Store(&began)
	return nil
}

func (r *Reader) hasReadSince(moment time.Time) bool {
	began := r.began.Load()
	return began != nil && !began.Before(moment)
}
