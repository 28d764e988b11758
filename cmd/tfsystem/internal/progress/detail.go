package progress

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

const (
	maxDetailJobs = 100
	// maxTail is how much is kept of the end of each stream. A flood on one must not push out the other.
	maxTail = 64 << 10
)

// Job is one job, as the web page shows it.
type Job struct {
	summary.Detail
	About Thing         `json:"thing,omitzero"`
	By    Person        `json:"by"`
	State summary.State `json:"state"`
	// Word is the state, or what the change was if there is a better word than "changed".
	Word    string        `json:"word"`
	Removal bool          `json:"removal,omitempty"`
	Why     string        `json:"why,omitempty"`
	Started time.Time     `json:"started"`
	Took    time.Duration `json:"took,omitempty"`
	// These are JSON in a string, as a browser would round large numbers.
	Spec   string `json:"spec,omitempty"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`

	Stdout Tail `json:"stdout,omitzero"`
	Stderr Tail `json:"stderr,omitzero"`
}

// Tail is the end of a stream.
type Tail struct {
	Text string `json:"text"`
	// Dropped counts the bytes before it.
	Dropped int `json:"dropped,omitempty"`
}

// add cuts at the start of a line if there is one, and never within a character.
func (t *Tail) add(text string) {
	t.Text += text
	cut := len(t.Text) - maxTail
	if cut <= 0 {
		return
	}
	if end := strings.IndexByte(t.Text[cut-1:cut+maxTail/2], '\n'); end >= 0 {
		cut += end
	}
	for !utf8.RuneStart(t.Text[cut]) {
		cut++
	}
	t.Text, t.Dropped = t.Text[cut:], t.Dropped+cut
}

// Detail is the latest jobs of a host in a run.
type Detail struct {
	Host string `json:"host"`
	// Column is the ID of the one that the jobs are in, if only one thing's were asked for.
	Column string `json:"column,omitempty"`
	Jobs   []*Job `json:"jobs"`
	// Cut says that there were earlier jobs.
	Cut bool `json:"cut"`

	run string
	// only is the ID of that thing, and ranOn has the hosts whose events are needed.
	only  string
	ranOn []string
}

// newDetail takes a thing's ID, or its column's, or none for all of the host's jobs.
func (r *Run) newDetail(hostName, thing string) *Detail {
	d := &Detail{Host: hostName, run: r.id, only: thing, ranOn: []string{hostName}}
	if h := r.byName[hostName]; h != nil {
		d.ranOn = append(d.ranOn, h.hookHosts...)
	}
	if c := r.columns.byID(thing); c != nil {
		d.Column, d.only = idOf(c.thing), idOf(c.thingOn(hostName))
	}
	return d
}

// add takes the next event of a job. Bookkeeping that ends well is left out.
func (d *Detail) add(event *schemas.Event) {
	of := summary.OfEvent(event)
	if !d.covers(&of) {
		return
	}
	if of.State().Ended() && !of.Counts() {
		d.Jobs = slices.DeleteFunc(d.Jobs, func(job *Job) bool { return job.ID == of.ID })
		return
	}
	job := d.job(of, event.Time)
	job.Worker = event.Worker
	switch text := job.Add(event); {
	case text != "" && event.Output.Stream == schemas.Stderr:
		job.Stderr.add(text)
	case text != "":
		job.Stdout.add(text)
	case event.Claim != nil:
		job.Spec = indent(job.Detail.Spec)
	case event.Outcome != nil:
		job.State, job.Took, job.Started = job.Detail.State(), time.Duration(job.Duration), summary.Earlier(job.Started, job.Began())
		job.Before, job.After = indent(job.Detail.Before), indent(job.Detail.After)
	}
}

func (d *Detail) covers(job *summary.Job) bool {
	return job.Run.ID == d.run && job.ServedHost() == d.Host && job.Kind != schemas.NoteKind && (d.only == "" || d.only == idOf(thingOf(job)))
}

func (d *Detail) job(of summary.Job, started time.Time) *Job {
	if at := slices.IndexFunc(d.Jobs, func(job *Job) bool { return job.ID == of.ID }); at >= 0 {
		return d.Jobs[at]
	}
	if len(d.Jobs) == maxDetailJobs {
		// Failed, unfinished and differing jobs matter most, so they are dropped last.
		at := max(0, slices.IndexFunc(d.Jobs, func(job *Job) bool { return job.State == summary.Unchanged || job.State == summary.Changed }))
		d.Jobs = slices.Delete(d.Jobs, at, at+1)
		d.Cut = true
	}
	fresh := &Job{Detail: summary.Detail{Job: of}, State: summary.Running, Started: started}
	d.Jobs = append(d.Jobs, fresh)
	return fresh
}

// complete adds what only the run's fold knows: the jobs that have no event yet, why each unfinished one waits, and the names.
func (d *Detail) complete(run *Run, pools Pools) {
	if h := run.byName[d.Host]; h != nil {
		d.explain(h, pools)
	}
	slices.SortStableFunc(d.Jobs, func(a, b *Job) int { return a.Started.Compare(b.Started) })
	for _, job := range d.Jobs {
		job.About, job.By, job.Word = run.names.of(thingOf(&job.Job)), personOf(job.Submitter, job.Run), job.State.String()
		job.Removal = job.Removed()
		if job.State == summary.Changed && (job.Removal || job.Verb == schemas.Reverts) {
			job.Word = job.Result()
		}
	}
}

func (d *Detail) explain(h *host, pools Pools) {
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

func indent(value json.RawMessage) string {
	var text bytes.Buffer
	if json.Indent(&text, value, "", "  ") != nil {
		return string(value)
	}
	return output.ReadableJSON(text.Bytes())
}
