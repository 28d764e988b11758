package lifecycle

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const (
	pendingAdvice = "The host has left this resource, and will be undone when it answers. " +
		"If it no longer exists, mark it gone = true in the provider's inventory, or set forget_dropped = true."
	laterAdvice = "The resources that have yet to drop this host will try again, and so will the next apply."
)

var (
	wasSilent   = schemas.Failf(schemas.CodeUnreachable, "it did not answer during the plan")
	mayBeMember = schemas.Failf(schemas.CodeCanceled, "not undone yet, since a new host that did not answer may be the same machine")
)

// drop undoes the resource on the hosts that have left it. One that does not answer never fails the apply.
//
// Terraform updates resources in the order of their creation, the reverse of what an undo needs. So each only
// withdraws, and the last to drop a host undoes all of them there, the newest first.
func (a *application) drop(ctx context.Context) {
	leaving := slices.Concat(a.dropped, a.pending)
	if len(leaving) == 0 {
		return
	}
	w := a.former(ctx).newWithdrawal(ctx, a.diagnostics)
	w.keeps = w.keeps || a.session.settings.KeepDropped
	a.session.undos.timeouts.Store(a.ledger.ID, a.timeout())
	visit := w.concerned(kinds.Without(leaving, slices.Collect(maps.Values(a.renamed))))
	problems := a.mustWait(visit)
	maps.Copy(problems, w.run(ctx, problems.spare(visit), a.rollout, true))

	last, later := a.findLast(w, problems.spare(leaving))
	if !a.session.settings.KeepDropped {
		maps.Copy(problems, a.undoAll(ctx, w, last))
	}
	w.report(w.standings)

	for _, name := range leaving {
		switch host := a.ledger.Hosts[name]; {
		case problems[name] != nil:
			host.Drop(nil)
		case later[name]:
			host.HandOn()
		default:
			delete(a.ledger.Hosts, name)
		}
	}
	a.reportDrop(w, problems)
}

// former is the resource as the hosts that leave last had it, with the way in and the wishes for its undo of today.
func (a *application) former(ctx context.Context) *instance {
	merged := maps.Clone(a.values)
	for name := range a.Attributes {
		if name != "destroy_command" {
			merged[name] = a.prior.values[name]
		}
	}
	merged["hosts"], merged["host"] = a.prior.values["hosts"], a.prior.values["host"]
	return cmp.Or(a.with(ctx, merged), a.instance)
}

// mustWait finds the hosts that may not have left at all. A list of hosts can be made of those that answered.
func (a *application) mustWait(hosts []string) failures {
	waiting := failures{}
	for _, name := range hosts {
		switch sight := a.ledger.Hosts[name].Sight; {
		case sight.Silent():
			waiting[name] = sight.Problem
		case a.session.wasSilent(name):
			waiting[name] = wasSilent
		case a.unidentified:
			waiting[name] = mayBeMember
		}
	}
	return waiting
}

// findLast picks the hosts that no other resource has yet to drop. later has those of the rest that the ledger must keep.
func (a *application) findLast(w *withdrawal, hosts []string) (last []string, later map[string]bool) {
	later = map[string]bool{}
	for _, name := range hosts {
		standing := w.standings[name]
		droppers, known := a.plan.Droppers(name)
		// Without the plan, a host that has left a group leaves all the resources that name the same groups.
		guessed := !known && standing != nil && standing.Siblings > 0 && slices.Contains(a.dropped, name) && tags(a.selectors()) == tags(a.prior.selectors())
		if a.session.drops.finish(name, a.ledger.ID, droppers, standing != nil, w.toSameMachine(name).Target.Sudo) && !guessed {
			last = append(last, name)
			continue
		}
		a.session.undos.putOff.Store(hostThing{name, a.ledger.ID}, true)
		later[name] = standing != nil && standing.Undoable && (guessed || a.RunsOnce)
	}
	return last, later
}

// undoAll goes through the record of each account that has withdrawn. Root's comes last, since it has the others' homes and logins.
func (a *application) undoAll(ctx context.Context, w *withdrawal, hosts []string) failures {
	problems := failures{}
	for _, sudo := range []bool{false, true} {
		w.route = func(name string) broker.Recipient {
			recipient := w.toSameMachine(name)
			recipient.Target.Sudo = sudo
			return recipient
		}
		visit := keep(problems.spare(hosts), func(name string) bool { return a.session.drops.hasWithdrawn(name, sudo) })
		// Others may have withdrawn since this resource last heard from the record.
		all := w.tell(ctx, visit, w.route, func(string) (schemas.Record, schemas.Resource) { return schemas.Record{Op: schemas.Due}, w.own })
		maps.Copy(problems, all.failures())
		standings := map[string]*schemas.Standing{}
		for _, name := range problems.spare(visit) {
			standings[name] = all[name].Standing
		}
		maps.Copy(problems, w.undo(ctx, problems.spare(visit), standings, allThings))
		for name, standing := range standings {
			if standing != nil && w.standings[name] != nil && w.toSameMachine(name).Target.Sudo == sudo {
				w.standings[name] = standing
			}
		}
	}
	return problems
}

func (a *application) reportDrop(w *withdrawal, problems failures) {
	a.diagnostics.Append(a.session.outages.errors(problems, a.thing())...)
	held := a.held(slices.Collect(maps.Keys(problems)))
	heldBack := problems.extract(func(name string, failure *schemas.Failure) bool {
		return failure == mayBeMember || failure == held[name] && !cannotConnect(name, failure)
	})
	lost, advice := problems.extract(cannotConnect), pendingAdvice
	for name, failure := range lost {
		switch a.ledger.Hosts[name].Drop(failure); {
		case w.keeps:
			delete(a.ledger.Hosts, name)
			delete(lost, name)
		case a.session.settings.ForgetDropped:
			delete(a.ledger.Hosts, name)
			advice = forgottenAdvice
		}
	}
	// Without the plan an undo can come too early, and an error would keep those that it waits for from running.
	early := problems.extract(func(name string, _ *schemas.Failure) bool {
		_, known := a.plan.Droppers(name)
		return !known && a.rollout == nil && slices.Contains(a.dropped, name) && w.standings[name] != nil && w.standings[name].Others > 0
	})
	for name := range early {
		a.ledger.Hosts[name].HandOn()
	}
	a.diagnostics.Append(slices.Concat(
		lost.warnings(a.thing(), advice), heldBack.warnings(a.thing(), ""), early.warnings(a.thing(), laterAdvice),
		a.rollout.judge(problems, a.thing(), keepAdvice))...)
}

// drops follows the resources of one apply as they drop hosts.
type drops struct {
	mu sync.Mutex
	// done has a hostThing for each resource's id, and accounts says whether any has withdrawn, with sudo or without.
	done     map[hostThing]bool
	accounts map[hostAccount]bool
}

type hostAccount struct {
	host string
	sudo bool
}

// finish reports whether the resource is the last of droppers.
func (d *drops) finish(host, id string, droppers []string, withdrew, sudo bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.done == nil {
		d.done, d.accounts = map[hostThing]bool{}, map[hostAccount]bool{}
	}
	if d.done[hostThing{host, id}] = true; withdrew {
		d.accounts[hostAccount{host, sudo}] = true
	}
	return !slices.ContainsFunc(droppers, func(other string) bool { return !d.done[hostThing{host, other}] })
}

func (d *drops) hasWithdrawn(host string, sudo bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.accounts[hostAccount{host, sudo}]
}
