// Package hoststate is what one resource knows of one host, as it is kept in Terraform's private state.
//
// A Host has a Phase, a RecordStatus, an UndoStatus and the last Observation. Only the methods here change them.
package hoststate

import (
	"encoding/json"

	"terraform.local/tfsystem/schemas"
)

// Host is one host of one resource.
type Host struct {
	Route Route `json:"route,omitzero"`
	// Memo is what the resource's kind keeps about the host.
	Memo json.RawMessage `json:"memo,omitempty"`
	// LegacyMemo is a memo of release 0.1.0, which says what to undo until the host's record does.
	LegacyMemo json.RawMessage `json:"inherited,omitempty"`
	// Stamp is a counter that rises whenever the resource changes the host.
	Stamp int `json:"stamp,omitempty"`
	// Promised is the Stamp that a deferred change is to give.
	Promised int `json:"promised,omitempty"`

	Phase    Phase        `json:"phase,omitempty"`
	Record   RecordStatus `json:"trace,omitempty"`
	Undo     UndoStatus   `json:"stake,omitempty"`
	Observed Observation  `json:"sight,omitzero"`
	// Releasing says that the host has yet to lose things that were taken off a list, which no look shows.
	Releasing bool `json:"releasing,omitempty"`
	// Drained says that a rollout has begun on the host and not ended, in whichever phase.
	Drained bool `json:"drained,omitempty"`
}

// Phase is how far the resource has got on a host. The values are what fleet.drift says.
type Phase string

// The phases. An apply visits a member in any but Applied and Excluded, even if nothing differs there.
const (
	Applied     Phase = ""
	Due         Phase = "not applied yet"
	Failed      Phase = "failed"
	HeldBack    Phase = "held back"
	NewMachine  Phase = "new machine"
	Interrupted Phase = "an apply did not finish"
	Unrecorded  Phase = "not in the host's record"
	Waiting     Phase = "waits for its rollout"
	// Excluded does not match when. Mismatched does not either, but the resource has yet to let go of it.
	Excluded   Phase = "does not match when"
	Mismatched Phase = "no longer matches when"
	// Dropped has left the resource, and its undo is pending.
	Dropped Phase = "dropped, not undone yet"
	// Delegated has left too, and another resource of the same apply was to finish its undo. The next refresh checks.
	Delegated Phase = "handed on"
)

// RecordStatus is what the host's record has of the resource.
type RecordStatus string

const (
	// Untouched has had no job that could have changed it.
	Untouched RecordStatus = ""
	// Unsure has had such a job, whose outcome is not known.
	Unsure RecordStatus = "unsure"
	// Unlisted holds the thing, but has no record of it: it was imported, is from release 0.1.0, or has no usable record.
	Unlisted RecordStatus = "unlisted"
	// Recorded lists the resource.
	Recorded RecordStatus = "recorded"
	// Withdrawn has been told that the resource is leaving.
	Withdrawn RecordStatus = "withdrawn"
)

// UndoStatus says whether a destroy has anything to take back.
type UndoStatus string

// The statuses. UndoLost was Undoable, but the host's record no longer says how.
const (
	NoUndo   UndoStatus = ""
	Undoable UndoStatus = "undoable"
	UndoLost UndoStatus = "forgotten"
)

// Observation is what the last refresh found.
type Observation struct {
	Drift []schemas.Drift `json:"drift,omitempty"`
	// Found is the Drift in more words. Only the refresh under way has it.
	Found string `json:"-"`
	// Problem is why it could not look.
	Problem *schemas.Failure `json:"problem,omitempty"`
	// Shown says that the attributes tell all of the drift: the host holds what they say.
	Shown bool `json:"shown,omitempty"`
	// Fresh says that the refresh under way has looked.
	Fresh bool `json:"-"`
}

// HasLeft reports whether the host is no longer a member.
func (h *Host) HasLeft() bool { return h.Phase == Dropped || h.Phase == Delegated }

// NeedsApply reports whether an apply must visit a member even if nothing differs.
func (h *Host) NeedsApply() bool { return h.Phase != Applied && h.Phase != Excluded && !h.HasLeft() }

// IsNew reports whether the resource knows of nothing that it has on the host.
func (h *Host) IsNew() bool { return h.Record != Unlisted && h.Record != Recorded }

// InRecord reports whether the host's record is known to have the resource, or to have had it.
func (h *Host) InRecord() bool { return h.Record == Recorded || h.Record == Withdrawn }

// Drifted reports whether the host differs in a way that the attributes do not tell.
func (h *Host) Drifted() bool { return len(h.Observed.Drift) > 0 && !h.Observed.Shown }

// Unreachable reports whether the host did not answer.
func (h *Host) Unreachable() bool {
	return h.Observed.Problem != nil && h.Observed.Problem.Code == schemas.CodeUnreachable
}

// Refused reports whether the host answered, and could not be looked at. A failure of the queue tells nothing of the host.
func (h *Host) Refused() bool {
	return h.Observed.Problem != nil && !h.Unreachable() && h.Observed.Problem.Code != schemas.CodeQueue
}

// SetDrift notes a refresh that succeeded.
func (h *Host) SetDrift(drift []schemas.Drift) { h.Observed = Observation{Drift: drift, Fresh: true} }

// SetProblem notes one that did not, or with nil clears that. The drift that was last seen stays.
func (h *Host) SetProblem(problem *schemas.Failure) { h.Observed.Problem = problem }

// MarkShown notes that the attributes now tell the drift.
func (h *Host) MarkShown() { h.Observed.Shown = true }

// ClearShown precedes an apply, after which the attributes are the configuration's again. A host that is not due agrees with it.
func (h *Host) ClearShown(due bool) {
	if h.Observed.Shown && !due {
		h.Observed.Drift = nil
	}
	h.Observed.Shown = false
}

// MarkDue begins an apply. The host stays due until that says how it went.
func (h *Host) MarkDue() { h.Phase, h.Observed.Problem = Due, nil }

// Succeed ends an apply that went well.
func (h *Host) Succeed() {
	h.Phase, h.Observed, h.Promised, h.Releasing = Applied, Observation{}, 0, false
	if h.Record != Recorded {
		h.Record = Unlisted
	}
}

// Fail ends one that did not. A host that does not answer stays due.
func (h *Host) Fail(failure *schemas.Failure) {
	h.Phase = Failed
	if failure.Code == schemas.CodeUnreachable {
		h.Phase, h.Observed.Problem = Due, failure
	}
}

// HoldBack is for a host on which another resource's rollout has failed.
func (h *Host) HoldBack() { h.Phase = HeldBack }

// Promise ends an apply that leaves the change to a rollout, which may begin it before the state hears of the host again.
func (h *Host) Promise(stamp int) {
	h.Phase, h.Promised = Waiting, stamp
	if h.Record == Untouched {
		h.Record = Unsure
	}
}

// Receive notes that the rollout has made the change. The host stays due if another has come since.
func (h *Host) Receive(memo json.RawMessage) {
	h.Memo, h.Stamp, h.Promised, h.Observed = memo, max(h.Stamp, h.Promised), 0, Observation{}
	if h.Phase == Waiting {
		h.Phase, h.Releasing = Applied, false
	}
}

// Match notes a refresh that found the facts which when asks for.
func (h *Host) Match() {
	if h.Phase == Excluded || h.Phase == Mismatched {
		h.Phase = Due
	}
}

// Mismatch notes one that found others.
func (h *Host) Mismatch() {
	h.Phase, h.Observed = Mismatched, Observation{}
	if h.Record == Untouched {
		h.Phase = Excluded
	}
}

// Exclude follows the letting go. The memo stays, so that no command runs again if the host comes to match.
func (h *Host) Exclude() { *h = Host{Route: h.Route, Memo: h.Memo, Stamp: h.Stamp, Phase: Excluded} }

// Adopt is for a host that holds the thing without any apply of this resource.
func (h *Host) Adopt() { h.Record = Unlisted }

// MarkUnsure is for a host of which only the name is known, and that may hold anything.
func (h *Host) MarkUnsure() { h.Record = Unsure }

// AfterChange takes in what a job that writes to the record has learnt from it. standing may be nil.
func (h *Host) AfterChange(standing *schemas.Standing, mayHaveChanged bool) {
	switch {
	case standing != nil && standing.Fault == nil && standing.Known:
		switch {
		case standing.Undoable:
			h.Undo = Undoable
		case h.Undo == Undoable && standing.New && h.Record == Recorded:
			h.Undo = UndoLost
		case h.Undo == Undoable:
			h.Undo = NoUndo
		}
		h.Record, h.Stamp = Recorded, max(h.Stamp, standing.Stamp)
	case standing != nil && standing.Fault != nil:
		if mayHaveChanged || h.Undo == Undoable {
			h.Undo = UndoLost
		}
		h.Record = Unlisted
	case mayHaveChanged && h.Record != Recorded:
		h.Record = Unsure
	}
}

// AfterRefresh takes in what a refresh has read in the record. That may know more than the state, if Terraform was killed.
// A resource that has no things to protect need not be in it.
func (h *Host) AfterRefresh(standing *schemas.Standing, hasThings bool) {
	if standing == nil || h.HasLeft() {
		return
	}
	h.Drained = h.Drained || standing.Drained
	switch {
	case h.Phase != Applied:
	case standing.Known && standing.Stamp > h.Stamp || standing.Drained || standing.Unsettled:
		h.Phase = Interrupted
	case h.Record == Recorded && (!standing.Known && hasThings || standing.Doubted):
		h.Phase = Unrecorded
	}
}

// Withdraw notes that the record has released the resource's things, whose undo may still be to come.
// If the destroy fails and the resource stays after all, an apply must declare them again.
func (h *Host) Withdraw(sudo bool) {
	h.Record, h.LegacyMemo, h.Route.Sudo = Withdrawn, nil, sudo
	if h.Phase == Applied {
		h.Phase = Interrupted
	}
}

// Drop is for a host that has left, and whose undo is not done. problem is set if it has to wait for the host.
func (h *Host) Drop(problem *schemas.Failure) {
	h.Phase, h.Observed = Dropped, Observation{Problem: problem}
}

// Delegate is Drop for an undo that another resource is to finish.
func (h *Host) Delegate() { h.Phase, h.Observed = Delegated, Observation{} }

// RenameFrom takes over what was known under another name of the same machine.
func (h *Host) RenameFrom(former *Host) {
	route, phase := h.Route, h.Phase
	*h = *former
	route.Sudo = former.Route.Sudo
	h.Route, h.Phase, h.Observed.Problem = route, phase, nil
}

// LegacyNote is what release 0.1.0 left on a host for the next resource of the same thing.
type LegacyNote struct {
	Memo    json.RawMessage `json:"memo"`
	State   json.RawMessage `json:"state"`
	Drained bool            `json:"drained"`
}

// NoteIn is the zero note if a job has found none that can be read. Things then stay in place.
func NoteIn(standing *schemas.Standing) (note LegacyNote) {
	if standing != nil && len(standing.Note) > 0 {
		_ = json.Unmarshal(standing.Note, &note)
	}
	return note
}
