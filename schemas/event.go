package schemas

import (
	"cmp"
	"encoding/json"
	"time"
)

// EventType is a step in the life of a job.
type EventType string

const (
	// Claimed is recorded before a job changes anything. Only one worker can record it.
	Claimed EventType = "claim"
	// Printed carries a piece of a command's output.
	Printed EventType = "output"
	// Waiting says what a job has been waiting for, when that takes long.
	Waiting EventType = "wait"
	// Finished is the one outcome that every job ends in.
	Finished EventType = "outcome"
)

// Event is one entry of SYSTEM_EVENTS. The field named by Type is set.
type Event struct {
	Version int       `json:"version"`
	Type    EventType `json:"type"`
	Time    time.Time `json:"time"`
	Job     string    `json:"job"`
	Run     Run       `json:"run,omitzero"`
	Host    string    `json:"host"`
	Kind    string    `json:"kind,omitempty"`
	Action  Action    `json:"action,omitempty"`
	Key     string    `json:"key,omitempty"`
	Worker  string    `json:"worker,omitempty"`
	// Submitter is unset where no key tells people apart, as on an embedded queue, and where none was verified.
	Submitter Submitter `json:"submitter,omitzero"`
	Purpose
	// Rollout is the job's own.
	Rollout *RolloutNote `json:"rollout,omitempty"`
	// SealedTitle names a command's program, for the command key.
	SealedTitle *Sealed `json:"sealed_title,omitempty"`
	// Title is never stored. It takes the place of SealedTitle for a reader who has that key.
	Title string `json:"title,omitempty"`
	// Erased is set on a claim or an outcome that has only the facts of its job left.
	Erased *Erasure `json:"erased,omitempty"`

	Claim   *Claim   `json:"claim,omitempty"`
	Wait    *Wait    `json:"wait,omitempty"`
	Output  *Output  `json:"output,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Label is the best name that the reader has for the job's thing.
func (e *Event) Label() string { return cmp.Or(e.Title, e.Key) }

// HoldsSealedCommands reports whether the event has commands or output that its reader could not open.
func (e *Event) HoldsSealedCommands() bool {
	return e.Claim != nil && e.Claim.SealedCommands != nil || e.Output != nil && e.Output.SealedText != nil
}

// Erasure says that a job's commands, output and content were removed from the history.
type Erasure struct {
	Time time.Time `json:"time"`
	// SharedWith names a few of the jobs that held some of the same then, and were not erased.
	SharedWith []string `json:"shared_with,omitempty"`
}

// Claim records what a worker is about to do.
type Claim struct {
	// Nonce lets a worker that lost the acknowledgement recognise its own claim.
	Nonce string `json:"nonce"`
	// These are the job's own, for replay.
	Address   string `json:"address,omitempty"`
	Pool      string `json:"pool,omitempty"`
	Sudo      bool   `json:"sudo,omitempty"`
	Sensitive *bool  `json:"sensitive,omitempty"`
	// Spec has keyed digests in place of its secret fields.
	Spec json.RawMessage `json:"spec,omitempty"`
	// SealedCommands has the fields of Spec that are commands, for the command key. A reader who has that gets them in Spec.
	SealedCommands *Sealed `json:"sealed_commands,omitempty"`
	// SealedSpec is the spec without its write-only fields and sensitive commands, kept for replay.
	SealedSpec *Sealed `json:"sealed_spec,omitempty"`
	// WriteOnly names those fields, or all that the spec had if it was erased.
	WriteOnly []string `json:"write_only,omitempty"`
	// Resource made the job, unless that was an undo.
	Resource *ResourceName `json:"resource,omitempty"`
	// Effects is what holds if the job succeeds.
	Effects []Effect `json:"effects,omitempty"`

	// The rest is for a worker that takes the job over.
	Machine Machine `json:"machine,omitzero"`
	// Journal names where on the host a command records its outcome.
	Journal string `json:"journal,omitempty"`
	// Finding is set if the job found something to change.
	Finding *Finding `json:"finding,omitempty"`
}

// Finding is what a job found before it changed anything. The fields are as in Outcome.
type Finding struct {
	Drift  []Drift         `json:"drift,omitempty"`
	Before json.RawMessage `json:"before,omitempty"`
	Reply  *Sealed         `json:"reply,omitempty"`
}

// Step is something that a job waits for.
type Step string

// The steps.
const (
	Connecting Step = "connection" // the host has not let the worker in yet
	Locking    Step = "lock"       // another job is changing the same thing
	Working    Step = "host"       // the host is at work
)

// Wait names a step that a job has been at for two seconds or more. The job's next event ends it.
type Wait struct {
	For Step `json:"for"`
}

// Stream is one of a command's two outputs.
type Stream string

// The streams of a command.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Output is a piece of what a command printed.
type Output struct {
	Stream Stream `json:"stream"`
	// Offset counts the bytes of the stream before this piece. After a crash, some may be recorded twice.
	Offset int64  `json:"offset,omitempty"`
	Text   string `json:"text"`
	// SealedText takes the place of Text, except for a reader who has the command key.
	SealedText *Sealed `json:"sealed_text,omitempty"`
}

// Status is how a job ended.
type Status string

// The statuses. A read that succeeds is Unchanged.
const (
	Unchanged Status = "unchanged"
	Changed   Status = "changed"
	Failed    Status = "failed"
)

// Outcome is the end of a job.
type Outcome struct {
	Status   Status   `json:"status"`
	Duration Duration `json:"duration,omitzero"`
	Machine  Machine  `json:"machine,omitzero"`
	// Drift names what differed from the spec when the job first looked.
	Drift []Drift `json:"drift,omitempty"`
	// Before and After are states without their secret fields. After has keyed
	// digests in their place, unless the spec held a write-only value.
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	// Failure lacks its Detail, which is in the Reply.
	Failure *Failure `json:"failure,omitempty"`
	// SealedReason is that Detail for the pool's key, where validate has refused a whole file.
	SealedReason *Sealed `json:"sealed_reason,omitempty"`
	// Reason is never stored. It takes the place of SealedReason for a reader who has that key.
	Reason string `json:"reason,omitempty"`
	// Withheld says why the history does not keep a Detail.
	Withheld Withheld `json:"withheld,omitempty"`
	// Verb is set for a change that only Removes, or only Reverts.
	Verb Verb `json:"verb,omitempty"`
	// Reply can be opened only by the process that submitted the job.
	Reply *Sealed `json:"reply,omitempty"`
	// FirstReply is set if the job was taken over. Its Before is from before the first worker's change.
	FirstReply *Sealed `json:"first_reply,omitempty"`
}

// Withheld is why only the submitter was told what a program printed.
type Withheld string

// The reasons. What the program printed may quote these.
const (
	WithheldSensitive Withheld = "sensitive"  // a job of which nothing is kept
	WithheldWriteOnly Withheld = "write_only" // the job's write-only value
	WithheldHostText  Withheld = "host_text"  // other text on the host, which may be another job's write-only value
)

// Reply is the part of an outcome that may hold secrets.
type Reply struct {
	// Before is the state that the job found. After is set only if it went on to change something.
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	Detail string          `json:"detail,omitempty"`
	// Standing is set for a job with a Resource that reached the host's record.
	Standing *Standing `json:"standing,omitempty"`
}
