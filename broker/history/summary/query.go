package summary

import (
	"cmp"
	"context"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/schemas"
)

// Query selects jobs. Its Since and Until apply to a Job's Time.
type Query struct {
	history.Filter
	// States is empty for all.
	States []State
	// By is a job's Who, its run's actor, or both as WithActor has them, and Labels are some that its run must have.
	By     string
	Labels map[string]string
}

// HasNames reports whether it names a job, a host, a kind, a key, a run or a project.
func (q Query) HasNames() bool { return cmp.Or(q.Job, q.Host, q.Kind, q.Key, q.Run, q.Project) != "" }

// NeedsEvents reports whether the queue alone cannot tell which of its jobs are selected.
func (q Query) NeedsEvents() bool {
	return len(q.States) > 0 || q.By != "" || len(q.Labels) > 0 || !q.Since.IsZero() || !q.Until.IsZero()
}

// IsAll reports whether it selects every job.
func (q Query) IsAll() bool { return !q.HasNames() && !q.NeedsEvents() }

// Matches checks what the filter does not: the job's time, state and origin.
func (q Query) Matches(job *Job) bool {
	if job.Time.Before(q.Since) || !q.Until.IsZero() && job.Time.After(q.Until) {
		return false
	}
	if q.By != "" && q.By != job.Who() && q.By != job.Run.Actor && q.By != WithActor(job.Who(), job.Run) {
		return false
	}
	for name, want := range q.Labels {
		if value, has := job.Run.Labels[name]; !has || value != want {
			return false
		}
	}
	return len(q.States) == 0 || slices.Contains(q.States, job.State())
}

// Shows reports whether a list has the job. Bookkeeping is there while it may hold up a run, or if the query names it or its kind.
func (q Query) Shows(job *Job) bool {
	return job.Counts() || !job.State().Ended() || q.Job != "" || q.Kind != ""
}

// Jobs calls each with the selected jobs: in the order they ended, then those that run, then those that are queued.
func (q Query) Jobs(ctx context.Context, log history.Reader, each func(*Job) error) error {
	filter, fold := q.Filter, NewJobs()
	filter.Until = time.Time{} // A job that ends after it must not pass for running.
	filter.Types = []schemas.EventType{schemas.Claimed, schemas.Waiting, schemas.Finished}
	// The queue comes first, since a job leaves it only once it has an outcome.
	err := log.Queued(ctx, filter, func(job *schemas.Job) error {
		fold.Add(history.Entry{Job: job})
		if job.Submitted.Before(filter.Since) {
			filter.Since = job.Submitted // Without its claim, a job would seem to have begun at its last wait.
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = log.Read(ctx, filter, func(event *schemas.Event) error {
		if job, _ := fold.Add(history.Entry{Event: event}); event.Outcome != nil && q.Matches(&job.Job) {
			return each(&job.Job)
		}
		return nil
	})
	for _, job := range fold.unfinished() {
		if err == nil && q.Matches(&job.Job) {
			err = each(&job.Job)
		}
	}
	return err
}

// Latest returns the newest selected job that suits, or nil. It reads the recent past first, as a history may be long.
func (q Query) Latest(ctx context.Context, log history.Reader, suits func(*Job) bool) (newest *Job, err error) {
	now := time.Now()
	for _, since := range []time.Time{now.Add(-time.Hour), now.AddDate(0, 0, -7), {}} {
		recent := q
		recent.Since = Later(q.Since, since)
		err = recent.Jobs(ctx, log, func(job *Job) error {
			if suits(job) && (newest == nil || !job.Time.Before(newest.Time)) {
				newest = job
			}
			return nil
		})
		if newest != nil || err != nil {
			break
		}
	}
	return newest, err
}
