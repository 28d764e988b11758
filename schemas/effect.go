package schemas

import (
	"encoding/json"
	"maps"
)

// Adopt is an Observe that enters its spec in the history, if the host matches that already. It changes nothing.
const Adopt Action = "adopt"

// Verb is what a converge does to a thing.
type Verb string

// The verbs.
const (
	Sets    Verb = "sets"    // it is there, as the spec says
	Removes Verb = "removes" // it is not there, nor is anything beneath it
	Reverts Verb = "reverts" // it is back as it was found
	Runs    Verb = "runs"    // it is a command, and has run
	// The rest are about a thing that the spec does not describe.
	Releases  Verb = "releases"  // nothing is known of it any longer
	Displaces Verb = "displaces" // another has taken its place
	Restores  Verb = "restores"  // it is back as it was before it was displaced
)

// Effect is what a converge does to one thing.
type Effect struct {
	Verb Verb `json:"verb"`
	// Thing is the same for all specs that mean the thing. It lies beneath each prefix that ends before a slash.
	Thing string `json:"thing"`
	// Key is the thing's own, where the job's names several.
	Key string `json:"key,omitempty"`
	// Clears says that nothing is left of what was done beneath the thing.
	Clears bool `json:"clears,omitempty"`
	// Slot is a place that only one of the things beside each other can have.
	Slot string `json:"slot,omitempty"`

	// The rest name fields of the spec.

	// Leaves are unset, and stay as an earlier spec had them.
	Leaves []string `json:"leaves,omitempty"`
	// Own amends the spec to be about this thing alone.
	Own Fields `json:"own,omitempty"`
	// List is the one of Own in which things of one job can be joined again.
	List string `json:"list,omitempty"`
	// Prods are flags that ask for an act, such as a restart, and are no part of the thing.
	Prods []string `json:"prods,omitempty"`
	// Learns maps fields to those of the state after the job that they are to be taken from.
	Learns map[string]string `json:"learns,omitempty"`
	// Unkept are what the log lacks besides the write-only fields.
	Unkept []string `json:"unkept,omitempty"`
	// Spares are write-only, and the thing can be made without them.
	Spares []string `json:"spares,omitempty"`
}

// Fields are the top-level fields of a spec or a state.
type Fields map[string]json.RawMessage

// Amended returns a copy with the changes made. A null removes a field.
func (f Fields) Amended(changes Fields) Fields {
	amended := make(Fields, len(f)+len(changes))
	maps.Copy(amended, f)
	for name, value := range changes {
		amended[name] = value
		if value == nil || string(value) == "null" {
			delete(amended, name)
		}
	}
	return amended
}

// HasContent reports whether they are those of a File that carries all its content.
func (f Fields) HasContent() bool { return f["content"] != nil || f["content_base64"] != nil }

// Leave adds fields to Leaves if they are unset.
func (e *Effect) Leave(unset bool, fields ...string) {
	if unset {
		e.Leaves = append(e.Leaves, fields...)
	}
}
