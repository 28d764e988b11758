package progress

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

var ofApp = schemas.Purpose{ResourceID: "app", Description: "App"}

func noted(number int, note schemas.RolloutNote) history.Entry {
	note.ID, note.Hosts = "one", 4
	entry := change{id: fmt.Sprint("n-", number), host: "arbitrary", purpose: ofApp}.ended(schemas.Unchanged, 1)
	entry.Event.Kind, entry.Event.Rollout = schemas.NoteKind, &note
	return entry
}

// paused is a rollout of four hosts, which the plan has read, in an hour's pause after two.
func paused() []history.Entry {
	goesOn := func(host string) schemas.RolloutNote {
		return schemas.RolloutNote{Phase: schemas.RolloutGoesOn, Through: 2, Batch: []string{host}, Pause: schemas.Duration(time.Hour)}
	}
	return []history.Entry{
		change{id: "p-1", host: "c", path: "/a", purpose: ofApp}.differed(),
		noted(1, schemas.RolloutNote{Phase: schemas.RolloutBegun, Waiting: []string{"a", "b"}}),
		noted(2, schemas.RolloutNote{Phase: schemas.RolloutBegun, Waiting: []string{"c", "d"}}),
		change{id: "a-1", host: "a", path: "/a", purpose: ofApp}.ended(schemas.Changed, 1),
		change{id: "a-2", host: "b", path: "/a", purpose: ofApp}.ended(schemas.Changed, 1),
		noted(3, goesOn("a")), noted(4, goesOn("b")),
	}
}

func TestRolloutInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		run := folded(emptyRun(), append(rapid.Permutation(paused()).Draw(t, "order"), caughtUp)...)
		during := run.Overview(at(3001), nil, 5)
		expect(t, during.Rollouts, []Rollout{{Thing: run.Things()[0], State: RolloutRunning, Through: 2, Hosts: 4, Pause: 10 * time.Minute}})
		expect(t, during.State, summary.Running)
		expect(t, during.Changes, summary.Progress{Ended: 2, Total: 2})
		expect(t, rowsOf(run, at(3001)), []string{"a done c", "b done c", "c waiting d", "d waiting"})

		// Its provider was killed. A page that has the rows so far is told of those that this changes.
		version := run.Grid(at(3001), nil, 0).Version
		expect(t, len(run.Grid(at(3700), nil, version).Rows), 2)
		unreached := []string{"a done c", "b done c", "c not_reached d", "d not_reached"}
		expect(t, rowsOf(run, at(3700)), unreached)
		expect(t, run.summarize(at(3700)).Rollouts[0].State, RolloutAbandoned)
		expect(t, run.summarize(at(3700)).State, summary.Failed)

		interrupted := append(paused(), noted(5, schemas.RolloutNote{Phase: schemas.RolloutStopped, Through: 2}))
		run = folded(emptyRun(), rapid.Permutation(interrupted).Draw(t, "order")...)
		expect(t, rowsOf(run, at(9)), unreached)
		expect(t, run.summarize(at(9)).State, summary.Failed)
	})
}

func TestAHostInTheMiddleOfItsTurn(t *testing.T) {
	drain := ofApp
	drain.Step, drain.OnBehalfOf = schemas.StepDrain, "d"
	run := folded(emptyRun(), append(paused(), change{id: "b-1", host: "lb", purpose: drain}.ended(schemas.Changed, 2))...)
	expect(t, rowsOf(run, at(5))[2:], []string{"c waiting d", "d running 1c"})
	expect(t, rowsOf(run, at(3700))[2:], []string{"c not_reached d", "d cut_short 1c"})
}

func TestNotesAreIgnoredOnceAnOldWorkerHasDroppedOne(t *testing.T) {
	dropped := change{id: "n-5", host: "a"}.ended(schemas.Failed, 2)
	dropped.Event.Kind = schemas.NoteKind
	run := folded(emptyRun(), append(paused(), dropped)...)
	expect(t, run.summarize(at(3700)).State, summary.Changed)
	expect(t, slices.Contains(rowsOf(run, at(3700)), "d not_reached"), false)
}
