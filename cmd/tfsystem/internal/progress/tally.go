// Package progress shows how far each run has come, by host, by thing and over time, and what all runs have changed.
// It counts with package summary. Its folds are pure, and a Monitor keeps them current.
package progress

import (
	"cmp"
	"slices"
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
	By Person `json:"by"`
	// Removed counts those of the changed jobs that took their thing away.
	Removed int `json:"removed,omitempty"`
	// Rollouts are those that have not finished.
	Rollouts []Rollout `json:"rollouts,omitempty"`
	// Heard is when its latest entry arrived.
	Heard time.Time `json:"-"`
	// Active says that it has unfinished jobs or a rollout under way, or had a moment ago. Nothing tells when Terraform has ended.
	Active bool `json:"active"`
	// State is Running while it is active, and then Failed if a job has failed or a rollout has not finished.
	State summary.State `json:"state"`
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
	names   *names
	// failedTries counts the failures that no later try has made up for.
	failedTries map[summary.Attempt]int

	rollouts    []*rollout
	rolloutByID map[string]*rollout
	// notesLost says that a worker which is older than notes has dropped some, so that the others would mislead.
	notesLost bool
}

func newTally(names *names) tally {
	return tally{jobs: summary.NewJobs(), batches: map[string]*batch{}, failedTries: map[summary.Attempt]int{}, rolloutByID: map[string]*rollout{}, names: names}
}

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
	switch {
	case job.Kind == schemas.NoteKind:
		t.addNote(&job.Job, noteOf(entry), heard)
	case !job.IsBookkeeping():
		t.addToBatch(job, entry, isNew)
	}
	job.Since = cmp.Or(job.Since, heard)
	t.ended.Heard = summary.Later(t.ended.Heard, heard)
	t.ended.Run.Run = job.Run
	t.ended.Cover(job.Since, job.Last)
	if job.State().Ended() {
		t.ended.Add(&job.Job)
		t.noteTry(&job.Job)
	}
	if job.Removed() && job.Counts() {
		t.ended.Removed++
	}
	return job
}

func (t *tally) addToBatch(job *summary.Tracked, entry history.Entry, isNew bool) {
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
}

// isLost picks the jobs that will never end, such as those of an export that was made during an apply.
func isLost(now time.Time) func(*summary.Tracked) bool {
	return func(job *summary.Tracked) bool { return !job.InQueue && now.Sub(job.Last) > lostAfter }
}

// awaitsMore reports whether the run has an unfinished job, or a rollout under way.
func (t *tally) awaitsMore(now time.Time) bool {
	return t.jobs.Len() > 0 || slices.ContainsFunc(t.rollouts, func(r *rollout) bool { return t.stateOf(r, now) == RolloutRunning })
}

// summarize leaves out the rest of an idle run's batches: they were canceled, or their provider has gone.
func (t *tally) summarize(now time.Time) Summary {
	run := t.ended
	for job := range t.jobs.Open() {
		run.Add(&job.Job)
	}
	run.By, run.Rollouts = personOf(run.Submitter, run.Run.Run), t.unfinishedRollouts(now)
	run.Active = t.awaitsMore(now) || now.Sub(run.Heard) < idleAfter
	if run.Active {
		for _, b := range t.batches {
			run.ProgressOf(b.action).Total += max(0, b.size-b.seen)
		}
	}
	run.State = run.verdict()
	return run
}

func (s *Summary) verdict() summary.State {
	switch {
	case s.Active:
		return summary.Running
	case s.Jobs[summary.Failed] > 0 || len(s.Rollouts) > 0:
		return summary.Failed
	case s.Jobs[summary.Changed] > 0:
		return summary.Changed
	case s.Jobs[summary.Differs] > 0:
		return summary.Differs
	}
	return summary.Unchanged
}
