package summary

import (
	"cmp"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/recheck"
)

// Counts has a number of jobs for each State.
type Counts [len(StateNames)]int

// Progress is how many jobs have ended, of those that are known.
type Progress struct {
	Ended int `json:"ended"`
	Total int `json:"total"`
}

// Period lasts from the start of the first of some jobs to the latest event of any.
type Period struct {
	Started time.Time `json:"started"`
	Latest  time.Time `json:"latest"`
}

// Cover widens the period.
func (p *Period) Cover(from, to time.Time) {
	p.Started = Earlier(p.Started, from)
	p.Latest = Later(p.Latest, Later(from, to))
}

// Length is the time between its ends.
func (p Period) Length() time.Duration { return p.Latest.Sub(p.Started) }

// Run counts the jobs of one invocation of Terraform. Jobs that name no run share one without an id.
type Run struct {
	schemas.Run
	// Submitter is that of its jobs.
	Submitter schemas.Submitter `json:"submitter,omitzero"`
	Period
	Reads   Progress `json:"reads"`
	Changes Progress `json:"changes"`
	Jobs    Counts   `json:"jobs"`
}

// Add counts a job, which must come only once. Bookkeeping only adds to the period.
func (r *Run) Add(job *Job) {
	r.Run = job.Run
	r.Submitter = cmp.Or(job.Submitter, r.Submitter)
	r.Cover(job.Began(), job.Time)
	if !job.Counts() {
		return
	}
	r.Jobs[job.State()]++
	progress := r.ProgressOf(job.Action)
	progress.Total++
	if job.State().Ended() {
		progress.Ended++
	}
}

// ProgressOf is Reads or Changes.
func (r *Run) ProgressOf(action schemas.Action) *Progress {
	if action == schemas.Converge {
		return &r.Changes
	}
	return &r.Reads
}

// Who names whose key submitted the run's jobs, or else who the client says that it is.
func (r *Run) Who() string { return Who(r.Submitter, r.Run) }

// Who is the verified name. A name with an @ is only what a client has said of itself: user@machine.
func Who(submitter schemas.Submitter, run schemas.Run) string {
	if submitter.Name != "" || run.User == "" && run.Machine == "" {
		return submitter.Name
	}
	return strings.Join([]string{run.User, run.Machine}, "@")
}

// WithActor adds to a name whom the run says that it acts for.
func WithActor(who string, run schemas.Run) string {
	if run.Actor == "" {
		return who
	}
	return who + " for " + run.Actor
}

// IsDriftCheck reports whether a run is a round of tfsystem drift. Those may come every minute, so none passes for the latest run.
func IsDriftCheck(run schemas.Run) bool { return run.Operation == recheck.Operation }

// ShortCommit abbreviates a run's Commit, as git does.
func ShortCommit(run schemas.Run) string {
	id, dirty := strings.CutSuffix(run.Commit, "-dirty")
	if id = id[:min(len(id), 8)]; dirty {
		return id + "-dirty"
	}
	return id
}

// LabelsText has a run's labels as they are typed.
func LabelsText(run schemas.Run) string {
	return strings.Join(lists.Map(lists.Keys(run.Labels), func(name string) string { return name + "=" + run.Labels[name] }), ",")
}

// Earlier returns the earlier of two times, unless that is zero.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
