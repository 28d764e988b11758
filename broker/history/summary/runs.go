package summary

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"terraform.local/tfsystem/schemas"
)

// Run is what the log says of one invocation of Terraform. Jobs that name no run share one without an id.
type Run struct {
	schemas.Run
	// Started and Latest span the work of its jobs.
	Started time.Time `json:"started,omitzero"`
	Latest  time.Time `json:"latest,omitzero"`
	Hosts   int       `json:"hosts"`
	// Jobs counts them by status. Differing counts the unchanged that are reads and found drift.
	Jobs      map[schemas.Status]int `json:"jobs"`
	Differing int                    `json:"differing,omitempty"`

	hosts map[string]bool
}

// Runs gathers jobs by the id of their run.
type Runs map[string]*Run

// Add counts a job, which must come only once.
func (r Runs) Add(job Job) {
	run := r[job.Run.ID]
	if run == nil {
		run = &Run{Run: job.Run, Jobs: map[schemas.Status]int{}, hosts: map[string]bool{}}
		r[job.Run.ID] = run
	}
	run.hosts[job.Host] = true
	run.Hosts = len(run.hosts)
	run.Jobs[job.Status]++
	if job.Differs() {
		run.Differing++
	}
	if job.Time.IsZero() {
		return
	}
	if began := job.Time.Add(-time.Duration(job.Duration)); run.Started.IsZero() || began.Before(run.Started) {
		run.Started = began
	}
	if job.Time.After(run.Latest) {
		run.Latest = job.Time
	}
}

// Sorted returns the runs in the order they began.
func (r Runs) Sorted() []*Run {
	return slices.SortedFunc(maps.Values(r), func(a, b *Run) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
}
