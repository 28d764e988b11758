// Package schemas is the versioned wire contract: jobs, events, error codes and the host's record.
// The specs that jobs carry are in package kinds.
package schemas

import (
	"encoding/json"
	"time"
)

// Version is the format of the jobs and events that this release writes.
// Adding an optional field does not raise it.
const Version = 1

// Action is what a job does with its spec.
type Action string

const (
	// Observe reports the state of the thing and how it differs from the spec.
	Observe Action = "observe"
	// Converge makes the thing match the spec. An undo is a converge too.
	Converge Action = "converge"
)

// Job is one operation on one host, as published to SYSTEM_JOBS.
type Job struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Session names the process that waits for the outcome.
	Session string `json:"session,omitempty"`
	// Batch names the jobs that were submitted, and are canceled, together.
	Batch string `json:"batch,omitempty"`
	// BatchSize counts them. A large batch is queued a part at a time.
	BatchSize int       `json:"batch_size,omitempty"`
	Run       Run       `json:"run,omitzero"`
	Submitted time.Time `json:"submitted,omitzero"`
	// Deadline is when it is too late to start the job. By default, a day after it was queued.
	Deadline time.Time `json:"deadline,omitzero"`

	Target Target `json:"target"`
	Kind   string `json:"kind"`
	Action Action `json:"action"`
	// Key names the thing on the host, such as a path.
	Key string `json:"key,omitempty"`
	Purpose
	// Rollout is all that a job of NoteKind has to say.
	Rollout *RolloutNote `json:"rollout,omitempty"`
	// Spec is for people to read and lacks every secret field. It is what
	// runs only when SealedSpec is missing.
	Spec json.RawMessage `json:"spec,omitempty"`
	// Sensitive says what the log keeps of commands and output. Unset: they are sealed. False: in clear. True: nothing.
	Sensitive *bool `json:"sensitive,omitempty"`
	// Timeout bounds the job, the dialling of its host included. Zero is no bound.
	Timeout Duration `json:"timeout,omitzero"`

	// SealedSpec is the whole spec, readable with the pool's key.
	SealedSpec *Sealed `json:"sealed_spec,omitempty"`
	// Amendment changes fields of a spec that the submitter has from the log, and cannot open. A null removes one.
	Amendment Fields `json:"amendment,omitempty"`
	// Restates marks a job that asks for what the log says already, and so adds nothing to the host's state.
	Restates bool `json:"restates,omitempty"`
	// SealedAccess is an Access, readable with the pool's key.
	SealedAccess *Sealed `json:"sealed_access,omitempty"`
	// SealedResource is a Resource, readable with the pool's key. Without one, the host's record is left alone.
	SealedResource *Sealed `json:"sealed_resource,omitempty"`
	// Attachment is content too large for a spec.
	Attachment *Attachment `json:"attachment,omitempty"`
	// ReplyKey is the public key that the Reply is sealed to.
	ReplyKey string `json:"reply_key,omitempty"`
}

// Sealed is an nkeys xkey box. It is inline in Data, or in the object store
// under Object when it is large or shared by many jobs.
type Sealed struct {
	Sender string `json:"sender"`
	// Recipient says which of the pool's keys opens the box. By default, its newest.
	Recipient string `json:"recipient,omitempty"`
	Data      []byte `json:"data,omitempty"`
	Object    string `json:"object,omitempty"`
}

// Attachment is an encrypted stream in the object store.
type Attachment struct {
	Object string `json:"object"`
	Size   int64  `json:"size"`
	// Key is the stream's own key, sealed to the pool.
	Key Sealed `json:"key"`
}

// Duration is a time.Duration that travels as text, such as "1m30s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
