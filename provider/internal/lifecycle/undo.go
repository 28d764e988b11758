package lifecycle

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// withdrawal takes a resource off some hosts. Their records say what is then to be undone, and a sweep does that.
type withdrawal struct {
	*sweep
	// keeps leaves the things as they are. purges lets recursive and remove_home count.
	keeps, purges bool
	// byLineage says that the resource's id is not known.
	byLineage bool
	// wanted reports whether the create that follows declares a thing on a host. It may be nil.
	wanted func(host, thing string) bool

	farewells map[string]*farewell
	standings map[string]*schemas.Standing
}

// farewell is what one host's record is told.
type farewell struct {
	spec     schemas.Record
	resource schemas.Resource
	// undoes says that something may have to be taken back, and spared that the same plan wants it all again.
	undoes, spared bool
}

func (i *instance) newWithdrawal(ctx context.Context, diagnostics *diag.Diagnostics) *withdrawal {
	w := &withdrawal{
		sweep: i.asApplied(ctx).newSweep(i.toSameMachine, diagnostics), keeps: i.values.text("on_destroy") == "keep",
		farewells: map[string]*farewell{}, standings: map[string]*schemas.Standing{},
	}
	return w
}

// concerned leaves out the hosts that hold nothing of the resource, or no longer exist.
func (w *withdrawal) concerned(hosts []string) []string {
	return keep(hosts, func(name string) bool {
		host, now := w.ledger.Hosts[name], w.session.settings.Host(name)
		inRecord := host.Trace != hoststate.Untouched && (host.Trace != hoststate.Unlisted || !w.keeps)
		return (inRecord || host.Drained && !w.keeps) && !now.Gone && !host.Route.Replaced(now.Target)
	})
}

// run withdraws the resource, and undoes its own things unless wait is set. Those of others are then in the standings.
func (w *withdrawal) run(ctx context.Context, hosts []string, pace *rollout, wait bool) failures {
	problems := w.held(hosts)
	hosts = problems.spare(hosts)
	w.followMoved(ctx, hosts)
	w.prepare(ctx, hosts)
	withdraw := func(waits bool) func([]string) failures {
		return func(batch []string) failures {
			problems := w.withdraw(ctx, batch)
			if !waits {
				maps.Copy(problems, w.undo(ctx, problems.spare(batch), w.standings, ownThings))
			}
			return problems
		}
	}
	paced := keep(hosts, func(name string) bool {
		f := w.farewells[name]
		return pace != nil && !w.keeps && !f.spared && (f.undoes || w.ledger.Hosts[name].Drained)
	})
	maps.Copy(problems, withdraw(wait)(kinds.Without(hosts, paced)))
	// A rollout's steps must surround the undo itself.
	maps.Copy(problems, pace.run(ctx, operation{
		name: "remove", route: w.toSameMachine, change: withdraw(false), excused: cannotConnect,
		mark: func(batch []string, op schemas.RecordOp) failures {
			return w.tell(ctx, batch, w.toSameMachine, func(string) (schemas.Record, schemas.Resource) { return schemas.Record{Op: op}, w.own }).failures()
		},
	}, paced))
	return problems
}

func (w *withdrawal) prepare(ctx context.Context, hosts []string) {
	static := w.declarations()
	spares := w.spares(ctx, hosts, static)
	alike, successors := map[string]*farewell{}, w.successors()
	for _, name := range hosts {
		host := w.ledger.Hosts[name]
		renewed := w.wanted != nil || successors.Anew(name)
		looks := strings.Join(append([]string{strconv.FormatBool(renewed), string(host.Memo), string(host.Inherited), string(host.Trace), string(host.Stake)}, spares[name]...), "\x00")
		if alike[looks] == nil {
			alike[looks] = w.farewellOf(host, static, spares[name])
			alike[looks].spec.Renewed = renewed
		}
		w.farewells[name] = alike[looks]
	}
}

// spares lists, by host, the things that the same plan declares again.
func (w *withdrawal) spares(ctx context.Context, hosts []string, declarations []schemas.Declaration) map[string][]string {
	spares := map[string][]string{}
	var machines map[string]machine
	for _, decl := range declarations {
		thing := decl.PlannedName()
		claim := w.plan.ClaimOn(thing, w.ledger.ID, !w.byLineage)
		wantedOn := func(name string) bool { return claim.On(name) || w.wanted != nil && w.wanted(name, thing) }
		var newcomers []machine
		if strangers := kinds.Without(claim.NewHosts(), hosts); len(strangers) > 0 && len(keep(hosts, wantedOn)) < len(hosts) {
			if newcomers = w.session.newcomers.identify(ctx, w.reach, strangers); machines == nil {
				machines = w.identifyKnown(ctx, hosts)
			}
		}
		for _, name := range hosts {
			if wantedOn(name) || slices.ContainsFunc(newcomers, machines[name].is) {
				spares[name] = append(spares[name], thing)
			}
		}
	}
	return spares
}

func (w *withdrawal) farewellOf(host *hoststate.Host, static []schemas.Declaration, spare []string) *farewell {
	f := &farewell{spec: schemas.Record{Op: schemas.Withdraw, ByLineage: w.byLineage, Spare: spare}, resource: w.own}
	f.resource.Keep, f.spared = w.keeps, len(static) > 0 && len(spare) == len(static)
	// What the host has filled in, such as whose crontab it is, can give a thing another name.
	spec, _ := w.subject.want(situation{Purpose: Leave, Memo: host.Memo})
	var going []schemas.Declaration
	for n, decl := range schemas.DeclarationsOf(spec) {
		if n < len(static) && slices.Contains(spare, static[n].PlannedName()) {
			f.spec.Spare = append(slices.Clip(f.spec.Spare), decl.PlannedName())
		} else {
			going = append(going, decl)
		}
	}
	if w.keeps {
		return f
	}
	f.resource.Inherits = w.inheritance(host)
	command, undoesItself := w.subject.undo(host.Memo)
	if undoesItself {
		w.session.undos.offer(w.ledger.ID, command)
	}
	switch {
	case host.Trace == hoststate.Withdrawn || len(going) == 0: // The record has heard it all.
	case undoesItself:
		f.resource.Removals = []schemas.Declaration{{Thing: going[0].Thing, Removal: &schemas.UndoStep{Kind: command.Kind()}}}
	case w.values.text("on_destroy") == "remove":
		f.resource.Removals = removalsOf(going)
	}
	for _, decl := range going {
		if decl.Purge != nil && w.purges {
			f.spec.Purges = append(f.spec.Purges, schemas.Declaration{Thing: decl.Thing, Purge: decl.Purge})
		}
	}
	f.undoes = len(f.resource.Inherits)+len(f.resource.Removals) > 0 || host.Stake == hoststate.Undoable ||
		host.Trace == hoststate.Unsure && !w.RunsOnce || host.Trace == hoststate.Withdrawn && host.Phase != hoststate.HandedOn
	return f
}

// withdraw tells the hosts' records, and says what a record that cannot be used has left in place.
func (w *withdrawal) withdraw(ctx context.Context, hosts []string) failures {
	problems, noted := failures{}, []string(nil)
	for name, result := range w.tell(ctx, hosts, w.toSameMachine, func(name string) (schemas.Record, schemas.Resource) {
		return w.farewells[name].spec, w.farewells[name].resource
	}) {
		host, f, standing := w.ledger.Hosts[name], w.farewells[name], result.Standing
		if problems[name] = result.Failure; result.Failure != nil {
			continue
		}
		switch left := noteIn(standing).Memo; {
		case standing == nil:
			problems[name] = errOldWorker
			continue
		case standing.Fault != nil && standing.Fault.Unwritable && host.Trace != hoststate.Recorded && len(f.resource.Inherits)+len(f.resource.Removals) > 0:
			problems[name] = w.undoUnrecorded(ctx, name, f)
		case w.keeps || f.spared:
		case standing.Fault != nil && (f.undoes || host.Stake != hoststate.Nothing):
			w.leave(name, standing.Fault.Message)
		case left != nil && !w.RunsOnce:
			host.Inherited, noted = left, append(noted, name)
			continue
		case host.Stake == hoststate.Forgotten || standing.New && host.Trace == hoststate.Recorded && host.Stake == hoststate.Undoable:
			if len(f.resource.Removals) == 0 {
				w.leave(name, "the host's record does not say what this resource had made; if anything is there, remove it by hand")
			}
		}
		if w.standings[name] = standing; problems[name] == nil {
			host.Withdraw(result.Target.Sudo)
		}
	}
	maps.DeleteFunc(problems, func(_ string, failure *schemas.Failure) bool { return failure == nil })
	if len(noted) > 0 {
		w.prepare(ctx, noted)
		maps.Copy(problems, w.withdraw(ctx, noted))
	}
	return problems
}

var errOldWorker = schemas.Failf(schemas.CodeInvalid, "the worker keeps no record on hosts; upgrade it")

// undoUnrecorded serves an account that has never had a record, and so can only go by what the state and the configuration say.
func (w *withdrawal) undoUnrecorded(ctx context.Context, name string, f *farewell) *schemas.Failure {
	steps := map[string]*schemas.UndoStep{}
	for _, decl := range f.resource.Inherits {
		steps[decl.Thing] = decl.Undo
	}
	for _, decl := range f.resource.Removals {
		steps[decl.Thing] = kinds.Forced(steps[decl.Thing], decl.Removal)
	}
	for _, decl := range f.spec.Purges {
		if steps[decl.Thing] != nil {
			steps[decl.Thing] = decl.Purge
		}
	}
	for _, thing := range slices.SortedFunc(maps.Keys(steps), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		spec, err := w.specOf(schemas.Undo{Step: *steps[thing], Resource: w.own.ResourceName})
		if err != nil {
			return schemas.AsFailure(err)
		}
		if failure := w.session.do(ctx, w.request(schemas.Converge, spec, []string{name}, w.toSameMachine))[name].Failure; failure != nil {
			return failure
		}
	}
	return nil
}

// followMoved takes the new address of each host that is still the same machine there.
func (i *instance) followMoved(ctx context.Context, hosts []string) {
	moved := keep(hosts, func(name string) bool {
		target := i.session.settings.Host(name).Target
		// A host that has left the inventory has no new address.
		return target.Address != "" && i.ledger.Hosts[name].Route.Moved(target)
	})
	for name, result := range i.ping(ctx, moved, i.toMember) {
		if host := i.ledger.Hosts[name]; result.Failure == nil && result.Machine.HostKey == host.Route.Machine.HostKey {
			host.Meet(result.Target, result.Machine)
		}
	}
}

// tell sends each host's record what say has for it.
func (i *instance) tell(
	ctx context.Context, hosts []string, route func(string) broker.Recipient, say func(host string) (schemas.Record, schemas.Resource),
) results {
	var requests requestSet
	for _, name := range hosts {
		spec, resource := say(name)
		action := schemas.Observe
		if spec.Changes() {
			action = schemas.Converge
		}
		requests.add(broker.Request{Action: action, Spec: spec, Resource: &resource, Timeout: i.timeout()}, route(name))
	}
	return i.session.do(ctx, requests.all...)
}
