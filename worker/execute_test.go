package worker_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// lamp is a kind of thing that lives in a test's memory.
type lamp struct{ kinds.Ping }

type lampState struct{ On bool }

func (lamp) Kind() string { return "lamp" }

func (lamp) Drift(found lampState) []schemas.Drift {
	if found.On {
		return nil
	}
	return []schemas.Drift{"off"}
}

// lampKind converges by calling flip with the number of the try.
func lampKind(tries *atomic.Int32, flip func(try int32, on *bool) error) jobs.Kind {
	var on bool
	return jobs.Convergent(
		func(context.Context, jobs.Job, lamp) (lampState, error) { return lampState{On: on}, nil },
		func(context.Context, jobs.Job, lamp, lampState) error { return flip(tries.Add(1), &on) },
	)
}

func TestWhatIsRetried(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code            schemas.Code
		failures, tries int32
	}{
		{schemas.CodeConflict, 3, 4},
		{schemas.CodeConflict, 100, 10},
		{schemas.CodeLost, 2, 3},
		{schemas.CodeLost, 100, 4},
		{schemas.CodeUnknown, 1, 2},
		{schemas.CodePermission, 1, 1},
	} {
		t.Run(string(c.code), func(t *testing.T) {
			t.Parallel()
			var tries atomic.Int32
			r := newRig(t, lampKind(&tries, func(try int32, on *bool) error {
				if *on = try > c.failures; *on {
					return nil
				}
				return schemas.Failf(c.code, "failure")
			}))
			if result := r.one(converge(lamp{}, local)); c.tries > c.failures {
				expectStatus(t, result, schemas.Changed)
			} else {
				expectFailure(t, result, c.code)
			}
			if tries.Load() != c.tries {
				t.Errorf("tried %d times, want %d", tries.Load(), c.tries)
			}
			r.expectEvents("claim outcome")
		})
	}
}

func TestKindThatRunsOnceIsNeverRetried(t *testing.T) {
	t.Parallel()
	for _, code := range []schemas.Code{schemas.CodeConflict, schemas.CodeLost, schemas.CodeUnknown} {
		var tries atomic.Int32
		r := newRig(t, jobs.Once(schemas.Converge, func(context.Context, jobs.Job, lamp) (jobs.Report, error) {
			tries.Add(1)
			return jobs.Report{}, schemas.Failf(code, "failure")
		}))
		expectFailure(t, r.one(converge(lamp{}, local)), code)
		if tries.Load() != 1 {
			t.Errorf("%s: ran %d times", code, tries.Load())
		}
	}
}

// Otherwise no restart would follow it, and destroy would leave it as something found there.
func TestChangeWhoseAnswerWasLostStillCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t, lampKind(new(atomic.Int32), func(_ int32, on *bool) error {
		*on = true
		return schemas.Failf(schemas.CodeLost, "the connection broke")
	}))
	result := r.one(converge(lamp{}, local))
	expectStatus(t, result, schemas.Changed)
	if decode[lampState](t, result.Before).On || !decode[lampState](t, result.After).On {
		t.Errorf("went from %s to %s", result.Before, result.After)
	}
}

type unknownKind struct{ kinds.Ping }

func (unknownKind) Kind() string { return "unknown" }

func TestBadJobsFailAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, lampKind(new(atomic.Int32), func(int32, *bool) error { panic("blown fuse") }))
	expectFailure(t, r.one(converge(unknownKind{}, local)), schemas.CodeInvalid)
	expectFailure(t, r.one(converge(kinds.Dir{Path: "relative"}, local)), schemas.CodeInvalid)
	r.expectEvents("outcome outcome")

	crashed := r.one(converge(lamp{}, local))
	expectFailure(t, crashed, schemas.CodeUnknown)
	if !strings.Contains(crashed.Failure.Detail, "blown fuse") {
		t.Errorf("got %#v", crashed.Failure)
	}
	expectStatus(t, r.one(observe(kinds.Ping{}, local)), schemas.Unchanged)
}
