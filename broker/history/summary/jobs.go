// Package summary folds the log into a line for each job and each run, and a job's output into one text.
package summary

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"terraform.local/tfsystem/schemas"
)

// These are the statuses of a job that has no outcome yet.
const (
	// Queued is also that of a read under way, which records nothing before it ends.
	Queued  schemas.Status = "queued"
	Running schemas.Status = "running"
)

// Job is what the log says of one job.
type Job struct {
	ID string `json:"id"`
	// Time is when the job ended, or else began to run, or else was submitted.
	Time     time.Time        `json:"time,omitzero"`
	Run      schemas.Run      `json:"run,omitzero"`
	Host     string           `json:"host"`
	Action   schemas.Action   `json:"action"`
	Kind     string           `json:"kind"`
	Key      string           `json:"key,omitempty"`
	Worker   string           `json:"worker,omitempty"`
	Status   schemas.Status   `json:"status"`
	WaitsFor schemas.Step     `json:"waits_for,omitempty"`
	Duration schemas.Duration `json:"duration,omitzero"`
	Drift    []string         `json:"drift,omitempty"`
	Failure  *schemas.Failure `json:"failure,omitempty"`
}

// Ended reports whether the job has an outcome.
func (j Job) Ended() bool { return j.Status != Queued && j.Status != Running }

// Differs reports whether the job is a read that found drift.
func (j Job) Differs() bool {
	return j.Action == schemas.Observe && j.Failure == nil && len(j.Drift) > 0
}

// identity is more than the id, which is the user's choice in a job that was published by hand.
type identity struct{ id, host, run string }

func (j Job) identity() identity { return identity{j.ID, j.Host, j.Run.ID} }

// OfJob describes a job that has no events.
func OfJob(job *schemas.Job) Job {
	return Job{
		ID: job.ID, Time: job.Submitted, Run: job.Run, Host: job.Target.Host,
		Action: job.Action, Kind: job.Kind, Key: job.Key, Status: Queued,
	}
}

// OfEvent describes a job as one of its events leaves it.
func OfEvent(event *schemas.Event) Job {
	j := Job{
		ID: event.Job, Time: event.Time, Run: event.Run, Host: event.Host,
		Action: event.Action, Kind: event.Kind, Key: event.Label(), Worker: event.Worker, Status: Running,
	}
	if event.Wait != nil {
		j.WaitsFor = event.Wait.For
	}
	if outcome := event.Outcome; outcome != nil {
		j.Status, j.Duration, j.Drift, j.Failure = outcome.Status, outcome.Duration, outcome.Drift, outcome.Failure
	}
	return j
}

// Jobs holds the jobs that have not ended. Give it the queue first, and then the events.
type Jobs struct {
	open map[identity]Job
	// unclaimed are the jobs that failed before their claim, which a worker that wakes from a pause may still record.
	unclaimed map[identity]bool
}

// NewJobs returns a fold that has seen nothing.
func NewJobs() *Jobs { return &Jobs{open: map[identity]Job{}, unclaimed: map[identity]bool{}} }

// Queue notes a job of the queue.
func (f *Jobs) Queue(job *schemas.Job) {
	queued := OfJob(job)
	f.open[queued.identity()] = queued
}

// Add notes an event, and returns the job if that ends it.
func (f *Jobs) Add(event *schemas.Event) (job Job, ended bool) {
	job = OfEvent(event)
	id := job.identity()
	known, isOpen := f.open[id]
	switch {
	case event.Outcome != nil:
		if job.Failure != nil && known.Status != Running {
			f.unclaimed[id] = true
		}
		delete(f.open, id)
		return job, true
	case isOpen && known.Status == Running:
		known.Worker, known.WaitsFor = job.Worker, job.WaitsFor
		f.open[id] = known
	case isOpen || event.Claim != nil && !f.unclaimed[id]:
		f.open[id] = job
	}
	return Job{}, false
}

// Unfinished returns the running jobs and then the queued, each oldest first.
func (f *Jobs) Unfinished() []Job {
	return slices.SortedFunc(maps.Values(f.open), func(a, b Job) int {
		return cmp.Or(cmp.Compare(b.Status, a.Status), a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID))
	})
}
