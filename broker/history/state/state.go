// Package state folds claims and outcomes into what hosts held. It needs no key and knows no kind:
// all that it goes by is the effects that claims record.
package state

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Types are the events that a Fold uses.
var Types = []schemas.EventType{schemas.Claimed, schemas.Finished}

// Fold gathers events, in any order. The zero value is ready to use.
type Fold struct {
	hosts map[string]map[string]*Job
}

// Job is a converge or an adoption, as the log has it.
type Job struct {
	ID, Kind, Key string
	Run           schemas.Run
	Purpose       schemas.Purpose
	// Claimed orders jobs, since a claim is made with the job's locks held. Ended is zero without an outcome.
	Claimed, Ended time.Time
	Claim          *schemas.Claim
	Machine        schemas.Machine
	Failure        *schemas.Failure
	// Erased says that the claim has no spec. It names all that had as write-only.
	Erased bool
	// after is the state that the job left.
	after             json.RawMessage
	adopts, unchanged bool
}

// Add takes in an event. It has the form that history.Log.Read wants, and never fails.
func (f *Fold) Add(event *schemas.Event) error {
	claim, outcome := event.Claim, event.Outcome
	if event.Action == schemas.Observe || outcome == nil && (claim == nil || len(claim.Effects) == 0 && !leavesRecord(event.Kind, event.Key)) {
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
		job = &Job{ID: event.Job, Kind: event.Kind, Key: event.Key, Run: event.Run, Purpose: event.Purpose, adopts: event.Action == schemas.Adopt}
		f.hosts[event.Host][event.Job] = job
	}
	if outcome == nil {
		job.Claimed, job.Claim, job.Erased = event.Time, claim, event.Erased != nil
		return nil
	}
	job.Ended, job.Machine, job.Failure, job.after = event.Time, outcome.Machine, outcome.Failure, outcome.After
	job.unchanged = outcome.Status == schemas.Unchanged
	if job.after == nil {
		job.after = outcome.Before
	}
	return nil
}

// Hosts lists, sorted, the hosts that a converge was sent to.
func (f *Fold) Hosts() []string { return lists.Keys(f.hosts) }

// jobs returns those of a host that have effects, in order.
func (f *Fold) jobs(host string) (jobs []*Job) {
	for _, job := range f.hosts[host] {
		if job.Claim != nil && len(job.Claim.Effects) > 0 {
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, (*Job).compare)
	return jobs
}

func (j *Job) compare(other *Job) int {
	return cmp.Or(j.Claimed.Compare(other.Claimed), cmp.Compare(j.ID, other.ID))
}

// succeededBy reports whether the job had succeeded at a moment, of which the zero time is the end of the log.
func (j *Job) succeededBy(at time.Time) bool {
	return !j.Ended.IsZero() && within(j.Ended, at) && j.Failure == nil
}

// Left returns the state that the job left, as the log shows it.
func (j *Job) Left() schemas.Fields { return fieldsOf(j.after) }

// later is the later of two jobs, of which either may be nil.
func later(a, b *Job) *Job {
	if a == nil || b != nil && a.compare(b) < 0 {
		return b
	}
	return a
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

// At returns what a host held at a moment, or with the zero time, at the end of the log. It covers all projects.
func (f *Fold) At(host string, at time.Time) (held Host) {
	for _, tree := range f.trees(host, at) {
		held.Things = append(held.Things, tree.things()...)
		held.Latest = later(held.Latest, tree.latestOf(Everyone))
	}
	held.sort()
	return held
}

// Of is At for the things that chosen runs have had a part in, on the machine that they last meant by the name. The rest are others.
func (f *Fold) Of(host string, at time.Time, chosen Choice) (held Host, others []*Thing) {
	trees := f.trees(host, at)
	for _, tree := range trees {
		held.Latest = later(held.Latest, tree.latestOf(chosen))
	}
	for _, tree := range trees {
		meant := tree.latestOf(chosen) == held.Latest
		for _, thing := range tree.things() {
			if meant && thing.IsOf(chosen) {
				held.Things = append(held.Things, thing)
			} else {
				others = append(others, thing)
			}
		}
	}
	held.sort()
	return held, others
}

func (h Host) sort() {
	slices.SortFunc(h.Things, func(a, b *Thing) int { return a.position.compare(b.position) })
}

// trees has one for each machine that goes by a name.
func (f *Fold) trees(host string, at time.Time) (trees []*tree) {
	all, releases := f.jobs(host), f.releases(host, at)
	current := currentJobs(all, releases, at)
	for _, jobs := range byMachine(all) {
		t := newTree(jobs, at)
		releases.dropRenamed(t, current)
		trees = append(trees, t)
	}
	return trees
}

// Needed returns the ids of the jobs that the state of any host depends on, at a moment and ever after.
// The events of all other jobs can go. The zero time stands for the end of the log.
func (f *Fold) Needed(from time.Time) map[string]bool {
	needed := map[string]bool{}
	for host := range f.hosts {
		all, releases := f.jobs(host), f.releases(host, from)
		current := currentJobs(all, releases, from)
		for _, jobs := range byMachine(all) {
			cut := slices.IndexFunc(jobs, func(job *Job) bool { return !within(job.Claimed, from) || !within(job.Ended, from) })
			if cut < 0 {
				cut = len(jobs)
			}
			newTree(jobs[:cut], from).markNeeded(needed, current, jobs[cut:])
		}
		releases.markNeeded(needed, all)
	}
	return needed
}
