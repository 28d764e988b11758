package archive

import (
	"context"
	"maps"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

// Prune deletes the jobs that ended before a time, except those that the hosts' state depends on.
func Prune(ctx context.Context, from queue.Queue, log *history.Log, before time.Time, dryRun bool, out *output.Console) error {
	old, kept, err := deletable(ctx, log, before)
	if err != nil {
		return err
	}
	verb, events := "Would delete", 0
	for _, count := range old {
		events += count
	}
	if !dryRun {
		if err := from.CheckPrunable(ctx, log); err != nil {
			return err
		}
		verb = "Deleted"
		if events, err = log.Prune(ctx, func(event *schemas.Event) bool { return old[event.Job] > 0 && !recordsErasure(event) }); err != nil {
			return err
		}
	}
	out.Line("%s %s (%s) from before %s, keeping %s that the hosts' state depends on.",
		verb, output.Count(len(old), "job"), output.Count(events, "event"), output.Time(before), output.Count(kept, "older job"))
	return nil
}

// recordsErasure is true of the one event of an erased job that is never pruned. It keeps an import from bringing the job back.
func recordsErasure(event *schemas.Event) bool { return event.Erased != nil && event.Outcome != nil }

// deletable returns the number of events of each job that can go, and counts the jobs that are as old and must stay.
func deletable(ctx context.Context, log history.Reader, before time.Time) (old map[string]int, kept int, err error) {
	var fold state.Fold
	old = map[string]int{}
	ended, recent := map[string]bool{}, map[string]bool{}
	err = log.Read(ctx, history.Filter{}, func(event *schemas.Event) error {
		if !recordsErasure(event) {
			old[event.Job]++
		}
		if !event.Time.Before(before) {
			recent[event.Job] = true
		} else if event.Outcome != nil {
			ended[event.Job] = true
		}
		return fold.Add(event)
	})
	maps.DeleteFunc(old, func(job string, _ int) bool { return recent[job] || !ended[job] })
	candidates, needed := len(old), fold.Needed(before)
	maps.DeleteFunc(old, func(job string, _ int) bool { return needed[job] })
	return old, candidates - len(old), err
}
