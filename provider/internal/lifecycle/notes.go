package lifecycle

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// note is left on a host when a ledger is about to be lost, for the next resource that manages the
// same thing there. Its run may be on another machine, so the host is the only place to keep it.
type note struct {
	Memo json.RawMessage `json:"memo"`
	// State is what a command left, which no later look can recover.
	State   json.RawMessage `json:"state,omitempty"`
	Drained bool            `json:"drained,omitempty"`
}

func (i *instance) noteName() string {
	identity := i.identity()
	if triggered, ok := i.subject.model().(Triggered); ok && i.RunsOnce {
		// Two resources may run one command for different reasons.
		for _, value := range slices.Concat(triggered.Triggers()...) {
			identity += "\x00" + origin(value)
		}
	}
	return i.Name + "-" + schemas.Digest([]byte(identity))[:32]
}

func (i *instance) writeNotes(ctx context.Context, hosts []string, of func(host string) note) failures {
	alike := map[string][]string{}
	for _, name := range hosts {
		text, _ := json.Marshal(of(name)) // Both fields are JSON already.
		alike[string(text)] = append(alike[string(text)], name)
	}
	var requests []broker.Request
	for text, hosts := range alike {
		requests = append(requests, i.request(schemas.Converge, schemas.Note{Name: i.noteName(), Text: []byte(text)}, hosts, i.toSameMachine))
	}
	return i.session.do(ctx, requests...).failures()
}

// readNotes returns the notes that there are, and the hosts that could not say.
func (i *instance) readNotes(ctx context.Context, hosts []string, route func(string) broker.Recipient) (map[string]note, failures) {
	notes, problems := map[string]note{}, failures{}
	for name, result := range i.session.do(ctx, i.request(schemas.Observe, schemas.Note{Name: i.noteName()}, hosts, route)) {
		if result.Failure != nil {
			problems[name] = result.Failure
			continue
		}
		i.ledger.Hosts[name].meet(result.Target, result.Machine)
		state, _ := fromJSON[schemas.NoteState](result.Before)
		if found, err := fromJSON[note](state.Text); err == nil && found.Memo != nil && i.subject.checkMemo(found.Memo) == nil {
			notes[name] = found
		}
	}
	return notes, problems
}

// removeNotes reports no failure: the work that the notes stood for is done.
func (i *instance) removeNotes(ctx context.Context, hosts []string) {
	i.session.do(ctx, i.request(schemas.Converge, schemas.Note{Name: i.noteName(), Ensure: schemas.Absent}, hosts, i.toSameMachine))
}

// leaveNotes records how far a failed Create got.
func (a *application) leaveNotes(ctx context.Context) {
	hosts := keep(a.succeeded(), func(name string) bool {
		memo := a.ledger.Hosts[name].Memo
		return memo != nil && (a.resumes() || a.owns(memo))
	})
	problems := a.writeNotes(ctx, hosts, func(name string) note {
		left := note{Memo: a.ledger.Hosts[name].Memo, Drained: a.ledger.Hosts[name].Drained}
		if a.RunsOnce {
			left.State = a.states[name]
		}
		return left
	})
	a.diagnostics.Append(problems.warnings(a.thing(), "This apply succeeded there, but could not leave a note of it for the next.")...)
}

// resumes reports whether a second try at a Create would harm the hosts that the first has finished.
func (a *application) resumes() bool { return a.isFleet() && (a.RunsOnce || a.rollout != nil) }

// resumeFromNotes spares the hosts that a failed Create has finished, and returns them.
// A host that cannot say fails: it must not run the command twice.
func (a *application) resumeFromNotes(ctx context.Context) (noted []string) {
	notes, problems := a.readNotes(ctx, a.toVisit(), a.toBootingMember)
	maps.Copy(a.failures, problems)
	for name, found := range notes {
		a.ledger.Hosts[name].Memo, a.ledger.Hosts[name].Drained, a.states[name] = found.Memo, found.Drained, found.State
		noted = append(noted, name)
	}
	return noted
}

// bequeath tells the resource that has taken the thing over what this one would have undone.
// If that fails, the heir's destroy merely leaves the thing in place.
func (i *instance) bequeath(ctx context.Context, hosts []string) {
	hosts = slices.DeleteFunc(hosts, func(name string) bool { return !i.owns(i.ledger.Hosts[name].Memo) })
	i.writeNotes(ctx, hosts, func(name string) note { return note{Memo: i.ledger.Hosts[name].Memo} })
}

// inherit takes the memo of an earlier resource where this one did not make the thing itself, and returns those hosts.
// It adds to problems the hosts that the queue could not ask.
func (i *instance) inherit(ctx context.Context, hosts []string, problems failures) (noted []string) {
	hosts = keep(hosts, func(name string) bool {
		undo, _ := i.subject.undo(i.ledger.Hosts[name].Memo, false)
		tree, isTree := undo.(interface{ SparesFound() bool })
		return isTree && tree.SparesFound() || !i.owns(i.ledger.Hosts[name].Memo)
	})
	notes, unread := i.readNotes(ctx, hosts, i.toSameMachine) // Without a note, the thing stays.
	maps.Copy(problems, unread.extract(isUnqueued))
	for name, found := range notes {
		i.ledger.Hosts[name].Memo = found.Memo
		noted = append(noted, name)
	}
	return noted
}
