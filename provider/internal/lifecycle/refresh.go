package lifecycle

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

const (
	silentAdvice  = `The state is kept. If the machine no longer exists, mark it gone = true in the provider's inventory; to go on without it, set on_unreachable = "warn".`
	skippedAdvice = "It is left as it is until it answers."
)

func (m *managed) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	i, diagnostics := m.load(ctx, req.State.Raw, req.Private)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	if i.ledger.Applied != nil {
		return
	}
	if i.ledger.Importing {
		resp.Diagnostics.Append(i.finishImport(ctx)...)
	} else if problems := i.refresh(ctx); !i.isFleet() {
		if m.session.settings.Host(i.values.text("host")).Gone {
			resp.State.RemoveResource(ctx)
			return
		}
		resp.Diagnostics.Append(i.reportRefresh(problems)...)
	} else if unqueued := problems.extract(isUnqueued); len(unqueued) == len(i.ledger.Hosts) {
		// A refresh that looked at nothing must fail even if no plan follows it.
		resp.Diagnostics.Append(m.session.outages.refreshErrors(unqueued, i.thing())...)
	}
	if resp.Diagnostics.HasError() {
		return
	}
	if i.isFleet() {
		i.showFleet(valuesOf(i.values["fleet"]))
	} else {
		resp.Diagnostics.Append(i.absorb(ctx)...)
	}
	i.showDrift(ctx, valuesOf(req.State.Raw))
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
		case now.Gone || host.Dropped && host.replaced(now.Target):
			delete(i.ledger.Hosts, name)
		case host.Dropped && now.Certainty == settings.Known:
			dropped = append(dropped, name)
		case host.Dropped:
		case now.Certainty != settings.Known || host.replaced(now.Target):
			host.Problem = nil
		default:
			members = append(members, name)
		}
	}
	errands := i.errands(Refresh, members, nil)
	for _, e := range errands {
		if e.need == Nothing {
			e.spec = schemas.Ping{}
		}
	}
	requests := i.requests(schemas.Observe, errands, i.toMember)
	all := i.session.do(ctx, append(requests, i.request(schemas.Observe, schemas.Ping{}, dropped, i.toSameMachine))...)

	for _, name := range dropped {
		i.ledger.Hosts[name].Problem = all[name].Failure
	}
	problems := failures{}
	for _, e := range errands {
		for _, name := range e.hosts {
			if failure := i.noteObservation(e, all[name]); failure != nil {
				problems[name] = failure
			}
		}
	}
	return problems
}

// noteObservation changes nothing but Problem if the host could not be looked at.
func (i *instance) noteObservation(e *errand, result broker.Result) *schemas.Failure {
	host := i.ledger.Hosts[result.Target.Host]
	if host.Problem = result.Failure; host.Problem != nil {
		return host.Problem
	}
	host.meet(result.Target, result.Machine)
	if e.need != Nothing {
		more, err := i.subject.observed(e.on, result.Before)
		host.Drift, host.Problem = slices.Concat(more, result.Drift), schemas.AsFailure(err)
		host.Shown, host.observed = false, err == nil
	}
	return host.Problem
}

// reportRefresh says which hosts could not be looked at.
func (i *instance) reportRefresh(problems failures) diag.Diagnostics {
	silent := problems.extract(isUnreachable)
	// A command has nothing to refresh, and a machine at a new address may still be booting.
	silent.extract(func(name string, _ *schemas.Failure) bool {
		return i.RunsOnce || i.ledger.Hosts[name].moved(i.session.settings.Host(name).Target)
	})
	silent = i.session.unreported(silent)
	diagnostics := i.session.outages.refreshErrors(problems, i.thing())
	diagnostics.Append(problems.errors(i.thing(), "")...)
	if i.session.settings.WarnUnreachable {
		return append(diagnostics, silent.warnings(i.thing(), skippedAdvice)...)
	}
	return append(diagnostics, silent.errors(i.thing(), silentAdvice)...)
}
