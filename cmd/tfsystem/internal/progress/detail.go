package progress

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

const (
	maxDetailJobs = 100
	// maxOutput is how much of the end of a job's output is kept.
	maxOutput = 128 << 10
)

// Job is one job, as the web page shows it.
type Job struct {
	summary.Detail
	State   summary.State `json:"state"`
	Why     string        `json:"why,omitempty"`
	Started time.Time     `json:"started"`
	Took    time.Duration `json:"took,omitempty"`
	// These are JSON in a string, as a browser would round large numbers.
	Spec   string `json:"spec,omitempty"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`

	Output []schemas.Output `json:"output,omitempty"`
	// Dropped counts the bytes of output before those, and held those that are kept.
	Dropped int `json:"dropped,omitempty"`
	held    int
}

// Detail folds the events of a host in a run into its latest jobs.
type Detail struct {
	Run  string `json:"-"`
	Host string `json:"host"`
	// Only, if set, leaves out the jobs for other things.
	Only *summary.Thing `json:"-"`

	Jobs []*Job `json:"jobs"`
	// Cut says that there were earlier jobs.
	Cut bool `json:"cut"`
}

// Add takes the next of the host's events.
func (d *Detail) Add(event *schemas.Event) {
	of := summary.OfEvent(event)
	if event.Run.ID != d.Run || !d.covers(&of) {
		return
	}
	job := d.job(of, event.Time)
	job.Worker = event.Worker
	switch text := job.Add(event); {
	case text != "":
		job.print(schemas.Output{Stream: event.Output.Stream, Text: text})
	case event.Claim != nil:
		job.Spec = indent(job.Detail.Spec)
	case event.Outcome != nil:
		job.State, job.Took, job.Started = job.Detail.State(), time.Duration(job.Duration), summary.Earlier(job.Started, job.Began())
		job.Before, job.After = indent(job.Detail.Before), indent(job.Detail.After)
	}
}

func (d *Detail) covers(job *summary.Job) bool { return d.Only == nil || *d.Only == job.Thing() }

func (d *Detail) job(of summary.Job, started time.Time) *Job {
	if at := slices.IndexFunc(d.Jobs, func(job *Job) bool { return job.ID == of.ID }); at >= 0 {
		return d.Jobs[at]
	}
	if len(d.Jobs) == maxDetailJobs {
		// Failed and unfinished jobs matter most, so they are dropped last.
		at := max(0, slices.IndexFunc(d.Jobs, func(job *Job) bool { return job.State < summary.Queued }))
		d.Jobs = slices.Delete(d.Jobs, at, at+1)
		d.Cut = true
	}
	fresh := &Job{Detail: summary.Detail{Job: of}, State: summary.Running, Started: started}
	d.Jobs = append(d.Jobs, fresh)
	return fresh
}

// Explain adds what only the run's fold knows: the jobs that have no event yet, and why each unfinished one waits.
func (d *Detail) Explain(run *Run, pools Pools) {
	h := run.byName[d.Host]
	if h == nil {
		return
	}
	for _, open := range h.open {
		if !d.covers(&open.Job) {
			continue
		}
		if job := d.job(open.Job, open.Since); job.State == summary.Running {
			job.Why = h.why(open, pools)
			if job.Worker == "" {
				job.State = open.State()
			}
		}
	}
}

func (j *Job) print(piece schemas.Output) {
	j.Output = append(j.Output, piece)
	j.held += len(piece.Text)
	for j.held > maxOutput && len(j.Output) > 1 {
		size := len(j.Output[0].Text)
		j.Output = slices.Delete(j.Output, 0, 1)
		j.held -= size
		j.Dropped += size
	}
}

func indent(value json.RawMessage) string {
	var text bytes.Buffer
	if json.Indent(&text, value, "", "  ") != nil {
		return string(value)
	}
	return output.ReadableJSON(text.Bytes())
}
