package schemas

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"
)

// Declarer is a Spec that leaves things on a host, which the host's record is to know.
type Declarer interface {
	// Declare lists those things, the chief one first. For the zero Change it says what a plan can know.
	Declare(change Change) []Declaration
}

// Change is a converge, as far as it has come.
type Change struct {
	// Before and After are states of the spec's kind. After is nil until the change is made.
	Before, After any
	// Earlier returns the recorded undo of a thing, or nil. It is set with Before.
	Earlier func(thing string) *UndoStep
	// Held are the things that the resource has declared until now.
	Held []string
}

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

// DeclarationsOf is what a plan can know of a spec's things.
func DeclarationsOf(spec Spec) []Declaration {
	if declarer, declares := spec.(Declarer); declares {
		return declarer.Declare(Change{})
	}
	return nil
}

// AnyContent stands for a Fingerprint that is known only after the change.
const AnyContent = "*"

// Fingerprinted is a state that tells whose bytes the thing holds.
type Fingerprinted interface {
	// Fingerprint is empty if there is no such thing.
	Fingerprint() string
}

// Fingerprint shortens a SHA-256 in hex.
func Fingerprint(digest string) string { return digest[:min(len(digest), 32)] }

func FingerprintOf(text string) string { return Fingerprint(Digest([]byte(text))) }

// Above lists the things that a thing's name says it needs, the nearest first.
func Above(thing string) (above []string) {
	for at := strings.LastIndexByte(thing, '/'); at > 0; at = strings.LastIndexByte(thing, '/') {
		thing = strings.TrimSuffix(thing[:at], "/")
		above = append(above, thing)
	}
	return above
}

// Whole is the file, account or service of which a thing is a part, or else the thing itself.
func Whole(thing string) string {
	whole, _, _ := strings.Cut(thing, "//")
	return whole
}

// DescribeThing names a thing for people.
func DescribeThing(thing string) string {
	parts := strings.Split(thing, "//")
	for i, part := range parts {
		if sort, name, _ := strings.Cut(part, ":"); !path.IsAbs(part) {
			if sort == "line" || sort == "cmd" || sort == "keys" || sort == "key" {
				name = name[:min(len(name), 8)]
			}
			parts[i] = strings.TrimSpace(sort + " " + Slashful.Replace(name))
		}
	}
	return strings.Join(parts, ", ")
}

var Slashful = strings.NewReplacer("%25", "%", "%2F", "/")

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

// StepIf is nil unless the condition holds.
func StepIf(condition bool, spec Spec) *UndoStep {
	if !condition {
		return nil
	}
	return StepOf(spec)
}

// A spec can also implement any of the following.
type (
	// Merger joins undos that one job does faster, or can only do together.
	Merger interface {
		Merge(other Spec) (Spec, bool)
	}
	// Leaver is an undo that may leave its thing. It says why, given the state that its job ended with.
	Leaver interface {
		Leaves(found any) (reason string)
	}
	// Sparer takes things away by name, and can do without those that others declare.
	Sparer interface {
		// Sparing is nil if the spec takes nothing away.
		Sparing(declared func(thing string) bool) Spec
	}
	// Prompted asks for an act beside its thing, such as a restart.
	Prompted interface {
		Unprompted() Spec
	}
	// Completer gives an undo of its own thing what the record may not keep.
	Completer interface {
		Complete(undo Spec) Spec
	}
)
