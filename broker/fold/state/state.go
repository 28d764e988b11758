// Package state folds claims and outcomes into what hosts held. It needs no key and knows no kind:
// all that it goes by is the effects that claims record.
package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"terraform.local/tfsystem/schemas"
)

// Types are the events that a Fold uses.
var Types = []schemas.EventType{schemas.Claimed, schemas.Finished}

// Fold gathers events, in any order. The zero value is ready to use.
type Fold struct {
	hosts map[string]map[string]*Job
}

// Job is a converge as the log has it.
type Job struct {
	ID, Kind, Key string
	// Claimed orders jobs, since a claim is made with the job's locks held. Ended is zero without an outcome.
	Claimed, Ended time.Time
	Claim          *schemas.Claim
	Machine        schemas.Machine
	Failure        *schemas.Failure
	// left is the state that the job left.
	left json.RawMessage
}

// Add takes in an event. It has the form that broker.Log.Read wants, and never fails.
func (f *Fold) Add(event *schemas.Event) error {
	claim, outcome := event.Claim, event.Outcome
	if event.Action != schemas.Converge || outcome == nil && (claim == nil || len(claim.Effects) == 0) {
		return nil
	}
	if f.hosts == nil {
		f.hosts = map[string]map[string]*Job{}
	}
	if f.hosts[event.Host] == nil {
		f.hosts[event.Host] = map[string]*Job{}
	}
	job := f.hosts[event.Host][event.Job]
	if job == nil {
		job = &Job{ID: event.Job, Kind: event.Kind, Key: event.Key}
		f.hosts[event.Host][event.Job] = job
	}
	if outcome == nil {
		job.Claimed, job.Claim = event.Time, claim
		return nil
	}
	job.Ended, job.Machine, job.Failure, job.left = event.Time, outcome.Machine, outcome.Failure, outcome.After
	if job.left == nil {
		job.left = outcome.Before
	}
	return nil
}

// Hosts lists, sorted, the hosts that a converge was sent to.
func (f *Fold) Hosts() []string { return slices.Sorted(maps.Keys(f.hosts)) }

// jobs returns those of a host that have effects, in order.
func (f *Fold) jobs(host string) (jobs []*Job) {
	for _, job := range f.hosts[host] {
		if job.Claim != nil {
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Or(a.Claimed.Compare(b.Claimed), cmp.Compare(a.ID, b.ID)) })
	return jobs
}

// within reports whether a moment is not after a bound, of which the zero time is none.
func within(moment, bound time.Time) bool { return bound.IsZero() || !moment.After(bound) }

// Host is what one host held.
type Host struct {
	// Things are in the recorded order.
	Things []*Thing
	// Latest is the last job that succeeded, which tells how the host was reached. It may be nil.
	Latest *Job
}

// At returns what a host held at a moment, or with the zero time, at the end of the log.
func (f *Fold) At(host string, at time.Time) Host {
	tree := newTree()
	for _, job := range f.jobs(host) {
		if within(job.Claimed, at) {
			tree.apply(job, at)
		}
	}
	things := tree.things()
	slices.SortFunc(things, func(a, b *Thing) int { return a.place.compare(b.place) })
	return Host{Things: things, Latest: tree.latest}
}

// Needed returns the ids of the jobs that the state of any host rests on, at a moment and ever after.
// The events of all other jobs can go. The zero time stands for the end of the log.
func (f *Fold) Needed(from time.Time) map[string]bool {
	needed := map[string]bool{}
	for host := range f.hosts {
		jobs := f.jobs(host)
		cut := slices.IndexFunc(jobs, func(job *Job) bool { return !within(job.Claimed, from) || !within(job.Ended, from) })
		if cut < 0 {
			cut = len(jobs)
		}
		tree := newTree()
		for _, job := range jobs[:cut] {
			tree.apply(job, from)
		}
		tree.markNeeded(needed, jobs[cut:])
	}
	return needed
}
