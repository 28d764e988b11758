package drift

import (
	"context"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/schemas"
)

// fleet is what the history says of all hosts, as far as it has been read.
type fleet struct {
	began  time.Time
	chosen state.Choice
	kind   string
	key    schemas.KeyFilter

	cursor        history.Cursor
	fold          state.Fold
	applies       applies
	hasChosenRuns bool
	// incomplete says that a read has failed, so that the cursor may be past events which were not taken in.
	incomplete bool
	// byName lacks the hosts that have had a job since they were last asked for.
	byName map[string][]*host
	// specs has one for all things that are alike.
	specs    map[specID]*spec
	contacts map[contact]time.Time
}

// host is the things that one project has on one machine.
type host struct {
	name string
	// latest tells how the machine was reached.
	latest *state.Job
	things []*thing
}

type contact struct {
	host    string
	machine schemas.Machine
}

func newFleet(chosen state.Choice, kind, key string) *fleet {
	return &fleet{
		began: time.Now(), chosen: chosen, kind: kind, key: schemas.KeyFilter(key), applies: newApplies(),
		byName: map[string][]*host{}, specs: map[specID]*spec{}, contacts: map[contact]time.Time{},
	}
}

// catchUp reads the events that are new.
func (f *fleet) catchUp(ctx context.Context, log history.Reader) error {
	err := log.Read(ctx, history.Filter{Types: state.Types, Cursor: &f.cursor}, func(event *schemas.Event) error {
		if outcome := event.Outcome; outcome != nil && outcome.Machine != (schemas.Machine{}) {
			f.noteContact(event.Host, outcome.Machine, event.Time)
		}
		if event.Action == schemas.Observe {
			return nil
		}
		delete(f.byName, event.Host)
		f.hasChosenRuns = f.hasChosenRuns || event.Claim != nil && f.chosen(event.Run)
		f.applies.add(event)
		return f.fold.Add(event)
	})
	f.incomplete = err != nil
	return err
}

func (f *fleet) names() []string { return f.fold.Hosts() }

// hostsNamed leaves out those that have none of the chosen things.
func (f *fleet) hostsNamed(name string) []*host {
	hosts, known := f.byName[name]
	if known {
		return hosts
	}
	for _, managed := range f.fold.Managed(name, f.chosen) {
		h := &host{name: name, latest: managed.Latest}
		for _, step := range f.narrow(managed).Steps() {
			if !step.Repeat {
				h.things = append(h.things, f.newThing(step))
			}
		}
		if len(h.things) > 0 {
			hosts = append(hosts, h)
		}
	}
	f.byName[name] = hosts
	return hosts
}

// narrow keeps the things of the chosen kind and key.
func (f *fleet) narrow(all state.Host) (chosen state.Host) {
	for _, thing := range all.Things {
		if (f.kind == "" || f.kind == thing.Kind) && (f.key.Has(thing.Key) || f.key.Has(thing.Job.Key)) {
			chosen.Things = append(chosen.Things, thing)
		}
	}
	return chosen
}

func (f *fleet) noteContact(name string, machine schemas.Machine, at time.Time) {
	if with := (contact{name, machine}); at.After(f.contacts[with]) {
		f.contacts[with] = at
	}
}

// contactWith is when any job last reached the host.
func (f *fleet) contactWith(h *host) time.Time {
	f.noteContact(h.name, h.latest.Machine, h.latest.Ended)
	return f.contacts[contact{h.name, h.latest.Machine}]
}
