package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/schemas"
)

const takeoverLimit = 20 * time.Second

// outOfReach are the failures that a host or its link, being down, can cause.
var outOfReach = []schemas.Code{schemas.CodeUnreachable, schemas.CodeLost, schemas.CodeUnknown}

// slowKinds take seconds with no fault at all: they wait for the other modules' transactions, or watch a service.
var slowKinds = []string{"pkg", "user", "group", "service"}

// A history has the events by job.
type history struct {
	claims, outcomes map[string]schemas.Event
	failures         []schemas.Event
}

func (t *trial) judgeQueue(ctx context.Context) error {
	err := t.site.AwaitNodes(ctx)
	if err != nil {
		return err
	}
	var accepted, left int
	// The last acknowledgements may be on their way.
	_ = await(ctx, "the queue to empty", func() bool {
		accepted, left, err = t.site.Jobs(ctx)
		return err != nil || left == 0
	})
	events, eventsErr := t.site.Events(ctx)
	if err := errors.Join(err, eventsErr, writeEvents(filepath.Join(t.dir, "events.jsonl"), events)); err != nil {
		return err
	}
	h := t.verdict.judgeEvents(events)
	t.verdict.expect(noJobLost, left == 0 && len(h.outcomes) == accepted, "the queue accepted %d jobs and still has %d, and %d have an outcome", accepted, left, len(h.outcomes))
	failed := 0
	for _, a := range t.applies {
		if a.errors != "" {
			failed++
		}
		// A run that finds no node at its start is meant to say so at once.
		foundNoBroker := strings.Contains(a.errors, "the queue at") && slices.ContainsFunc(t.outages, a.overlaps)
		t.verdict.expect(noNeedlessFailure, a.errors == "" || foundNoBroker || h.explains(a),
			"round %d of %s failed, though none of its jobs did: %.1000s", a.round, a.module.name, a.errors)
	}
	for _, k := range t.kills {
		if began, ended := t.verdict.judgeTakeover(h, k, t.site.crowdedHosts()); ended > 0 {
			t.log.Printf("the jobs of the worker killed at %.1f s went on within %.1f s, and ended within %.1f s", k.at.Sub(t.began).Seconds(), began.Seconds(), ended.Seconds())
		}
	}

	byCode := map[schemas.Code]int{}
	for _, event := range h.failures {
		byCode[event.Outcome.Failure.Code]++
	}
	var kinds []string
	for _, event := range h.outcomes {
		kinds = append(kinds, event.Kind+" "+string(event.Action))
	}
	t.log.Printf("%d faults:\n%s", len(t.faults), tabulate(t.faults))
	t.log.Printf("%d jobs, in %d applies (%d with errors):\n%s", accepted, len(t.applies), failed, tabulate(kinds))
	t.log.Printf("%d jobs were finished by another worker than began them", len(h.takenOver()))
	t.log.Printf("%d outcomes are unknown; all failures: %v", byCode[schemas.CodeUnknown], byCode)
	return nil
}

func writeEvents(path string, events []schemas.Event) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	lines := json.NewEncoder(file)
	for i := 0; i < len(events) && err == nil; i++ {
		err = lines.Encode(&events[i])
	}
	return errors.Join(err, file.Close())
}

// judgeNodes is for a queue that has emptied.
func (t *trial) judgeNodes(ctx context.Context) error {
	copies, err := t.site.Copies(ctx)
	t.verdict.judgeCopies(copies)
	return err
}

// judgeCopies finds the nodes' copies alike. That one of them is whole is for judgeQueue to say.
func (v *verdict) judgeCopies(byStream map[string][]cluster.Copy) {
	for stream, copies := range byStream {
		v.expect(wholeCopies, len(slices.Compact(slices.Clone(copies))) == 1, "the nodes' copies of %s differ: %+v", stream, copies)
	}
}

func (v *verdict) judgeEvents(events []schemas.Event) history {
	h := history{claims: map[string]schemas.Event{}, outcomes: map[string]schemas.Event{}}
	for _, event := range events {
		if event.Kind == schemas.NoteKind {
			v.expect(orderlyRollouts, event.Type == schemas.Finished && event.Outcome.Machine == schemas.Machine{}, "the note %s went to a host", event.Job)
		}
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
		return filepath.Base(event.Run.Dir) == a.module.name && a.overlaps(span{event.Time, event.Time})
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

// judgeTakeover returns when the last of the worker's jobs began elsewhere, and when the last ended. The limit is for
// the end, except on a crowded host, where a job that has gone on still waits its turn for a session, and for slowKinds.
func (v *verdict) judgeTakeover(h history, k kill, crowded []string) (lastBegan, lastEnded time.Duration) {
	for _, claim := range h.takenOver() {
		outcome := h.outcomes[claim.Job]
		ended := outcome.Time.Sub(k.at)
		began := ended - time.Duration(outcome.Outcome.Duration)
		if began < 0 || !strings.Contains(claim.Worker, fmt.Sprintf("/%d/", k.pid)) {
			continue // It is another worker's, or had moved in an earlier fault.
		}
		waits := slices.Contains(crowded, claim.Host) || slices.Contains(slowKinds, claim.Kind)
		v.expect(promptTakeover, ended <= takeoverLimit || began <= takeoverLimit && waits,
			"%s: %s %s began again %.1f s after the kill, and ended at %.1f s", claim.Host, claim.Kind, claim.Job, began.Seconds(), ended.Seconds())
		lastBegan, lastEnded = max(lastBegan, began), max(lastEnded, ended)
	}
	return lastBegan, lastEnded
}

// crowdedHosts names those that allow only a session or two.
func (s *site) crowdedHosts() (names []string) {
	for _, h := range s.hosts {
		if h.most <= 2 {
			names = append(names, h.names[:]...)
		}
	}
	return names
}
