package lifecycle

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

const (
	silentAdvice    = `The state is kept. If the machine no longer exists, mark it gone = true in the provider's inventory; to go on without it, set on_unreachable = "warn".`
	lostHostsAdvice = "That happens when the provider is killed during an update. A host that has left may not have been undone: " +
		"add it again, apply, and then take it out."
	skippedAdvice = "It is left as it is until it answers."
)

func (m *managed) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	i, diagnostics := m.load(ctx, req.State.Raw, req.Private)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	switch i.releaseLedger(); {
	case i.ledger.Applied != nil:
		return
	case i.ledger.Unfinished: // It is only ever destroyed, or untainted and then applied.
		m.session.renames.unfinished.Store(i.Name+" "+i.thing(), true)
		if private, err := i.ledger.encode(); err == nil {
			m.session.plans.AddUnfinished(i.ledger.ID, private)
		}
		return
	}
	m.session.plans.Add(plannedReplacement(i.ledger.ID)) // So it stays if it is tainted, and the plan does not see it.
	if i.ledger.Importing {
		resp.Diagnostics.Append(i.finishImport(ctx)...)
	} else if problems := i.refresh(ctx); !i.isFleet() {
		if m.session.settings.Host(i.values.text("host")).Gone {
			resp.State.RemoveResource(ctx)
			return
		}
		resp.Diagnostics.Append(i.reportRead(problems)...)
	} else if unqueued := problems.extract(isUnqueued); len(unqueued) == len(i.ledger.Hosts) {
		// A refresh that looked at nothing must fail even if no plan follows it.
		resp.Diagnostics.Append(m.session.outages.refreshErrors(unqueued, i.thing())...)
	}
	if resp.Diagnostics.HasError() {
		return
	}
	if i.isFleet() {
		before := valuesOf(i.values["fleet"])
		digest := before.text("digest")
		if i.showFleet(before); i.ledger.guessed && valuesOf(i.values["fleet"]).text("digest") != digest {
			resp.Diagnostics.AddWarning(printable(i.thing()+": the state has lost this resource's list of hosts, and the members have changed"), lostHostsAdvice)
		}
	} else {
		resp.Diagnostics.Append(i.absorb(ctx)...)
	}
	stored := valuesOf(req.State.Raw)
	i.showDrift(ctx, stored)
	i.concealPrivate(ctx, stored)
	i.forgetKnownDrift(stored)
	resp.State.Raw = i.object()
	resp.Diagnostics.Append(i.ledger.save(ctx, resp.Private)...)
}

// refresh asks every host that can be asked, and returns the failures of the members.
func (i *instance) refresh(ctx context.Context) failures {
	var members, dropped []string
	// Resources that go through a large fleet in the same order meet on each connection while it is open.
	for _, name := range slices.Sorted(maps.Keys(i.ledger.Hosts)) {
		host := i.ledger.Hosts[name]
		switch now := i.session.settings.Host(name); {
		case now.Gone || host.Left() && host.Route.Replaced(now.Target):
			delete(i.ledger.Hosts, name)
		case host.Left() && now.Certainty == settings.Known:
			dropped = append(dropped, name)
		case host.Left():
		case now.Certainty != settings.Known || host.Route.Replaced(now.Target):
			host.Miss(nil)
		case i.isFleet() || name == i.values.text("host"):
			members = append(members, name)
		default: // A change of host that failed has left it here.
			host.Miss(nil)
		}
	}
	errands := i.errands(Refresh, members, nil)
	for _, e := range errands {
		if e.need == Nothing {
			e.spec = schemas.Record{}
		}
	}
	requests := append(i.observations(errands, i.toRefresh), i.request(schemas.Observe, schemas.Record{}, dropped, i.toSameMachine))
	for n := range requests {
		requests[n].Resource = &schemas.Resource{ResourceName: schemas.ResourceName{ID: i.ledger.ID}}
	}
	all := i.session.do(ctx, requests...)
	for _, name := range dropped {
		i.noteDropped(name, all[name])
	}
	problems := failures{}
	for _, e := range errands {
		for _, name := range e.hosts {
			if failure := i.noteObservation(e, all[name]); failure != nil {
				problems[name] = failure
			} else if i.skipsSilent() && i.session.isSilent(name) {
				i.ledger.Hosts[name].Miss(wasSilent) // A data source has gone without it, and hosts may be made of its answers.
			}
		}
	}
	return problems
}

// toRefresh does not look up the bare name of a host that has left the inventory. Only the plan knows whether it is still a member.
func (i *instance) toRefresh(name string) broker.Recipient {
	if i.ledger.Hosts[name].Route.Address != "" && !i.session.settings.Host(name).Listed {
		return i.toSameMachine(name)
	}
	return i.toMember(name)
}

// noteDropped forgets a host whose undo another resource has finished. One that has since gone away is not waited for.
func (i *instance) noteDropped(name string, result broker.Result) {
	host := i.ledger.Hosts[name]
	switch {
	case host.Phase == hoststate.Dropped && result.Failure == nil && i.session.isSilent(name):
		host.Drop(wasSilent)
	case host.Phase == hoststate.Dropped:
		host.Drop(result.Failure)
	case result.Failure != nil && result.Failure.Code == schemas.CodeQueue:
	case result.Failure == nil && result.Standing != nil && result.Standing.Undoable:
		host.Drop(nil)
	default:
		delete(i.ledger.Hosts, name)
	}
}

// noteObservation notes nothing but the failure if the host could not be looked at.
func (i *instance) noteObservation(e *errand, result broker.Result) *schemas.Failure {
	host := i.ledger.Hosts[result.Target.Host]
	if host.Miss(result.Failure); result.Failure != nil {
		return result.Failure
	}
	host.Meet(result.Target, result.Machine)
	if host.Compare(result.Standing, !i.RunsOnce); e.need == Nothing {
		return nil
	}
	more, err := i.subject.observed(e.on, result.Before)
	if err != nil {
		host.Miss(schemas.AsFailure(err))
	} else {
		host.See(slices.Concat(more, result.Drift))
	}
	return host.Sight.Problem
}

// extractSilent takes the hosts that did not answer out of problems, and returns those that are worth a word.
func (i *instance) extractSilent(problems failures) failures {
	silent := problems.extract(isUnreachable)
	// A command has nothing to refresh, and a machine at a new address may still be booting.
	silent.extract(func(name string, _ *schemas.Failure) bool {
		return i.RunsOnce || i.ledger.Hosts[name].Route.Moved(i.session.settings.Host(name).Target)
	})
	return silent
}

// reportRead only warns of a host that does not answer. The plan fails, unless it finds that the resource has another by now.
func (i *instance) reportRead(problems failures) diag.Diagnostics {
	if i.session.settings.WarnUnreachable {
		return i.reportRefresh(problems)
	}
	silent := i.extractSilent(problems)
	silent.extract(func(name string, _ *schemas.Failure) bool {
		_, warned := i.session.unrefreshed.LoadOrStore(name, true)
		return warned
	})
	return append(i.reportRefresh(problems), silent.warnings(i.thing(), "It was not refreshed.")...)
}

// reportRefresh says which hosts could not be looked at.
func (i *instance) reportRefresh(problems failures) diag.Diagnostics {
	silent := i.session.unreported(i.extractSilent(problems))
	diagnostics := i.session.outages.refreshErrors(problems, i.thing())
	diagnostics.Append(problems.errors(i.thing(), "")...)
	if i.session.settings.WarnUnreachable {
		return append(diagnostics, silent.warnings(i.thing(), skippedAdvice)...)
	}
	return append(diagnostics, silent.errors(i.thing(), silentAdvice)...)
}
