package undo

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/recheck"
)

const (
	// PendingAdvice goes with the failure of a dropped host that does not answer.
	PendingAdvice = "The host has left this resource, and will be undone when it answers. " +
		"If it no longer exists, mark it gone = true in the provider's inventory, or set forget_dropped = true."
	laterAdvice = "The resources that have yet to drop this host will try again, and so will the next apply."
)

var errMayBeMember = schemas.Failf(schemas.CodeCanceled, "not undone yet, since a new host that did not answer may be the same machine")

// Update is the change by which hosts leave a resource.
type Update struct {
	// Key names the resource as it is to be.
	Key     string
	Diff    *fleet.Diff
	Rollout *rollout.Rollout
	// Renamed are the leaving hosts whose machines stay under another name. Unidentified says that there may be more, since a new host did not answer.
	Renamed      []string
	Unidentified bool
	// SameSelectors says that hosts is written as before, so that they have left one of its groups.
	SameSelectors bool
}

// drop is the withdrawal from the hosts that leave in an update.
type drop struct {
	*withdrawal
	Update
}

// Drop undoes a resource on the hosts that leave it. One that does not answer never fails the apply.
//
// Terraform updates resources in the order of their creation, the reverse of what an undo needs. So each only
// withdraws, and the last to drop a host undoes all of them there, the newest first.
func Drop(ctx context.Context, former Resource, update Update) diag.Diagnostics {
	d, leaving := drop{newWithdrawal(former), update}, update.Diff.Leaving()
	d.keeps = d.KeepsDropped()
	beyondLimit := lists.Except(affected(d.Fleet, lists.Without(leaving, d.Renamed), d.keeps), d.Settings.Reaches)
	for _, name := range beyondLimit {
		d.Host(name).Drop(nil)
	}
	leaving = lists.Without(leaving, beyondLimit)
	former.Shared.timeouts.Store(d.Private.ID, d.Timeout())
	hosts := affected(d.Fleet, lists.Without(leaving, d.Renamed), d.keeps)
	problems := d.mustWait(hosts)
	maps.Copy(problems, d.withdraw(ctx, problems.Passed(hosts), d.Rollout, true))

	last, delegated := d.findLast(problems.Passed(leaving))
	if !d.Settings.KeepDropped {
		maps.Copy(problems, d.undoAll(ctx, last))
	}
	for _, name := range leaving {
		switch {
		case problems[name] != nil:
			d.Host(name).Drop(nil)
		case delegated[name]:
			d.Host(name).Delegate()
		default:
			delete(d.Private.Hosts, name)
		}
	}
	diagnostics := append(d.Warnings(), d.settle(problems)...)
	left := lists.Filter(leaving, func(name string) bool { return d.Host(name) == nil })
	gone := lists.Without(left, d.Renamed)
	d.noteUnmanaged(ctx, recheck.Unmanaged{}, gone)
	d.noteUnmanaged(ctx, recheck.Unmanaged{Renamed: true}, lists.Without(left, gone))
	return diagnostics
}

// mustWait finds the hosts that may not have left at all. A list of hosts can be made of those that answered.
func (d drop) mustWait(hosts []string) report.Failures {
	waiting := report.Failures{}
	for _, name := range hosts {
		switch host := d.Host(name); {
		case host.Unreachable():
			waiting[name] = host.Observed.Problem
		case d.WasUnreachable(name):
			waiting[name] = dispatch.ErrWasUnreachable
		case d.Unidentified:
			waiting[name] = errMayBeMember
		}
	}
	return waiting
}

// findLast picks the hosts that no other resource has yet to drop. delegated has those of the rest that the private state must keep.
func (d drop) findLast(hosts []string) (last []string, delegated map[string]bool) {
	delegated = map[string]bool{}
	for _, name := range hosts {
		standing := d.standings[name]
		droppers, known := d.res.Plan.Droppers(name)
		// Without the plan, a host that has left a group leaves all the resources that name the same groups.
		othersFollow := !known && standing != nil && standing.Siblings > 0 && slices.Contains(d.Diff.Dropped, name) && d.SameSelectors
		if d.res.Shared.drops.finish(name, d.Private.ID, droppers, standing != nil, d.route(name).Target.Sudo) && !othersFollow {
			last = append(last, name)
			continue
		}
		d.res.Shared.postponed.Store(hostKey{name, d.Private.ID}, true)
		delegated[name] = standing != nil && standing.Undoable && (othersFollow || d.res.RunsOnce)
	}
	return last, delegated
}

// undoAll goes through the record of each account that has withdrawn. Root's comes last, since it has the others' homes and logins.
func (d drop) undoAll(ctx context.Context, hosts []string) report.Failures {
	problems := report.Failures{}
	for _, sudo := range []bool{false, true} {
		route := d.route.WithSudo(sudo)
		withdrawn := lists.Filter(problems.Passed(hosts), func(name string) bool { return d.res.Shared.drops.hasWithdrawn(name, sudo) })
		// Others may have withdrawn since this resource last read the record.
		all := d.OnRecord(ctx, schemas.Record{Op: schemas.Due}, d.Self(), withdrawn, route)
		maps.Copy(problems, all.Failures())
		standings := map[string]*schemas.Standing{}
		for _, name := range problems.Passed(withdrawn) {
			standings[name] = all[name].Standing
		}
		maps.Copy(problems, d.run(ctx, problems.Passed(withdrawn), route, standings, allThings))
		for name, standing := range standings {
			if standing != nil && d.standings[name] != nil && d.route(name).Target.Sudo == sudo {
				d.standings[name] = standing
			}
		}
	}
	return problems
}

// settle decides what becomes of each host that was not undone, and whether that is an error.
func (d drop) settle(problems report.Failures) diag.Diagnostics {
	ofQueue := d.QueueErrors(problems, d.Key)
	unreached, advice := problems.TakeCode(connectCodes...), PendingAdvice
	for name, failure := range unreached {
		switch {
		case d.keeps:
			delete(d.Private.Hosts, name)
			delete(unreached, name)
		case d.Settings.ForgetDropped:
			delete(d.Private.Hosts, name)
			advice = forgottenAdvice
		default:
			d.Host(name).Drop(failure)
		}
	}
	reasons := d.HeldBack(slices.Collect(maps.Keys(problems)))
	heldBack := problems.Take(func(name string, failure *schemas.Failure) bool {
		return failure == errMayBeMember || failure == reasons[name]
	})
	// Without the plan an undo can come too early, and an error would keep those that it waits for from running.
	early := problems.Take(func(name string, _ *schemas.Failure) bool {
		_, known := d.res.Plan.Droppers(name)
		return !known && d.Rollout == nil && slices.Contains(d.Diff.Dropped, name) && d.standings[name] != nil && d.standings[name].Others > 0
	})
	for name := range early {
		d.Host(name).Delegate()
	}
	return slices.Concat(ofQueue, unreached.Warnings(d.Key, advice), heldBack.Warnings(d.Key, ""), early.Warnings(d.Key, laterAdvice),
		d.Rollout.Report(problems, d.Key, keepAdvice))
}

// dropProgress follows the resources of one apply as they drop hosts.
type dropProgress struct {
	mu sync.Mutex
	// done has the id of each resource that has dropped a host, and withdrawn each account that any has withdrawn from.
	done      map[hostKey]bool
	withdrawn map[hostAccount]bool
}

type hostAccount struct {
	host string
	sudo bool
}

// finish reports whether the resource is the last of droppers.
func (p *dropProgress) finish(host, id string, droppers []string, withdrew, sudo bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done == nil {
		p.done, p.withdrawn = map[hostKey]bool{}, map[hostAccount]bool{}
	}
	p.done[hostKey{host, id}] = true
	if withdrew {
		p.withdrawn[hostAccount{host, sudo}] = true
	}
	return !slices.ContainsFunc(droppers, func(other string) bool { return !p.done[hostKey{host, other}] })
}

func (p *dropProgress) hasWithdrawn(host string, sudo bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.withdrawn[hostAccount{host, sudo}]
}
