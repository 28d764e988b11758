// Package wait makes waiting end with a context.
package wait

import (
	"context"
	"time"
)

// Sleep reports whether ctx outlasted the pause.
func Sleep(ctx context.Context, pause time.Duration) bool {
	_ = For(ctx, time.After(pause))
	return ctx.Err() == nil
}

// For returns nil once ready yields or is closed, or ctx's error if that ends first.
func For[T any](ctx context.Context, ready <-chan T) error {
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Call returns the error of a task that cannot be interrupted, or ctx's if that ends first. The task then runs on.
func Call(ctx context.Context, task func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- task() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
