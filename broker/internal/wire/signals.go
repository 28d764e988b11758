package wire

import (
	"cmp"
	"time"

	"terraform.local/tfsystem/schemas"
)

// Signals go from process to process and are not stored. Whoever needs an answer asks again until it comes.

// BatchSignal is the message on CancelSubject, WantedSubject and under SessionsPrefix.
type BatchSignal struct {
	Batch string `json:"batch,omitempty"`
	// Jobs, in a cancellation, takes the place of Batch.
	Jobs *Selection `json:"jobs,omitempty"`
}

// PingAnswer says that a pool has a worker.
type PingAnswer struct {
	// Keys are the public keys that all its workers can open, newest first.
	Keys []string `json:"keys"`
	// JobVersion is the newest that all its workers run. It is 0 if one is of release 0.1.0.
	JobVersion int `json:"job_version,omitempty"`
}

// Heartbeat is the message under WorkersPrefix.
type Heartbeat struct {
	schemas.Worker
	// JobVersion is the newest that the worker runs. Release 0.1.0 sends none.
	JobVersion int `json:"job_version,omitempty"`
}

// A Selection picks jobs. What is left empty picks all.
type Selection struct {
	Host    string `json:"host,omitempty"`
	Run     string `json:"run,omitempty"`
	Job     string `json:"job,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Project string `json:"project,omitempty"`
}

func (s Selection) Has(job *schemas.Job) bool {
	return cmp.Or(s.Host, job.Target.Host) == job.Target.Host && cmp.Or(s.Run, job.Run.ID) == job.Run.ID &&
		cmp.Or(s.Job, job.ID) == job.ID && cmp.Or(s.Kind, job.Kind) == job.Kind && cmp.Or(s.Project, job.Run.Project) == job.Run.Project
}

const (
	// CancelInterval is how often a cancellation is repeated until the jobs have ended, since it is not stored.
	CancelInterval = 250 * time.Millisecond
	// CancelTimeout is how long a canceled batch waits for its next outcome.
	CancelTimeout = 10 * time.Second
)

// HeartbeatInterval is how often a worker sends a heartbeat, reads who owns what, and takes or gives partitions.
const HeartbeatInterval = 500 * time.Millisecond

// ForgetAfter is how soon a worker that has stopped no longer lowers the JobVersion of a PingAnswer.
const ForgetAfter = 4 * HeartbeatInterval
