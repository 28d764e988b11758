package schemas

import (
	"cmp"
	"encoding/json"
	"strings"
)

// Declaration is what a spec says of one thing.
type Declaration struct {
	// Thing is the same for all specs that mean the thing. It needs each prefix of its name that ends before a slash.
	Thing string `json:"thing"`
	// Name is the Thing that a plan knows, where only the host can tell the true one.
	Name string `json:"name,omitempty"`
	// Needs are other things that must outlast this one.
	Needs []string `json:"needs,omitempty"`

	// Absent wants the thing gone. Otherwise Wants has what two resources must agree on, by attribute.
	Absent bool              `json:"absent,omitempty"`
	Wants  map[string]string `json:"wants,omitempty"`
	// Edits is the file of which the thing is a part.
	Edits string `json:"edits,omitempty"`
	// Displaces are the other things that the change takes away.
	Displaces []string `json:"displaces,omitempty"`
	// Only has the things of which the spec allows none but its own.
	Only Range `json:"only,omitzero"`

	// Undo takes back the change. It is nil if the thing was found as it is wanted. The first look decides, unless this one Amends.
	Undo   *UndoStep `json:"undo,omitempty"`
	Amends bool      `json:"amends,omitempty"`
	// Writes is the Fingerprint that the change leaves, or AnyContent. An undo spares the thing if it has another.
	Writes string `json:"writes,omitempty"`
	// Holds is the Fingerprint that was found, and Overwrites the file in which the change replaces that.
	Holds      string `json:"holds,omitempty"`
	Overwrites string `json:"overwrites,omitempty"`

	// Incidental things, such as parents, are made for another's sake and go when nothing needs them.
	Incidental bool `json:"incidental,omitempty"`
	// Listed things are released by an update that lacks them. Others stay the resource's until it leaves.
	Listed bool `json:"listed,omitempty"`
	// Opaque says that a look cannot tell whether a change that failed has left something to undo.
	Opaque bool `json:"opaque,omitempty"`
	// Retry says that an undo which leaves the thing may succeed together with a later one of its kind.
	Retry bool `json:"retry,omitempty"`

	// Removal removes the thing whoever made it. Purge removes it with the data of others.
	Removal *UndoStep `json:"removal,omitempty"`
	Purge   *UndoStep `json:"purge,omitempty"`
}

// Range is the things whose names start and end alike. The zero Range has none.
type Range struct {
	Prefix string `json:"prefix"`
	Suffix string `json:"suffix,omitempty"`
}

// Has reports whether a thing is one of them.
func (r Range) Has(thing string) bool {
	return r.Prefix != "" && strings.HasPrefix(thing, r.Prefix) && strings.HasSuffix(thing, r.Suffix)
}

// PlannedName is the name by which a plan knows the thing.
func (d Declaration) PlannedName() string { return cmp.Or(d.Name, d.Thing) }

// AnyContent stands for a Fingerprint that is known only after the change.
const AnyContent = "*"

// Fingerprinted is a state that tells whose bytes the thing holds.
type Fingerprinted interface {
	// Fingerprint is empty if there is no such thing.
	Fingerprint() string
}

// Fingerprint shortens a SHA-256 in hex.
func Fingerprint(digest string) string { return digest[:min(len(digest), 32)] }

// FingerprintOf is the Fingerprint of a text.
func FingerprintOf[Text ~string](text Text) string { return Fingerprint(Digest([]byte(text))) }

// UndoStep is a spec as the record keeps it. It holds none of the content that we deliver.
// A command's has no Spec, since only its resource may know that.
type UndoStep struct {
	Kind string          `json:"kind"`
	Spec json.RawMessage `json:"spec,omitempty"`
}

// StepOf encodes a spec.
func StepOf(spec Spec) *UndoStep {
	encoded, _ := json.Marshal(spec) // Specs always encode.
	return &UndoStep{Kind: spec.Kind(), Spec: encoded}
}
