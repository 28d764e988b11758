package undo

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/recheck"
)

const (
	forgottenAdvice = "The resource was not undone there, and the host is now forgotten."
	keepAdvice      = `This is the undo of the resource. To go on without it, first apply on_destroy = "keep".`
)

// connectCodes are those of a job that never reached its machine.
var connectCodes = []schemas.Code{schemas.CodeUnreachable, schemas.CodeLogin, schemas.CodeHostKey, schemas.CodeLost}

// withdrawal takes a resource out of the records of some hosts, and undoes what is then due.
type withdrawal struct {
	*Runner
	*fleet.Fleet
	// keeps leaves the things as they are. purges lets recursive and remove_home count.
	keeps, purges bool
	// byLineage says that the resource's id is not known.
	byLineage bool
	// retry is nil unless the withdrawal precedes the retry of a create.
	retry    Retry
	messages map[string]*message
}

// message is what one host's record is told.
type message struct {
	spec     schemas.Record
	resource schemas.Resource
	// command is the destroy_command, if the hosts have one to run.
	command schemas.Spec
	// undoes says that something may have to be taken back, and spared that the same plan wants it all again.
	undoes, spared bool
}

// carriesUndos reports whether the message itself says what to undo, whatever the record has.
func (m *message) carriesUndos() bool { return len(m.resource.Inherits)+len(m.resource.Removals) > 0 }

func newWithdrawal(res Resource) *withdrawal {
	return &withdrawal{Runner: NewRunner(res, res.ToSameMachine), Fleet: res.Fleet, keeps: res.OnDestroy() == fleet.Keep, messages: map[string]*message{}}
}

// Affected leaves out the hosts that hold nothing of a resource, or no longer exist.
func Affected(f *fleet.Fleet, hosts []string) []string {
	return affected(f, hosts, f.OnDestroy() == fleet.Keep)
}

func affected(f *fleet.Fleet, hosts []string, keeps bool) []string {
	return lists.Filter(hosts, func(name string) bool {
		host := f.Host(name)
		inRecord := host.Record != hoststate.Untouched && (host.Record != hoststate.Unlisted || !keeps)
		return (inRecord || host.Drained && !keeps) && !f.Settings.Host(name).Gone && !f.Replaced(name)
	})
}

// withdraw also undoes the resource's own things, unless they are to be postponed. What else is due is then in the standings.
func (w *withdrawal) withdraw(ctx context.Context, hosts []string, pace *rollout.Rollout, postpone bool) report.Failures {
	w.res.Shared.purposes.Store(w.Private.ID, w.Purpose())
	problems := w.HeldBack(hosts)
	hosts = problems.Passed(hosts)
	w.FollowMoved(ctx, hosts)
	w.prepare(ctx, hosts)
	sendAndUndo := func(batch []string) report.Failures {
		problems := w.send(ctx, batch)
		maps.Copy(problems, w.run(ctx, problems.Passed(batch), w.route, w.standings, ownThings))
		return problems
	}
	paced := lists.Filter(hosts, func(name string) bool {
		m := w.messages[name]
		return pace != nil && !w.keeps && !m.spared && (m.undoes || w.Host(name).Drained)
	})
	if postpone {
		maps.Copy(problems, w.send(ctx, lists.Without(hosts, paced)))
	} else {
		maps.Copy(problems, sendAndUndo(lists.Without(hosts, paced)))
	}
	// A rollout's steps must surround the undo itself, so it postpones nothing.
	maps.Copy(problems, pace.Run(ctx, rollout.Operation{
		Name: "remove", Route: w.route, Change: sendAndUndo, Excused: connectCodes,
		Mark: func(batch []string, op schemas.RecordOp) report.Failures {
			return w.OnRecord(ctx, schemas.Record{Op: op}, w.Self(), batch, w.route).Failures()
		},
	}, paced))
	return problems
}

// prepare writes the messages, one for all hosts that are alike.
func (w *withdrawal) prepare(ctx context.Context, hosts []string) {
	type key struct {
		memo, legacyMemo, spare string
		record                  hoststate.RecordStatus
		undo                    hoststate.UndoStatus
		renewed                 bool
	}
	declared, successors := w.res.Model.Declarations(), w.successors()
	spares, byKey := w.spares(ctx, hosts, declared), map[key]*message{}
	for _, name := range hosts {
		host, renewed := w.Host(name), w.retry != nil || successors.ByCreate(name)
		k := key{string(host.Memo), string(host.LegacyMemo), strings.Join(spares[name], "\x00"), host.Record, host.Undo, renewed}
		if byKey[k] == nil {
			byKey[k] = w.messageFor(host, declared, spares[name])
			byKey[k].spec.Renewed = renewed
		}
		w.messages[name] = byKey[k]
		w.shareCommand(name, byKey[k].command)
	}
}

// shareCommand lets other resources run the destroy_command. One that is the same for every host serves under any name of theirs.
func (w *withdrawal) shareCommand(name string, command schemas.Spec) {
	if command == nil {
		return
	}
	if common, _ := w.res.Model.UndoCommand(&hoststate.Host{}); reflect.DeepEqual(command, common) {
		name = ""
	}
	w.res.Shared.commands.Store(hostKey{name, w.Private.ID}, command)
}

// spares lists, by host, the things that the same plan declares again: there, or under another name of the machine.
func (w *withdrawal) spares(ctx context.Context, hosts []string, declared []schemas.Declaration) map[string][]string {
	spares := map[string][]string{}
	var machines map[string]dispatch.Machine
	for _, decl := range declared {
		thing := decl.PlannedName()
		demand := w.res.Plan.Demand(thing, w.Private.ID, !w.byLineage)
		wantedOn := func(name string) bool { return demand.On(name) || w.retry != nil && w.retry(name, thing) }
		var newMachines []dispatch.Machine
		if newHosts := lists.Without(demand.NewHosts(), hosts); len(newHosts) > 0 && len(lists.Filter(hosts, wantedOn)) < len(hosts) {
			newMachines = w.IdentifyNew(ctx, newHosts)
			if machines == nil {
				machines = w.IdentifyKnown(ctx, hosts)
			}
		}
		for _, name := range hosts {
			if wantedOn(name) || slices.ContainsFunc(newMachines, machines[name].Is) {
				spares[name] = append(spares[name], thing)
			}
		}
	}
	return spares
}

func (w *withdrawal) messageFor(host *hoststate.Host, declared []schemas.Declaration, spare []string) *message {
	m := &message{spec: schemas.Record{Op: schemas.Withdraw, ByLineage: w.byLineage, Spare: spare}, resource: w.Self()}
	m.resource.Keep, m.spared = w.keeps, len(declared) > 0 && len(spare) == len(declared)
	// What the host has filled in, such as whose crontab it is, can give a thing another name.
	var going []schemas.Declaration
	for n, decl := range catalog.Declarations(w.res.Model.AppliedSpec(host)) {
		if n < len(declared) && slices.Contains(spare, declared[n].PlannedName()) {
			m.spec.Spare = append(slices.Clip(m.spec.Spare), decl.PlannedName())
		} else {
			going = append(going, decl)
		}
	}
	if w.keeps {
		return m
	}
	m.resource.Inherits = w.res.Model.LegacyDeclarations(host)
	command, hasCommand := w.res.Model.UndoCommand(host)
	if hasCommand {
		m.command = command
	}
	switch {
	case host.Record == hoststate.Withdrawn || len(going) == 0: // The record knows all of it already.
	case hasCommand:
		m.resource.Removals = []schemas.Declaration{{Thing: going[0].Thing, Removal: &schemas.UndoStep{Kind: command.Kind()}}}
	case w.OnDestroy() == fleet.Remove:
		m.resource.Removals = Removals(going)
	}
	for _, decl := range going {
		if decl.Purge != nil && w.purges {
			m.spec.Purges = append(m.spec.Purges, schemas.Declaration{Thing: decl.Thing, Purge: decl.Purge})
		}
	}
	m.undoes = m.carriesUndos() || host.Undo == hoststate.Undoable ||
		host.Record == hoststate.Unsure && !w.res.RunsOnce || host.Record == hoststate.Withdrawn && host.Phase != hoststate.Delegated
	return m
}

// Removals asks for things to go, whoever made them.
func Removals(declarations []schemas.Declaration) (removals []schemas.Declaration) {
	for _, decl := range declarations {
		if decl.Removal != nil {
			removals = append(removals, schemas.Declaration{Thing: decl.Thing, Needs: decl.Needs, Removal: decl.Removal})
		}
	}
	return removals
}

// send tells the hosts' records, and notes what a record that cannot be used has left in place.
func (w *withdrawal) send(ctx context.Context, hosts []string) report.Failures {
	all := w.Do(ctx, dispatch.BatchEqual(hosts, w.route, func(name string) broker.Request {
		m := w.messages[name]
		return broker.Request{Action: schemas.Converge, Spec: m.spec, Resource: new(m.resource), Purpose: w.Purpose(), Timeout: w.Timeout()}
	})...)
	problems := all.Failures()
	var again []string
	for _, name := range problems.Passed(hosts) {
		host, m, standing := w.Host(name), w.messages[name], all[name].Standing
		switch legacyMemo := hoststate.NoteIn(standing).Memo; {
		case standing == nil:
			problems[name] = errOldWorker
			continue
		case standing.Fault != nil && standing.Fault.Unwritable && host.Record != hoststate.Recorded && m.carriesUndos():
			if failure := w.undoWithoutRecord(ctx, name, m); failure != nil {
				problems[name] = failure
			}
		case w.keeps || m.spared:
		case standing.Fault != nil && (m.undoes || host.Undo != hoststate.NoUndo):
			w.Leave(name, standing.Fault.Message)
		case legacyMemo != nil && !w.res.RunsOnce:
			host.LegacyMemo, again = legacyMemo, append(again, name)
			continue
		case host.Undo == hoststate.UndoLost || standing.New && host.Record == hoststate.Recorded && host.Undo == hoststate.Undoable:
			if len(m.resource.Removals) == 0 {
				w.Leave(name, "the host's record does not say what this resource had made; if anything is there, remove it by hand")
			}
		}
		w.standings[name] = standing
		if problems[name] == nil {
			host.Withdraw(all[name].Target.Sudo)
		}
	}
	if len(again) > 0 {
		w.prepare(ctx, again)
		maps.Copy(problems, w.send(ctx, again))
	}
	return problems
}

// noteUnmanaged tells the history of the hosts that the resource has left with no job there, such as one that was renamed or forgotten.
// If it fails, tfsystem drift only goes on checking them.
func (w *withdrawal) noteUnmanaged(ctx context.Context, note recheck.Unmanaged, left []string) {
	silent := lists.Filter(left, func(name string) bool { return w.standings[name] == nil })
	w.DoBookkeeping(ctx, w.Request(schemas.Converge, note, silent, func(name string) broker.Recipient {
		return broker.Recipient{Target: w.To(name).Target, Access: &noAccess}
	}))
}

// noAccess serves jobs that dial no host.
var noAccess schemas.Access

// undoWithoutRecord serves an account that has never had a record, and so can only go by what the state and the configuration say.
func (w *withdrawal) undoWithoutRecord(ctx context.Context, name string, m *message) *schemas.Failure {
	steps := map[string]*schemas.UndoStep{}
	for _, decl := range m.resource.Inherits {
		steps[decl.Thing] = decl.Undo
	}
	for _, decl := range m.resource.Removals {
		steps[decl.Thing] = catalog.ForcedRemoval(steps[decl.Thing], decl.Removal)
	}
	for _, decl := range m.spec.Purges {
		if steps[decl.Thing] != nil {
			steps[decl.Thing] = catalog.ForcedRemoval(steps[decl.Thing], decl.Purge)
		}
	}
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) } // So a file goes before its directory.
	for _, thing := range slices.SortedFunc(maps.Keys(steps), longestFirst) {
		spec, err := w.specOf(name, schemas.Undo{Step: *steps[thing], Resource: w.Self().ResourceName})
		if err != nil {
			return schemas.AsFailure(err)
		}
		if failure := w.Do(ctx, w.Request(schemas.Converge, spec, []string{name}, w.route))[name].Failure; failure != nil {
			return failure
		}
	}
	return nil
}
