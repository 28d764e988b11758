package lifecycle

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	unreachableAdvice = `The state is kept. If the machine no longer exists, mark it gone = true in the provider's inventory; to go on without it, set on_unreachable = "warn".`
	lostHostsAdvice   = "That happens when the provider is killed during an update. A host that has left may not have been undone: " +
		"add it again, apply, and then take it out."
	skippedAdvice = "It is left as it is until it answers."
)

func (m *managed) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	i := m.load(ctx, req.State.Raw, req.Private, &resp.Diagnostics)
	if i == nil {
		return
	}
	if name, _ := i.backupName(); !i.restored {
		i.Plans.RemovePrivateBackup(name)
	}
	switch {
	case i.Private.Applied != nil:
		return
	case i.Private.Unfinished: // It is only ever destroyed, or untainted and then applied.
		m.session.renames.unfinished.Store(i.Name+" "+i.key(), true)
		if encoded, err := i.Private.Encode(); err == nil {
			i.Plans.AddUnfinished(i.Private.ID, encoded)
		}
		return
	}
	i.announceReplacement() // The plan corrects this, unless the resource is tainted and so is not shown to it.
	if i.Private.Importing {
		resp.Diagnostics.Append(i.finishImport(ctx)...)
	} else if problems := i.refresh(ctx); !i.IsFleet() {
		if i.Settings.Host(i.SingleHost()).Gone {
			resp.State.RemoveResource(ctx)
			return
		}
		resp.Diagnostics.Append(i.reportRead(problems)...)
	} else if ofQueue := problems.TakeCode(schemas.CodeQueue); len(ofQueue) == len(i.Private.Hosts) {
		// A refresh that looked at nothing must fail even if no plan follows it.
		resp.Diagnostics.Append(i.RefreshQueueErrors(ofQueue, i.key())...)
	}
	if resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(i.warnOfPeers()...)
	if i.IsFleet() {
		i.nameDrift(ctx)
	}
	if membersChanged := i.IsFleet() && i.RefreshAttribute(); membersChanged && i.Private.Guessed {
		resp.Diagnostics.AddWarning(report.Printable(i.key()+": the state has lost this resource's list of hosts, and the members have changed"), lostHostsAdvice)
	}
	stored := tfvalue.Of(req.State.Raw)
	i.showDrift(ctx, stored)
	i.concealPrivate(ctx, stored)
	i.forgetKnownDrift(stored)
	resp.Diagnostics.Append(i.save(ctx, &resp.State, resp.Private)...)
}

// refresh asks every host that can be asked, and returns the failures of the members.
func (i *instance) refresh(ctx context.Context) report.Failures {
	var members, dropped []string
	// Resources that go through a large fleet in the same order meet on each connection while it is open.
	for _, name := range lists.Keys(i.Private.Hosts) {
		host := i.Host(name)
		switch now := i.Settings.Host(name); {
		case now.Gone || host.HasLeft() && host.Route.Replaced(now.Target):
			delete(i.Private.Hosts, name)
		case !i.Settings.Reaches(name):
			host.SetProblem(nil)
		case host.HasLeft() && now.Certainty == settings.Known:
			dropped = append(dropped, name)
		case host.HasLeft():
		case now.Certainty != settings.Known || host.Route.Replaced(now.Target):
			host.SetProblem(nil)
		case i.IsFleet() || name == i.SingleHost():
			members = append(members, name)
		default: // A change of host that failed has left it here.
			host.SetProblem(nil)
		}
	}
	problems := report.Failures{}
	members, unchosen := i.refreshChoice(ctx, members)
	maps.Copy(problems, unchosen)
	i.readReceipts(ctx, members)
	members, ungathered := i.refreshTexts(ctx, members)
	maps.Copy(problems, ungathered)
	if previewer, is := i.model.unerased().(Previewer); is {
		_ = previewer.SetAnswers(map[string]json.RawMessage{}) // What the last plan listed is pending no longer, and nothing cannot be malformed.
		i.model.Store()
	}
	groups := i.specGroups(Refresh, members, nil)
	for _, g := range groups {
		if g.need == Nothing {
			g.spec = schemas.Record{}
		}
	}
	requests := append(i.observeRequests(groups, i.ToRefresh), i.Request(schemas.Observe, schemas.Record{}, dropped, i.ToSameMachine))
	for n := range requests {
		requests[n].Resource = &schemas.Resource{ResourceName: schemas.ResourceName{ID: i.Private.ID}}
	}
	all := i.Refresh(ctx, func(name string) bool { return i.Host(name).Record == hoststate.Recorded && !i.Host(name).HasLeft() }, requests...)
	for _, name := range dropped {
		i.noteDropped(name, all[name])
	}
	for _, g := range groups {
		for _, name := range g.hosts {
			if failure := i.noteObservation(g, all[name]); failure != nil {
				problems[name] = failure
			} else if i.SkipsUnreachable() && i.IsUnreachable(name) {
				i.Host(name).SetProblem(dispatch.ErrWasUnreachable) // A data source has gone without it, and hosts may be made of its answers.
			}
		}
	}
	return problems
}

// noteDropped forgets a host whose undo another resource has finished. One that has since gone away is not waited for.
func (i *instance) noteDropped(name string, result broker.Result) {
	host := i.Host(name)
	switch {
	case host.Phase == hoststate.Dropped && result.Failure == nil && i.IsUnreachable(name):
		host.Drop(dispatch.ErrWasUnreachable)
	case host.Phase == hoststate.Dropped:
		host.Drop(result.Failure)
	case result.Failure != nil && result.Failure.Code == schemas.CodeQueue:
	case result.Failure == nil && result.Standing != nil && result.Standing.Undoable:
		host.Drop(nil)
	default:
		delete(i.Private.Hosts, name)
	}
}

// noteObservation notes nothing but the failure if the host could not be looked at.
func (i *instance) noteObservation(g *specGroup, result broker.Result) *schemas.Failure {
	host := i.Host(result.Target.Host)
	host.SetProblem(result.Failure)
	if result.Failure != nil {
		return result.Failure
	}
	host.SetMachine(result.Target, result.Machine)
	host.AfterRefresh(result.Standing, !i.RunsOnce)
	if result.Standing != nil && result.Standing.Replacing {
		i.session.renames.replacing.Store(i.Private.ID, true)
	}
	if g.need == Nothing {
		i.noteUnrendered(result.Target.Host)
		return nil
	}
	if more, err := i.model.observed(g.on, result.Before); err != nil {
		host.SetProblem(schemas.AsFailure(err))
	} else {
		host.SetDrift(slices.Concat(more, result.Drift))
	}
	return host.Observed.Problem
}

// takeUnreachable takes the hosts that did not answer out of problems, and returns those that are worth reporting.
func (i *instance) takeUnreachable(problems report.Failures) report.Failures {
	// A command without a check has nothing to refresh, and a machine at a new address may still be booting.
	return problems.TakeCode(schemas.CodeUnreachable).Take(func(name string, _ *schemas.Failure) bool {
		return (!i.RunsOnce || i.model.Check(nil) != nil) && !i.Moved(name)
	})
}

// reportRead only warns of a host that does not answer. The plan fails, unless it finds that the resource has another by now.
func (i *instance) reportRead(problems report.Failures) diag.Diagnostics {
	if i.Settings.WarnUnreachable {
		return i.reportRefresh(problems)
	}
	unreported := i.takeUnreachable(problems).Take(func(name string, _ *schemas.Failure) bool {
		_, warned := i.session.unrefreshed.LoadOrStore(name, true)
		return !warned
	})
	return append(i.reportRefresh(problems), unreported.Warnings(i.key(), "It was not refreshed.")...)
}

// reportRefresh says which hosts could not be looked at.
func (i *instance) reportRefresh(problems report.Failures) diag.Diagnostics {
	unreachable := i.NoteUnreachable(i.takeUnreachable(problems))
	diagnostics := i.RefreshQueueErrors(problems, i.key())
	diagnostics.Append(problems.Errors(i.key(), "")...)
	if i.Settings.WarnUnreachable {
		return append(diagnostics, unreachable.Warnings(i.key(), skippedAdvice)...)
	}
	return append(diagnostics, unreachable.Errors(i.key(), unreachableAdvice)...)
}
