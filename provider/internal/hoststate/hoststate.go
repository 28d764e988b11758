// Package hoststate is what one resource knows of one host, as it is kept in Terraform's private state.
//
// A host is in one Phase, has left one Trace, and was last seen with one Sight. Only the methods here change them.
package hoststate

import (
	"encoding/json"

	"terraform.local/tfsystem/schemas"
)

// Host is one host of one resource.
type Host struct {
	Route Route `json:"route,omitzero"`
	// Memo is the kind's own.
	Memo json.RawMessage `json:"memo,omitempty"`
	// Inherited is a memo of release 0.1.0, which says what to undo until the host's record does.
	Inherited json.RawMessage `json:"inherited,omitempty"`
	// Stamp rises whenever the resource changes the host.
	Stamp int `json:"stamp,omitempty"`

	Phase Phase `json:"phase,omitempty"`
	Trace Trace `json:"trace,omitempty"`
	Stake Stake `json:"stake,omitempty"`
	Sight Sight `json:"sight,omitzero"`
	// Drained says that a rollout has begun on the host and not ended, in whichever phase.
	Drained bool `json:"drained,omitempty"`
}

// Phase is where a host stands with its resource. The values are what fleet.drift says.
type Phase string

// The phases. An apply visits a member in any but Applied, even if nothing differs there.
const (
	Applied     Phase = ""
	Due         Phase = "not applied yet"
	Failed      Phase = "failed"
	HeldBack    Phase = "held back"
	NewMachine  Phase = "new machine"
	Interrupted Phase = "an apply did not finish"
	Unrecorded  Phase = "not in the host's record"
	// Dropped has left the resource, and its undo is pending.
	Dropped Phase = "dropped, not undone yet"
	// HandedOn has left too, and another resource of the same apply was to finish its undo. The next refresh checks.
	HandedOn Phase = "handed on"
)

// Trace is what the host's record has of the resource.
type Trace string

// The traces.
const (
	// Untouched has had no job that could have changed it.
	Untouched Trace = ""
	// Unsure has had one whose end is not known.
	Unsure Trace = "unsure"
	// Unlisted holds the thing, but has no record of it: it was imported, is from release 0.1.0, or has no usable record.
	Unlisted  Trace = "unlisted"
	Recorded  Trace = "recorded"
	Withdrawn Trace = "withdrawn"
)

// Stake is what a destroy has to take back.
type Stake string

// The stakes.
const (
	Nothing  Stake = ""
	Undoable Stake = "undoable"
	// Forgotten was undoable, but the host's record no longer says how.
	Forgotten Stake = "forgotten"
)

// Left reports whether the host is no longer a member.
func (h *Host) Left() bool { return h.Phase == Dropped || h.Phase == HandedOn }

// Owed reports whether an apply must visit a member even if nothing differs.
func (h *Host) Owed() bool { return h.Phase != Applied && !h.Left() }

// Arriving reports whether the resource knows of nothing that it has on the host.
func (h *Host) Arriving() bool {
	return h.Trace == Untouched || h.Trace == Unsure || h.Trace == Withdrawn
}

// Enrol makes the host due, until an apply says how it went.
func (h *Host) Enrol() { h.Phase, h.Sight.Problem = Due, nil }

// Succeed ends an apply that went well.
func (h *Host) Succeed() {
	h.Phase, h.Sight = Applied, Sight{}
	if h.Trace != Recorded {
		h.Trace = Unlisted
	}
}

// Fail ends one that did not. A host that does not answer stays due.
func (h *Host) Fail(failure *schemas.Failure) {
	if h.Phase = Failed; failure.Code == schemas.CodeUnreachable {
		h.Phase, h.Sight.Problem = Due, failure
	}
}

// HoldBack is for a host on which another resource's rollout has failed.
func (h *Host) HoldBack() { h.Phase = HeldBack }

// Adopt is for a host that holds the thing without any apply of this resource.
func (h *Host) Adopt() { h.Trace = Unlisted }

// Assume is for a host of which only the name is known, and that may hold anything.
func (h *Host) Assume() { h.Trace = Unsure }

// Changed takes in what a converge, or any other job that writes to the record, has learnt from it. standing may be nil.
func (h *Host) Changed(standing *schemas.Standing, mayHaveChanged bool) {
	switch {
	case standing != nil && standing.Fault == nil && standing.Known:
		switch {
		case standing.Undoable:
			h.Stake = Undoable
		case h.Stake == Undoable && standing.New && h.Trace == Recorded:
			h.Stake = Forgotten
		case h.Stake == Undoable:
			h.Stake = Nothing
		}
		h.Trace, h.Stamp = Recorded, max(h.Stamp, standing.Stamp)
	case standing != nil && standing.Fault != nil:
		if mayHaveChanged || h.Stake == Undoable {
			h.Stake = Forgotten
		}
		h.Trace = Unlisted
	case mayHaveChanged && h.Trace != Recorded:
		h.Trace = Unsure
	}
}

// Compare takes in what a refresh has read in the record. That may know more than the state, if Terraform was killed.
// Unless the resource has things to protect, it need not be there.
func (h *Host) Compare(standing *schemas.Standing, hasThings bool) {
	if standing == nil || h.Left() {
		return
	}
	h.Drained = h.Drained || standing.Drained
	switch {
	case h.Phase != Applied:
	case standing.Known && standing.Stamp > h.Stamp || standing.Drained || standing.Unsettled:
		h.Phase = Interrupted
	case h.Trace == Recorded && (!standing.Known && hasThings || standing.Doubted):
		h.Phase = Unrecorded
	}
}

// Withdraw notes that the record has released the resource's things, whose undo may still be to come.
// If the destroy fails and the resource stays after all, an apply must declare them again.
func (h *Host) Withdraw(sudo bool) {
	h.Trace, h.Inherited, h.Route.Sudo = Withdrawn, nil, sudo
	if h.Phase == Applied {
		h.Phase = Interrupted
	}
}

// Drop is for a host that has left, and whose undo is not done. problem is set if it has to wait for the host.
func (h *Host) Drop(problem *schemas.Failure) { h.Phase, h.Sight = Dropped, Sight{Problem: problem} }

// HandOn is Drop for an undo that another resource is to finish.
func (h *Host) HandOn() { h.Phase, h.Sight = HandedOn, Sight{} }

// Succeeds makes the host what another name of the same machine was.
func (h *Host) Succeeds(former *Host) {
	route, phase := h.Route, h.Phase
	*h = *former
	route.Sudo = former.Route.Sudo
	h.Route, h.Phase, h.Sight.Problem = route, phase, nil
}

// InRecord reports whether the host's record is known to have the resource, or to have had it.
func (h *Host) InRecord() bool { return h.Trace == Recorded || h.Trace == Withdrawn }
