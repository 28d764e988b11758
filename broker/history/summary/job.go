// Package summary folds the history into one record for each job, and counts those by run.
// Listings, tfsystem watch and the web page all count with it.
package summary

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"terraform.local/tfsystem/schemas"
)

// The statuses of a job that has no outcome yet. A read stays queued until it records an event.
const (
	statusQueued  schemas.Status = "queued"
	statusRunning schemas.Status = "running"
)

// State is a job's status as people see it. Of several jobs, the greatest state is the one to show.
type State uint8

// The states. Differs is that of a read that found drift.
const (
	Unchanged State = iota
	Differs
	Changed
	Queued
	Running
	Failed
)

// StateNames are in the order of the states.
var StateNames = [...]string{"unchanged", "differs", "changed", "queued", "running", "failed"}

func (s State) String() string { return StateNames[s] }

// MarshalText implements encoding.TextMarshaler.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Ended reports whether a job in this state has an outcome.
func (s State) Ended() bool { return s != Queued && s != Running }

// Job is what the history says of one job.
type Job struct {
	ID string `json:"id"`
	// Time is when the job ended, or else began to run, or else was submitted.
	Time   time.Time      `json:"time,omitzero"`
	Run    schemas.Run    `json:"run,omitzero"`
	Host   string         `json:"host"`
	Action schemas.Action `json:"action"`
	Kind   string         `json:"kind"`
	Key    string         `json:"key,omitempty"`
	Worker string         `json:"worker,omitempty"`
	// Submitter and Purpose are as in an event. Address is the resource's, if a reader has found it in a state.
	Submitter schemas.Submitter `json:"submitter,omitzero"`
	schemas.Purpose
	Address string `json:"address,omitempty"`

	Status   schemas.Status   `json:"status"`
	WaitsFor schemas.Step     `json:"waits_for,omitempty"`
	Duration schemas.Duration `json:"duration,omitzero"`
	Drift    []schemas.Drift  `json:"drift,omitempty"`
	Failure  *schemas.Failure `json:"failure,omitempty"`
	// Verb is as in an outcome.
	Verb schemas.Verb `json:"verb,omitempty"`
	// Erased is when its commands, output and content were.
	Erased time.Time `json:"erased,omitzero"`
}

// OfEvent describes a job as one of its events leaves it.
func OfEvent(event *schemas.Event) Job {
	j := Job{
		ID: event.Job, Time: event.Time, Run: event.Run, Host: event.Host,
		Action: event.Action, Kind: event.Kind, Key: event.Label(), Worker: event.Worker, Status: statusRunning,
		Submitter: event.Submitter, Purpose: event.Purpose,
	}
	if event.Erased != nil {
		j.Erased = event.Erased.Time
	}
	if event.Wait != nil {
		j.WaitsFor = event.Wait.For
	}
	if outcome := event.Outcome; outcome != nil {
		j.Status, j.Duration, j.Drift, j.Failure = outcome.Status, outcome.Duration, outcome.Drift, outcome.Failure
		j.Verb = outcome.Verb
	}
	return j
}

// State tells a read that found drift from other unchanged jobs.
func (j *Job) State() State {
	switch {
	case j.Status == statusQueued:
		return Queued
	case j.Status == statusRunning:
		return Running
	case j.Status == schemas.Failed:
		return Failed
	case j.Status == schemas.Changed:
		return Changed
	case j.Action == schemas.Observe && len(j.Drift) > 0:
		return Differs
	}
	return Unchanged
}

// Began is Time, less the duration of a job that has ended.
func (j *Job) Began() time.Time { return j.Time.Add(-time.Duration(j.Duration)) }

// Thing is what the job is about.
func (j *Job) Thing() Thing {
	return Thing{Kind: j.Kind, Key: j.Key, ResourceID: j.ResourceID, Step: j.Step, Description: j.Description, Address: j.Address}
}

// ServedHost is the host for whose sake the job ran. A rollout's hook may run on another.
func (j *Job) ServedHost() string { return cmp.Or(j.OnBehalfOf, j.Host) }

// Attempt is the same for all tries of one job in a run.
type Attempt struct {
	run, host, resourceID, kind, key string
	step                             schemas.RolloutStep
	action                           schemas.Action
}

// Attempt tells which other jobs are tries of this one.
func (j *Job) Attempt() Attempt {
	return Attempt{j.Run.ID, j.ServedHost(), j.ResourceID, j.Kind, j.Key, j.Step, j.Action}
}

// recordKindOf010 is what the histories of release 0.1.0 have in place of record jobs.
const recordKindOf010 = "note"

// IsBookkeeping reports whether the job served only the product itself.
func (j *Job) IsBookkeeping() bool {
	if j.Kind == (schemas.Record{}).Kind() {
		return j.Key != string(schemas.Forget) || j.ResourceID != "" // That is an operator's own doing.
	}
	return j.Bookkeeping || j.Kind == schemas.NoteKind || j.Kind == recordKindOf010
}

// Counts reports whether lists and counts have the job. They have bookkeeping only if it failed, since that fails its host.
// A worker that is older than notes fails those, which harms no host.
func (j *Job) Counts() bool {
	return !j.IsBookkeeping() || j.Status == schemas.Failed && j.Kind != schemas.NoteKind
}

// Who names whose key submitted the job, or else who the client says that it is.
func (j *Job) Who() string { return Who(j.Submitter, j.Run) }

// Title is the action and the thing, such as "converge file /etc/motd".
func (j *Job) Title() string { return fmt.Sprint(j.Action, " ", j.Thing()) }

// Removed reports whether the job's change was to take its thing away.
func (j *Job) Removed() bool {
	return j.Status == schemas.Changed && (j.Verb == schemas.Removes || slices.Equal(j.Drift, []schemas.Drift{schemas.DriftPresent}))
}

// Result is the state and its reason, such as "changed (mode)".
func (j *Job) Result() string {
	if !j.Erased.IsZero() && j.Failure == nil { // A failure's message says so.
		return j.ending() + ", erased"
	}
	return j.ending()
}

func (j *Job) ending() string {
	state := j.State()
	switch {
	case j.Failure != nil:
		return fmt.Sprintf("%s (%s): %s", state, j.Failure.Code, j.Failure.Message)
	case j.WaitsFor != "":
		return fmt.Sprintf("%s (waits for the %s)", state, j.WaitsFor)
	case j.Removed():
		return "removed"
	case j.Verb == schemas.Reverts:
		return "undone"
	case len(j.Drift) == 0:
		return state.String()
	case state == Changed && slices.Equal(j.Drift, []schemas.Drift{schemas.DriftReboot}):
		return "rebooted"
	}
	return fmt.Sprintf("%s (%s)", state, schemas.JoinDrift(j.Drift, ", "))
}
