package coalesce_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote/coalesce"
)

type result struct {
	began time.Time
	items []int
}

func takeASecond(ctx context.Context, items []int) (result, error) {
	began := time.Now()
	wait.Sleep(ctx, time.Second)
	return result{began, items}, ctx.Err()
}

func TestEachCallerGetsAFreshResultWithItsItemOrItsOwnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			var group coalesce.Group[bool, int, result]
			callers := rapid.IntRange(1, 20).Draw(t, "callers")
			problems := make(chan error, callers)
			for item := range callers {
				time.Sleep(time.Duration(rapid.IntRange(0, 700).Draw(t, "pause")) * time.Millisecond)
				patience := rapid.SampledFrom([]time.Duration{time.Second / 2, 3 * time.Second / 2, time.Hour}).Draw(t, "timeout")
				key := rapid.Bool().Draw(t, "key")
				go func() {
					ctx, cancel := context.WithTimeout(context.Background(), patience)
					defer cancel()
					asked := time.Now()
					switch got, err := group.Do(ctx, key, item, takeASecond); {
					case err != nil && ctx.Err() == nil:
						problems <- errors.New("a caller failed for another's context")
					case err == nil && (got.began.Before(asked) || !slices.Contains(got.items, item)):
						problems <- errors.New("a caller got a result that is older than its request")
					default:
						problems <- nil
					}
				}()
			}
			var all []error
			for range callers {
				all = append(all, <-problems)
			}
			if err := errors.Join(all...); err != nil {
				t.Fatal(err)
			}
		})
	})
}

func TestThoseWhoWaitShareOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group coalesce.Group[bool, int, result]
		results := make(chan result)
		for item := range 4 {
			go func() {
				got, _ := group.Do(t.Context(), true, item, takeASecond)
				results <- got
			}()
			synctest.Wait()
		}
		for _, want := range [][]int{{0}, {1, 2, 3}, {1, 2, 3}, {1, 2, 3}} {
			if got := <-results; !slices.Equal(got.items, want) {
				t.Errorf("got a call for %v, want %v", got.items, want)
			}
		}
	})
}
