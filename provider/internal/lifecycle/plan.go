package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// ModifyPlan builds the plan from the configuration. It changes no host, and
// leaves the ledger alone: Terraform plans again before each change, and the two must agree.
func (m *managed) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var prior *instance
	if !req.State.Raw.IsNull() {
		var diagnostics diag.Diagnostics
		if prior, diagnostics = m.load(ctx, req.State.Raw, req.Private); diagnostics.HasError() {
			resp.Diagnostics.Append(diagnostics...)
			return
		}
	}
	if req.Plan.Raw.IsNull() {
		if prior != nil {
			resp.Diagnostics.Append(prior.announceDestroy(ctx, resp.Private)...)
		}
		return
	}
	if prior != nil && prior.ledger.Applied != nil {
		prior = nil // Its state is blank.
	}
	config := valuesOf(req.Config.Raw)
	if ensure, has := config["ensure"]; has && ensure.IsNull() {
		config.setText("ensure", string(schemas.Present))
	}
	if err := (reach{m.session, config}).useDefaultHost(); err != nil {
		resp.Diagnostics.Append(check.Invalid(path.Root("host"), err))
		return
	}
	if prior != nil && prior.ledger.AsImported && m.matchesImport(ctx, config, prior) {
		resp.Plan.Raw = req.State.Raw
		resp.Diagnostics.Append(prior.reviewFleet(&agenda{members: []string{prior.values.text("host")}}, prior)...)
		resp.Diagnostics.Append(prior.announceChange(ctx, prior, "", resp.Private)...)
		return
	}
	planning := &Planning{Diagnostics: &resp.Diagnostics, DataDir: m.session.settings.DataDir}
	planned := m.planAttributes(ctx, config, prior, planning)
	if resp.Diagnostics.HasError() {
		return
	}
	replaces := ""
	if len(planning.replace) > 0 {
		replaces, prior, planned.ledger = prior.ledger.ID, nil, newLedger()
		m.session.plans.Add(plannedReplacement(replaces))
	} else if former, _ := loadLedger(ctx, req.Private, planned.subject); former != nil && req.State.Raw.IsNull() {
		replaces = former.ID // Terraform plans a replacement again, as a create with the old private state.
	}
	resp.Diagnostics.Append(planned.planWork(prior)...)
	planned.noteRewrite()
	if len(planning.replace) == 0 && !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(planned.announceChange(ctx, prior, replaces, resp.Private)...)
	}
	planned.forgetWriteOnly()
	resp.Plan.Raw, resp.RequiresReplace = planned.object(), planning.replace
	if prior != nil && resp.Plan.Raw.Equal(prior.object()) {
		resp.Plan.Raw = req.State.Raw // It may have digests of what is configured.
		return
	}
	if resp.Diagnostics.Append(planned.refuseDigests(valuesOf(req.Config.Raw))...); prior != nil {
		prior.holdLedger()
	}
}

// planAttributes settles all that follows from the configuration alone.
func (m *managed) planAttributes(ctx context.Context, config values, prior *instance, planning *Planning) *instance {
	planned, diagnostics := m.decode(ctx, config, nil)
	if planning.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return nil
	}
	planned.unset, planning.Fleet = config.nullNames(), planned.isFleet()
	recognise := func() {
		if err := prior.recognise(ctx, planned.values); err != nil {
			planning.Diagnostics.Append(failed(err)...)
		}
	}
	if prior == nil {
		planned.ledger = newLedger()
		planned.subject.plan(planning, nil)
	} else {
		planned.ledger = prior.ledger
		planning.Moves = planned.FilledByHost && !planned.staysOnMachine(ctx, prior)
		recognise()
		planned.subject.plan(planning, prior.subject)
	}
	if planning.Diagnostics.Append(planned.absorb(ctx)...); prior != nil {
		recognise() // Now for what the model has computed.
	}
	planned.setID()
	if planned.values.object(m.ownType).IsFullyKnown() {
		spec, _ := planned.subject.want(situation{Unset: planned.unset})
		planning.Diagnostics.Append(validate(spec)...)
	}
	return planned
}

func (i *instance) forgetWriteOnly() {
	for name, attribute := range i.Attributes {
		if attribute.IsWriteOnly() {
			i.values.setNull(name)
		}
	}
}

// validate finds the faults that span attributes, which no one attribute's validator can see.
func validate(spec schemas.Spec) diag.Diagnostics {
	err := spec.Validate()
	if fault, ok := errors.AsType[*schemas.FieldError](err); ok {
		return diag.Diagnostics{check.Invalid(path.Root(fault.Field), fault.Problem)}
	} else if err != nil {
		return failed(err)
	}
	return nil
}

// resultsOfApply names the attributes that only an apply can settle.
func (k *kind) resultsOfApply() []string { return append([]string{"revision", "fleet"}, k.Outputs...) }

// planWork keeps the results of the last apply if no host is to be visited.
// Otherwise it makes them unknown, which is also what makes Terraform call Update.
func (i *instance) planWork(prior *instance) (diagnostics diag.Diagnostics) {
	members, err := i.members()
	if err != nil && !errors.Is(err, settings.ErrUnknown) {
		return diag.Diagnostics{check.Invalid(path.Root("hosts"), err)}
	}
	var a *agenda
	if err == nil {
		if diagnostics = i.checkVariants(members); diagnostics.HasError() {
			return diagnostics
		}
		a = i.roster(members)
	}
	if a != nil && prior != nil {
		diagnostics = i.reviewFleet(a, prior)
		if i.values.known() && !i.ledger.Unfinished && i.isFleet() == prior.isFleet() && tags(i.selectors()) == tags(prior.selectors()) {
			if i.findDue(a, prior); a.empty() {
				for _, name := range i.resultsOfApply() {
					i.values[name] = prior.values[name]
				}
				return diagnostics
			}
		}
		if err := i.checkVersion(members); err != nil {
			return append(diagnostics, failed(fmt.Errorf("%s: %s: %w", hostList(keep(members, i.needsSecret)), i.thing(), err))...)
		}
	}
	for _, name := range i.resultsOfApply() {
		i.values.setUnknown(name)
	}
	i.planFleet(a, prior)
	return diagnostics
}

// reviewFleet reports the drops, and what the refresh could not look at. Only
// the plan knows which hosts are still wanted, so a refresh leaves that to it.
func (i *instance) reviewFleet(a *agenda, prior *instance) (diagnostics diag.Diagnostics) {
	undone := keep(a.dropped, func(name string) bool { return !i.ledger.Hosts[name].Sight.Silent() && !i.session.wasSilent(name) })
	if len(undone) > 0 && !i.keepsDropped() {
		diagnostics.AddWarning(printable(hostList(undone)+": "+prior.thing()+": no longer in hosts"),
			`The apply will undo this resource there, unless the machine stays under another name. To leave it in place, set on_drop = "forget" on the provider.`)
	}
	problems, waiting, isMember := failures{}, failures{}, setOf(a.members)
	wayInChanged := !i.values["sudo"].Equal(prior.values["sudo"]) || !i.values["timeout"].Equal(prior.values["timeout"])
	for name, host := range i.ledger.Hosts {
		switch {
		case host.Sight.Problem == nil:
		case isMember[name] && !host.Left() && (prior.isFleet() || host.Sight.Silent()) && (!host.Sight.Refused() || !wayInChanged):
			problems[name] = host.Sight.Problem
		case !isMember[name] && host.Left() && !slices.Contains(a.pending, name):
			waiting[name] = host.Sight.Problem
		}
	}
	diagnostics.Append(waiting.warnings(prior.thing(), pendingAdvice)...)
	return append(diagnostics, prior.reportRefresh(problems)...)
}

// matchesImport reports whether an imported resource has all that its
// configuration sets. The state then keeps the attributes that only the import filled in.
func (m *managed) matchesImport(ctx context.Context, config values, prior *instance) bool {
	filled := maps.Clone(config)
	filled.keepImportedJSON(prior.values)
	for name, attribute := range m.Attributes {
		if attribute.IsOptional() && attribute.IsComputed() && config[name].IsNull() {
			filled[name] = prior.values[name]
		}
	}
	planning := &Planning{Diagnostics: &diag.Diagnostics{}}
	planned := m.planAttributes(ctx, filled, prior, planning)
	if planning.Diagnostics.HasError() {
		return false
	}
	for _, name := range m.resultsOfApply() {
		planned.values[name] = prior.values[name]
	}
	planned.forgetWriteOnly()
	name := prior.values.text("host")
	host, now := prior.ledger.Hosts[name], m.session.settings.Host(name)
	return host != nil && !host.Owed() && !host.Route.Moved(now.Target) && now.Certainty != settings.MachineUnknown &&
		planned.object().Equal(prior.object())
}
