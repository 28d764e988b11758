package lifecycle

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/schemas"
)

const (
	pendingAdvice = "The host has left this resource, and will be undone when it answers. " +
		"If it no longer exists, mark it gone = true in the provider's inventory, or set forget_dropped = true."
	forgottenAdvice = "The resource was not undone there, and the host is now forgotten."
	keepAdvice      = `This is the undo of the resource. To go on without it, first apply on_destroy = "keep".`
	goneAdvice      = "If the machine no longer exists, mark it gone = true in the provider's inventory."
)

// Delete keeps the hosts that it could not undo in the ledger, so that the next try is for those alone.
func (m *managed) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	i, diagnostics := m.load(ctx, req.State.Raw, req.Private)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	problems := i.undo(ctx, slices.Sorted(maps.Keys(i.ledger.Hosts)), i.readRollout(len(i.ledger.Hosts)))
	lost := problems.extract(cannotConnect)
	forgotten := lost.extract(func(name string, _ *schemas.Failure) bool {
		return i.ledger.Hosts[name].Dropped || i.isFleet() && m.session.settings.ForgetDropped
	})
	resp.Diagnostics.Append(slices.Concat(
		forgotten.warnings(i.thing(), forgottenAdvice), lost.errors(i.thing(), goneAdvice), problems.errors(i.thing(), keepAdvice))...)
	if resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(i.ledger.save(ctx, resp.Private)...)
	}
}

// drop undoes the resource on the hosts that have left it. One that does not answer never fails the apply.
func (a *application) drop(ctx context.Context) {
	leaving := a.handOver(slices.Concat(a.dropped, a.pending))
	heldBack := a.held(leaving)
	problems := a.undo(ctx, leaving, a.rollout)
	for name := range problems {
		a.ledger.Hosts[name].Dropped, a.ledger.Hosts[name].Problem = true, nil
	}
	heldBack = problems.extract(func(name string, failure *schemas.Failure) bool {
		return heldBack[name] != nil && !cannotConnect(name, failure)
	})
	lost, advice := problems.extract(cannotConnect), pendingAdvice
	for name, failure := range lost {
		a.ledger.Hosts[name].Problem = failure
		if a.session.settings.ForgetDropped {
			delete(a.ledger.Hosts, name)
			advice = forgottenAdvice
		}
	}
	a.diagnostics.Append(slices.Concat(
		lost.warnings(a.thing(), advice), heldBack.warnings(a.thing(), ""), a.rollout.judge(problems, a.thing(), keepAdvice))...)
}

// handOver spares the machines that stay in the resource under another name, and returns the rest.
func (a *application) handOver(leaving []string) []string {
	if len(leaving) == 0 {
		return nil
	}
	heirs := map[schemas.Machine]*record{}
	for _, name := range a.members {
		// A command that has run under both names is undone under each.
		if host := a.ledger.Hosts[name]; host.Machine.HostKey != "" && (!a.RunsOnce || host.Memo == nil) {
			heirs[host.Machine] = host
		}
	}
	return slices.DeleteFunc(leaving, func(name string) bool {
		host := a.ledger.Hosts[name]
		heir := heirs[host.Machine]
		if heir == nil {
			return false
		}
		if !a.owns(heir.Memo) {
			heir.Memo, heir.Stamp = host.Memo, host.Stamp
		}
		delete(a.ledger.Hosts, name)
		return true
	})
}

// owns reports whether a memo records anything to take back.
func (i *instance) owns(memo json.RawMessage) bool {
	_, something := i.subject.undo(memo, false)
	return memo != nil && something
}

// undo takes the resource off hosts, and those hosts out of the ledger but for the failures.
func (i *instance) undo(ctx context.Context, hosts []string, pace *rollout) failures {
	problems := failures{}
	defer func() {
		for _, name := range hosts {
			if problems[name] == nil {
				delete(i.ledger.Hosts, name)
			}
		}
	}()
	policy := i.values.text("on_destroy")
	visit := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool {
		host, now := i.ledger.Hosts[name], i.session.settings.Host(name)
		return policy == "keep" || host.Memo == nil && !host.Drained || now.Gone || host.replaced(now.Target)
	})
	maps.Copy(problems, i.held(visit))
	visit = problems.spare(visit)
	i.followMoved(ctx, visit)

	var noted []string
	if !i.RunsOnce {
		var taken []string
		var done func()
		visit, taken, done = i.session.guard.beginUndo(i.identity(), visit, i.ledger)
		defer done()
		i.bequeath(ctx, taken)
		noted = i.inherit(ctx, visit)
	}
	errandOf := i.undoErrands(visit, policy == "remove")
	maps.Copy(problems, pace.run(ctx, operation{
		name: "remove", route: i.toSameMachine,
		change:  func(batch []string) failures { return i.takeOff(ctx, batch, errandOf) },
		excused: cannotConnect,
	}, keep(visit, func(name string) bool { return errandOf[name] != nil || i.ledger.Hosts[name].Drained })))
	i.removeNotes(ctx, noted) // The ledger has what they said.
	return problems
}

// undoErrands leaves out the hosts that have nothing to undo.
func (i *instance) undoErrands(hosts []string, force bool) map[string]*errand {
	errandOf, alike := map[string]*errand{}, map[string]*errand{}
	for _, name := range hosts {
		memo := i.ledger.Hosts[name].Memo
		if _, seen := alike[string(memo)]; !seen {
			alike[string(memo)] = nil
			if spec, something := i.subject.undo(memo, force); something && memo != nil {
				alike[string(memo)] = &errand{spec: spec, need: Now}
			}
		}
		errandOf[name] = alike[string(memo)]
	}
	return errandOf
}

func (i *instance) takeOff(ctx context.Context, hosts []string, errandOf map[string]*errand) failures {
	problems := i.session.do(ctx, i.requests(schemas.Converge, gather(hosts, errandOf), i.toSameMachine)...).failures()
	for _, name := range problems.spare(hosts) {
		// If a rollout's check now fails, the record stays, and must not be undone twice.
		i.ledger.Hosts[name].Memo, i.ledger.Hosts[name].Owed = nil, "undone"
	}
	return problems
}

// followMoved takes the new address of each host that is still the same machine there.
func (i *instance) followMoved(ctx context.Context, hosts []string) {
	moved := slices.DeleteFunc(slices.Clone(hosts), func(name string) bool {
		target := i.session.settings.Host(name).Target
		// A host that has left the inventory has no new address.
		return target.Address == "" || !i.ledger.Hosts[name].moved(target)
	})
	for name, result := range i.ping(ctx, moved, i.toMember) {
		if host := i.ledger.Hosts[name]; result.Failure == nil && result.Machine.HostKey == host.Machine.HostKey {
			host.meet(result.Target, result.Machine)
		}
	}
}
