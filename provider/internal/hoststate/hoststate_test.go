package hoststate

import (
	"testing"

	"terraform.local/tfsystem/schemas"
)

func TestARefreshAgainstTheRecord(t *testing.T) {
	recorded := Host{Record: Recorded, Stamp: 2}
	for name, c := range map[string]struct {
		host     Host
		standing schemas.Standing
		want     Phase
	}{
		"they agree":             {recorded, schemas.Standing{Known: true, Stamp: 2}, Applied},
		"a killed change":        {recorded, schemas.Standing{Known: true, Stamp: 3}, Interrupted},
		"a killed rollout":       {recorded, schemas.Standing{Known: true, Stamp: 2, Drained: true}, Interrupted},
		"a refused change":       {recorded, schemas.Standing{Known: true, Stamp: 2, Unsettled: true}, Interrupted},
		"the record is lost":     {recorded, schemas.Standing{}, Unrecorded},
		"it was thought lost":    {recorded, schemas.Standing{Known: true, Doubted: true}, Unrecorded},
		"imported or from 0.1.0": {Host{Record: Unlisted}, schemas.Standing{}, Applied},
		"it had failed":          {Host{Record: Recorded, Phase: Failed}, schemas.Standing{}, Failed},
		"it has left":            {Host{Record: Recorded, Phase: Dropped}, schemas.Standing{Drained: true}, Dropped},
	} {
		if c.host.AfterRefresh(&c.standing, true); c.host.Phase != c.want {
			t.Errorf("%s: got %q, want %q", name, c.host.Phase, c.want)
		}
	}
}

func TestWhatAJobLeaves(t *testing.T) {
	ours := Host{Record: Recorded, Undo: Undoable}
	for name, c := range map[string]struct {
		host     Host
		standing *schemas.Standing
		changed  bool
		record   RecordStatus
		undo     UndoStatus
	}{
		"it never began":         {Host{}, nil, false, Untouched, NoUndo},
		"its end is unknown":     {Host{}, nil, true, Unsure, NoUndo},
		"it made the thing":      {Host{}, &schemas.Standing{Known: true, New: true, Undoable: true}, true, Recorded, Undoable},
		"it found the thing":     {Host{}, &schemas.Standing{Known: true, New: true}, false, Recorded, NoUndo},
		"the record is unusable": {Host{}, &schemas.Standing{Fault: &schemas.RecordFault{}}, true, Unlisted, UndoLost},
		"the record was lost":    {ours, &schemas.Standing{Known: true, New: true}, false, Recorded, UndoLost},
		"a later one is unknown": {ours, nil, true, Recorded, Undoable},
	} {
		if c.host.AfterChange(c.standing, c.changed); c.host.Record != c.record || c.host.Undo != c.undo {
			t.Errorf("%s: got %q and %q", name, c.host.Record, c.host.Undo)
		}
	}
}

func TestOnlySuccessEndsTheNeedForAnApply(t *testing.T) {
	for name, outcome := range map[string]func(*Host){
		"killed":      func(*Host) {},
		"failed":      func(h *Host) { h.Fail(&schemas.Failure{Code: schemas.CodeHost}) },
		"unreachable": func(h *Host) { h.Fail(&schemas.Failure{Code: schemas.CodeUnreachable}) },
		"destroyed in part": func(h *Host) {
			h.Succeed()
			h.Withdraw(true)
		},
		"held back": (*Host).HoldBack,
	} {
		h := &Host{}
		h.MarkDue()
		outcome(h)
		if h.AfterRefresh(&schemas.Standing{Known: true}, true); !h.NeedsApply() {
			t.Errorf("%s: no apply is needed in %+v", name, h)
		}
		if h.Succeed(); h.NeedsApply() || h.IsNew() || h.Observed.Problem != nil {
			t.Errorf("%s: after a success it is %+v", name, h)
		}
	}
}
