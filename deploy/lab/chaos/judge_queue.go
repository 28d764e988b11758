package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
)

const takeoverLimit = 20 * time.Second

// outOfReach are the failures that a host or its link, being down, can cause.
var outOfReach = []schemas.Code{schemas.CodeUnreachable, schemas.CodeLost, schemas.CodeUnknown}

// A history has the events by job.
type history struct {
	claims, outcomes map[string]schemas.Event
	failures         []schemas.Event
}

func (t *trial) judgeQueue(ctx context.Context) error {
	var accepted, left int
	var err error
	// The last acknowledgements may be on their way.
	_ = await(ctx, "the queue to empty", func() bool {
		accepted, left, err = t.site.Jobs(ctx)
		return err != nil || left == 0
	})
	events, eventsErr := t.site.Events(ctx)
	if err := errors.Join(err, eventsErr, writeJSON(filepath.Join(t.dir, "events.json"), events)); err != nil {
		return err
	}
	h := t.verdict.judgeEvents(events)
	t.verdict.expect(noJobLost, left == 0 && len(h.outcomes) == accepted, "the queue accepted %d jobs and still has %d, and %d have an outcome", accepted, left, len(h.outcomes))
	failed := 0
	for _, a := range t.applies {
		if a.errors != "" {
			failed++
		}
		t.verdict.expect(noNeedlessFailure, a.errors == "" || h.explains(a), "round %d of %s failed, though none of its jobs did: %s", a.round, a.module.name, a.errors)
	}
	var slowest time.Duration
	for _, k := range t.kills {
		slowest = max(slowest, t.verdict.judgeTakeover(h, k))
	}

	byCode := map[schemas.Code]int{}
	for _, event := range h.failures {
		byCode[event.Outcome.Failure.Code]++
	}
	t.log.Printf("%d faults, %d applies (%d with errors), %d jobs", t.faults.Load(), len(t.applies), failed, accepted)
	t.log.Printf("%d jobs were finished by another worker than began them; after a kill, within %.1f s", len(h.takenOver()), slowest.Seconds())
	t.log.Printf("%d outcomes are unknown; all failures: %v", byCode[schemas.CodeUnknown], byCode)
	return nil
}

func (v *verdict) judgeEvents(events []schemas.Event) history {
	h := history{claims: map[string]schemas.Event{}, outcomes: map[string]schemas.Event{}}
	for _, event := range events {
		switch event.Type {
		case schemas.Claimed:
			_, again := h.claims[event.Job]
			v.expect(noCommandTwice, !again, "the job %s was claimed twice", event.Job)
			h.claims[event.Job] = event
		case schemas.Finished:
			_, again := h.outcomes[event.Job]
			v.expect(noJobLost, !again, "the job %s has two outcomes", event.Job)
			if h.outcomes[event.Job] = event; event.Outcome.Failure != nil {
				h.failures = append(h.failures, event)
			}
		}
	}
	for _, event := range h.failures {
		failure := event.Outcome.Failure
		v.expect(noNeedlessFailure, slices.Contains(outOfReach, failure.Code), "%s: %s %s: %s: %s", event.Host, event.Kind, event.Job, failure.Code, failure.Message)
	}
	return h
}

func (h history) explains(a *apply) bool {
	return slices.ContainsFunc(h.failures, func(event schemas.Event) bool {
		return filepath.Base(event.Run.Dir) == a.module.name && event.Time.After(a.began) && event.Time.Before(a.ended)
	})
}

// takenOver returns the claims of the jobs that another worker finished.
func (h history) takenOver() (claims []schemas.Event) {
	for job, claim := range h.claims {
		if outcome, ended := h.outcomes[job]; ended && outcome.Worker != claim.Worker {
			claims = append(claims, claim)
		}
	}
	return claims
}

// judgeTakeover holds the limit against the end of each job that the worker had begun, and returns the latest.
func (v *verdict) judgeTakeover(h history, k kill) (slowest time.Duration) {
	for _, claim := range h.takenOver() {
		// A job of an earlier fault has ended before the kill.
		if took := h.outcomes[claim.Job].Time.Sub(k.at); took > 0 && strings.Contains(claim.Worker, fmt.Sprintf("/%d/", k.pid)) {
			v.expect(promptTakeover, took <= takeoverLimit, "%s: %s %s ended %.1f s after the kill", claim.Host, claim.Kind, claim.Job, took.Seconds())
			slowest = max(slowest, took)
		}
	}
	return slowest
}
