package archive

import (
	"context"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

// Prune deletes the jobs that ended before a time, except those that the hosts' state depends on.
func Prune(ctx context.Context, from queue.Queue, log *history.Log, before time.Time, dryRun bool, out *output.Console) error {
	p := &pruning{before: before, jobs: map[string]*prunable{}, failed: map[summary.Attempt]bool{}}
	if err := log.Read(ctx, history.Filter{}, p.add); err != nil {
		return err
	}
	verb := "Would delete"
	jobs, events, kept := p.choose()
	if !dryRun {
		err := from.CheckPrunable(ctx, log)
		if err == nil {
			events, err = log.Prune(ctx, p.deletes)
		}
		if err != nil {
			return err
		}
		verb = "Deleted"
	}
	out.Line("%s %s (%s) from before %s, keeping %s that the hosts' state depends on.",
		verb, output.Count(jobs, "job"), output.Count(events, "event"), output.Time(before), output.Count(kept, "older job"))
	return nil
}

// pruning reads the whole log, and then says which events can go.
type pruning struct {
	before time.Time
	fold   state.Fold
	jobs   map[string]*prunable
	// failed has the changes of which a try has failed.
	failed map[summary.Attempt]bool
}

// prunable is what a pruning knows of a job.
type prunable struct {
	run                 string
	events              int
	ended, recent, goes bool
	// erased keeps the outcome for good, since it keeps an import from bringing the job back.
	erased bool
	// tellsOfFailure marks a change that failed, and each later try of it. Its outcome stays for as long as
	// another job of its run does, or what is left of a run that failed would pass for a success.
	tellsOfFailure bool
}

func (j *prunable) keepsOutcome() bool { return j.erased || j.tellsOfFailure }

func (p *pruning) add(event *schemas.Event) error {
	job := p.jobs[event.Job]
	if job == nil {
		job = &prunable{run: event.Run.ID}
		p.jobs[event.Job] = job
	}
	job.events++
	job.recent = job.recent || !event.Time.Before(p.before)
	if event.Outcome == nil {
		return p.fold.Add(event)
	}
	job.ended, job.erased = true, event.Erased != nil
	if ended := summary.OfEvent(event); event.Action == schemas.Converge && job.run != "" && ended.Counts() {
		if ended.State() == summary.Failed {
			p.failed[ended.Attempt()] = true
		}
		job.tellsOfFailure = p.failed[ended.Attempt()]
	}
	return p.fold.Add(event)
}

// choose counts the jobs and events that go, and the jobs that are as old and must stay.
func (p *pruning) choose() (jobs, events, kept int) {
	needed, runStays := p.fold.Needed(p.before), map[string]bool{}
	for id, job := range p.jobs {
		isOld := job.ended && !job.recent
		if isOld && needed[id] {
			kept++
		}
		job.goes = isOld && !needed[id]
		runStays[job.run] = runStays[job.run] || !job.goes || job.erased
	}
	for _, job := range p.jobs {
		job.tellsOfFailure = job.tellsOfFailure && runStays[job.run]
		if job.keepsOutcome() {
			job.events--
		}
		if job.goes && job.events > 0 {
			jobs++
			events += job.events
		}
	}
	return jobs, events, kept
}

func (p *pruning) deletes(event *schemas.Event) bool {
	job := p.jobs[event.Job]
	return job != nil && job.goes && (event.Outcome == nil || !job.keepsOutcome())
}
