// Package cancel stops queued and running jobs.
package cancel

import (
	"context"
	"errors"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

// clockSkew allows for the clocks of workers, which date the outcomes.
const clockSkew = 5 * time.Minute

// Preview calls each with the jobs that Jobs would stop. The query must name no state of a job that has ended.
func Preview(ctx context.Context, log *history.Log, query summary.Query, each func(*summary.Job) error) error {
	if len(query.States) == 0 {
		query.States = []summary.State{summary.Queued, summary.Running}
	}
	return query.Jobs(ctx, log, each)
}

// Jobs stops the selected jobs, and calls each with them once they have ended.
// A query by time or state stops only the jobs that match now. Any other also stops those that are queued meanwhile.
func Jobs(ctx context.Context, log *history.Log, query summary.Query, each func(*summary.Job) error) error {
	var picks func(*schemas.Job) bool
	if query.NeedsEvents() {
		picked := map[string]bool{}
		picks = func(job *schemas.Job) bool { return picked[job.ID] }
		if err := Preview(ctx, log, query, func(job *summary.Job) error {
			picked[job.ID] = true
			return nil
		}); err != nil {
			return err
		}
	}
	filter, stopped := query.Filter, map[string]bool{}
	filter.Since, filter.Until, filter.Types = time.Now().Add(-clockSkew), time.Time{}, []schemas.EventType{schemas.Finished}
	err := log.Cancel(ctx, filter, picks, func(job *schemas.Job) { stopped[job.ID] = true })
	if len(stopped) == 0 {
		return err
	}
	return errors.Join(err, log.Read(ctx, filter, func(event *schemas.Event) error {
		if !stopped[event.Job] {
			return nil
		}
		return each(new(summary.OfEvent(event)))
	}))
}
