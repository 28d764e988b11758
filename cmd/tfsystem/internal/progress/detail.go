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

// Job is what the log says of one job, without what is sealed.
type Job struct {
	ID string `json:"id"`
	Thing
	Action  schemas.Action `json:"action"`
	State   summary.State  `json:"state"`
	Why     string         `json:"why,omitempty"`
	Worker  string         `json:"worker,omitempty"`
	Started time.Time      `json:"started"`
	Took    time.Duration  `json:"took,omitempty"`

	Drift   []schemas.Drift  `json:"drift,omitempty"`
	Failure *schemas.Failure `json:"failure,omitempty"`
	// These are JSON in a string, as a browser would round large numbers.
	Spec   string `json:"spec,omitempty"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`

	Output []schemas.Output `json:"output,omitempty"`
	// Dropped counts the bytes of output before those.
	Dropped int `json:"dropped,omitempty"`
	// Sealed says that there are commands or output which the log has no key to.
	Sealed bool `json:"sealed,omitempty"`

	held       int
	transcript summary.Transcript
}

// Detail folds the events of a host in a run into its latest jobs.
type Detail struct {
	Run  string `json:"-"`
	Host string `json:"host"`
	// Only, if set, leaves out the jobs for other things.
	Only *Thing `json:"-"`

	Jobs []*Job `json:"jobs"`
	// Cut says that there were earlier jobs.
	Cut bool `json:"cut"`
}

// Add takes the next of the host's events.
func (d *Detail) Add(event *schemas.Event) {
	thing := Thing{event.Kind, event.Label()}
	if event.Run.ID != d.Run || d.Only != nil && *d.Only != thing {
		return
	}
	job := d.job(&Job{ID: event.Job, Thing: thing, Action: event.Action, Started: event.Time})
	job.Worker = event.Worker
	job.Sealed = job.Sealed || event.HoldsSealedCommands()
	switch outcome := event.Outcome; {
	case event.Claim != nil:
		job.Spec = indent(event.Claim.Spec)
	case event.Output != nil:
		job.print(*event.Output)
	case outcome != nil:
		ended := summary.OfEvent(event)
		job.State, job.Took, job.Drift, job.Failure = ended.State(), time.Duration(ended.Duration), ended.Drift, ended.Failure
		job.Started = summary.Earlier(job.Started, ended.Began())
		job.Before, job.After = indent(outcome.Before), indent(outcome.After)
	}
}

func (d *Detail) job(fresh *Job) *Job {
	if at := slices.IndexFunc(d.Jobs, func(job *Job) bool { return job.ID == fresh.ID }); at >= 0 {
		return d.Jobs[at]
	}
	if len(d.Jobs) == maxDetailJobs {
		// Failed and unfinished jobs matter most, so they are dropped last.
		at := max(0, slices.IndexFunc(d.Jobs, func(job *Job) bool { return job.State < summary.Queued }))
		d.Jobs, d.Cut = slices.Delete(d.Jobs, at, at+1), true
	}
	fresh.State, fresh.transcript = summary.Running, summary.Transcript{}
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
		if d.Only != nil && *d.Only != thingOf(open) {
			continue
		}
		if job := d.job(&Job{ID: open.ID, Thing: thingOf(open), Action: open.Action, Started: open.Since}); job.State == summary.Running {
			job.Why = h.why(open, pools)
			if job.Worker == "" {
				job.State = open.State()
			}
		}
	}
}

func (j *Job) print(piece schemas.Output) {
	piece.Text = j.transcript.Add(&piece)
	if piece.Text == "" {
		return
	}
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
