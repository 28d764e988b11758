// Package recheck has the specs with which tfsystem drift checks hosts against the history.
package recheck

import (
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Operation is that of the runs which check for drift.
const Operation = "drift"

// Batch looks at many things of one host in one job, and says only which of them are in order. It can only be observed.
type Batch struct {
	schemas.NoLocks
	Things []Thing `json:"things,omitempty" secret:"always"`
}

// Thing is a spec as a claim keeps it.
type Thing struct {
	Kind string `json:"kind"`
	// Spec is the claim's SealedSpec, with its data in it.
	Spec *schemas.Sealed `json:"spec"`
	// Amendment is as in schemas.Job.
	Amendment schemas.Fields `json:"amendment,omitempty"`
	// ResourceID is empty for a thing that the host's record does not have.
	ResourceID string `json:"resource_id,omitempty"`
}

// BatchState answers a Batch.
type BatchState struct {
	// Same has an entry for each thing. One that is false differs, or could not be read.
	Same []bool `json:"same,omitempty" secret:"reply"`
}

// Kind implements schemas.Spec.
func (Batch) Kind() string { return "recheck" }

// Key implements schemas.Spec.
func (Batch) Key() string { return "" }

// CommandCheck runs only the check of a command. It has the command's fields, so that it can stand for one that a claim keeps.
type CommandCheck struct{ kinds.Command }

// Kind implements schemas.Spec.
func (CommandCheck) Kind() string { return "cmd_check" }

// LimitReply hides that of the Command, which would return the command itself.
func (c CommandCheck) LimitReply(int) schemas.Spec { return c }

// CrossCheck implements schemas.CrossChecker.
func (c CommandCheck) CrossCheck() error {
	if c.CheckWith == "" {
		return schemas.Invalidf("check", "is required")
	}
	return nil
}
