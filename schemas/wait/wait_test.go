package wait

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsEndWithTheirContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !Sleep(ctx, time.Second) || For(ctx, time.After(time.Second)) != nil || !errors.Is(Call(ctx, func() error { return io.EOF }), io.EOF) {
			t.Error("a wait within the deadline was cut short")
		}
		stuck := make(chan error)
		defer close(stuck)
		if err := Call(ctx, func() error { return <-stuck }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a stuck task gave %v", err)
		}
		if Sleep(ctx, 0) || For(ctx, stuck) == nil {
			t.Error("a wait succeeded after the deadline")
		}
	})
}
