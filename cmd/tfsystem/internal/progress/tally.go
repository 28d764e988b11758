// Package progress shows how far each run has come: by host, by thing and over time. It counts
// with package summary. Its folds are pure, and a Monitor keeps them current.
package progress

import (
	"cmp"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

const (
	// idleAfter is how long a run without unfinished jobs is silent before no more of them are expected.
	idleAfter = 3 * time.Second
	// lostAfter is how old a job's last event must be before it matters that no queue holds the job.
	lostAfter = time.Minute
)

// Summary is a run without its hosts. Its totals include the jobs that a batch has announced.
type Summary struct {
	summary.Run
	// Heard is when its latest entry arrived.
	Heard time.Time `json:"-"`
	// Active says that it has unfinished jobs, or had a moment ago. Nothing tells when Terraform has ended.
	Active bool `json:"active"`
}

// A batch is the jobs that a provider submits together. Each says how many there will be.
type batch struct {
	action     schemas.Action
	size, seen int
}

// tally follows the jobs of one run.
type tally struct {
	// ended counts only the jobs that have an outcome.
	ended   Summary
	jobs    *summary.Jobs
	batches map[string]*batch
}

func newTally() tally { return tally{jobs: summary.NewJobs(), batches: map[string]*batch{}} }

func runOf(entry history.Entry) schemas.Run {
	if entry.Job != nil {
		return entry.Job.Run
	}
	return entry.Event.Run
}

// add returns the job that an entry is about, or nil if that had ended before.
func (t *tally) add(entry history.Entry, heard time.Time) *summary.Tracked {
	job, isNew := t.jobs.Add(entry)
	if job == nil {
		return nil
	}
	name, _ := job.Batch()
	if t.batches[name] == nil {
		t.batches[name] = &batch{action: job.Action}
	}
	if entry.Job != nil && entry.Job.Batch == name {
		t.batches[name].size = entry.Job.BatchSize
	}
	if isNew {
		t.batches[name].seen++
	}
	job.Since = cmp.Or(job.Since, heard)
	t.ended.Heard = summary.Later(t.ended.Heard, heard)
	t.ended.Run.Run = job.Run
	t.ended.Cover(job.Since, job.Last)
	if job.State().Ended() {
		t.ended.Add(&job.Job)
	}
	return job
}

// isLost picks the jobs that will never end, such as those of an export that was made during an apply.
func isLost(now time.Time) func(*summary.Tracked) bool {
	return func(job *summary.Tracked) bool { return !job.InQueue && now.Sub(job.Last) > lostAfter }
}

// summarize leaves out the rest of an idle run's batches: they were canceled, or their provider has gone.
func (t *tally) summarize(now time.Time) Summary {
	run := t.ended
	for job := range t.jobs.Open() {
		run.Add(&job.Job)
	}
	run.Active = t.jobs.Len() > 0 || now.Sub(run.Heard) < idleAfter
	if run.Active {
		for _, b := range t.batches {
			run.ProgressOf(b.action).Total += max(0, b.size-b.seen)
		}
	}
	return run
}
