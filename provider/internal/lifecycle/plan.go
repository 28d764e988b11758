package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/provider/internal/undo"
	"terraform.local/tfsystem/provider/internal/when"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// ModifyPlan builds the plan from the configuration. It changes no host, and leaves what the private
// state has of them alone: Terraform plans again before each change, and the two must agree.
func (m *managed) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	tag := planned.Tag{Run: m.session.RunID, Limit: m.session.TypedLimit, Mode: planned.Mode()}
	resp.Diagnostics.Append(privatestate.Set(ctx, resp.Private, planned.TagKey, tag)...)
	var prior *instance
	if !req.State.Raw.IsNull() {
		if prior = m.load(ctx, req.State.Raw, req.Private, &resp.Diagnostics); prior == nil {
			return
		}
	}
	if req.Plan.Raw.IsNull() {
		if prior != nil {
			resp.Diagnostics.Append(prior.refuseDestroyBeyondLimit()...)
			resp.Diagnostics.Append(prior.announceDestroy(ctx, resp.Private)...)
			resp.Diagnostics.Append(prior.tellDiff((*differ).destroy)...)
		}
		return
	}
	if prior != nil && prior.Private.Applied != nil {
		prior = nil // Its state is blank.
	}
	config := tfvalue.Of(req.Config.Raw)
	if ensure, has := config["ensure"]; has && ensure.IsNull() {
		config.SetText("ensure", string(schemas.Present))
	}
	if resp.Diagnostics.Append(m.session.Block(config).UseDefaultHost()...); resp.Diagnostics.HasError() {
		return
	}
	if prior != nil {
		rollout.KeepEqual(config, prior.Values)
	}
	if prior != nil && prior.Private.AsImported && m.matchesImport(ctx, config, prior) {
		imported := tfvalue.Of(req.State.Raw)
		imported["description"] = config["description"]
		resp.Plan.Raw = imported.Object(m.wholeType)
		resp.Diagnostics.Append(prior.reviewFleet(&fleet.Diff{Members: []string{prior.SingleHost()}}, prior)...)
		resp.Diagnostics.Append(prior.announceChange(ctx, prior, "", resp.Private)...)
		resp.Diagnostics.Append(prior.tellDiff(func(*differ) {})...)
		return
	}
	planning := &Planning{Diagnostics: &resp.Diagnostics, DataDir: m.session.Settings.DataDir}
	next := m.planAttributes(ctx, config, prior, planning)
	if resp.Diagnostics.HasError() {
		return
	}
	replaces := ""
	if len(planning.replace) > 0 {
		resp.Diagnostics.Append(append(prior.refuseDestroyBeyondLimit(), prior.refuseReplacement()...)...)
		resp.Diagnostics.Append(prior.tellDiff((*differ).destroy)...)
		prior.announceReplacement()
		replaces, prior, next.Private = prior.Private.ID, nil, privatestate.New()
	} else if req.State.Raw.IsNull() {
		// Terraform plans a replacement again, as a create with the old private state.
		if former, _ := privatestate.Load(ctx, req.Private, next.model.checkMemo); former != nil {
			replaces = former.ID
			replaced := m.decode(maps.Clone(next.Values), former)
			resp.Diagnostics.Append(append(replaced.refuseDestroyBeyondLimit(), replaced.refuseReplacement()...)...)
		}
	}
	if resp.Diagnostics.Append(next.checkDeferral()...); resp.Diagnostics.HasError() {
		return
	}
	if resp.Diagnostics.Append(next.planTexts(ctx, prior)...); resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(next.preview(ctx, prior)...)
	resp.Diagnostics.Append(next.planWork(prior)...)
	next.noteRewrite()
	if len(planning.replace) == 0 && !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(next.announceChange(ctx, prior, replaces, resp.Private)...)
		resp.Diagnostics.Append(next.tellDiff(func(d *differ) { d.change(ctx, prior) })...)
	}
	next.forgetWriteOnly()
	resp.Plan.Raw, resp.RequiresReplace = next.object(), planning.replace
	if prior != nil && resp.Plan.Raw.Equal(prior.object()) {
		resp.Plan.Raw = req.State.Raw // It may have digests of what is configured.
		return
	}
	resp.Diagnostics.Append(next.refuseDigests(tfvalue.Of(req.Config.Raw))...)
	if prior != nil {
		prior.backUpPrivate()
	}
}

// backUpPrivate precedes an update: Terraform drops the private state if the provider dies in one.
func (i *instance) backUpPrivate() {
	if encoded, err := i.Private.Encode(); err == nil {
		name, version := i.backupName()
		i.Plans.BackUpPrivate(name, version, encoded)
	}
}

// planAttributes settles all that follows from the configuration alone.
func (m *managed) planAttributes(ctx context.Context, config tfvalue.Values, prior *instance, planning *Planning) *instance {
	unset := config.NullNames()
	next := m.decode(config, privatestate.New())
	next.unset, planning.Fleet = unset, next.IsFleet()
	if prior != nil {
		next.Private = prior.Private
		planning.Prior, planning.Moves = prior.Values, m.FilledByHost && !next.StaysOnMachine(ctx, &prior.Fleet)
		prior.resolveDigests(next.Values)
	}
	next.model.Plan(planning)
	next.model.Store()
	if prior != nil {
		prior.resolveDigests(next.Values) // Now for what the model has computed.
	}
	next.SetID(next.model.Key())
	if next.Values.Object(m.ownType).IsFullyKnown() && !next.hasTemplate() {
		spec, _ := next.model.toSpec(rawOn{Unset: next.unset})
		planning.Diagnostics.Append(report.Validate(spec)...)
	}
	return next
}

func (i *instance) forgetWriteOnly() {
	for name, attribute := range i.Attributes {
		if attribute.IsWriteOnly() {
			i.Values.SetNull(name)
		}
	}
}

// resultsOfApply names the attributes that only an apply can settle.
func (k *kind) resultsOfApply() []string { return append([]string{"revision", "fleet"}, k.Outputs...) }

// planWork keeps the results of the last apply if no host is to be visited.
// Otherwise it makes them unknown, which is also what makes Terraform call Update.
func (i *instance) planWork(prior *instance) (diagnostics diag.Diagnostics) {
	var diff *fleet.Diff
	members, err := i.Members()
	switch {
	case err == nil:
		if diagnostics = i.checkVariants(members); diagnostics != nil {
			return diagnostics
		}
		diff = i.Diff(members)
	case !errors.Is(err, settings.ErrUnknown):
		return report.Invalid("hosts", err)
	}
	var priorFleet *fleet.Fleet
	if prior != nil {
		priorFleet = &prior.Fleet
	}
	if diff != nil && prior != nil {
		diagnostics = i.reviewFleet(diff, prior)
		i.keepUnfilled(prior)
		if i.isUpToDate(diff, prior) {
			copyAttributes(i.Values, prior.Values, append(i.resultsOfApply(), "limit"))
			return diagnostics
		}
		// A repair is refused only by the apply, since Terraform plans one before a destroy too.
		if err := i.checkVersion(diff.Added); err != nil {
			return append(diagnostics, report.Errorf("%s: %s: %v", report.Hosts(diff.Added), i.key(), err)...)
		}
	}
	i.planLimit(prior, members)
	for _, name := range i.resultsOfApply() {
		i.Values.SetUnknown(name)
	}
	i.PlanAttribute(diff, priorFleet, i.configKnown() && !i.hasTemplate())
	return diagnostics
}

// isUpToDate reports whether an apply would have nothing to do on any host.
func (i *instance) isUpToDate(diff *fleet.Diff, prior *instance) bool {
	for name, value := range i.Values {
		if !value.IsFullyKnown() && name != "description" {
			return false
		}
	}
	return !i.Private.Unfinished && i.IsFleet() == prior.IsFleet() && i.SelectorsTag() == prior.SelectorsTag() && i.isDeferred() == prior.isDeferred() &&
		len(diff.Leaving()) == 0 && len(i.dueHosts(diff, prior, i.stamper(diff.Members))) == 0
}

// configKnown leaves out what a host fills in, which says nothing of what is wanted.
func (i *instance) configKnown() bool {
	for name := range i.Attributes {
		if !i.Values[name].IsFullyKnown() && !slices.Contains(i.Outputs, name) && !i.unset[name] {
			return false
		}
	}
	return true
}

// checkVariants excuses a host that did not answer or was not asked, since the texts may be made of a data source's answers.
// With when, only the apply knows which hosts need one.
func (i *instance) checkVariants(members []string) diag.Diagnostics {
	attribute, variants := i.variants()
	lacking := lists.Filter(members, func(name string) bool {
		return variants.lacks(attribute, name) && i.Settings.Reaches(name) && !when.IsSet(i.Block) && (!i.SkipsUnreachable() || !i.didNotAnswer(name))
	})
	if len(lacking) == 0 {
		return nil
	}
	return report.Invalid(attribute, fmt.Errorf("has no entry for %s", report.Printable(report.Hosts(lacking))))
}

// didNotAnswer reports whether this resource's refresh, or any other block, has found a host unreachable.
func (i *instance) didNotAnswer(name string) bool {
	return i.Host(name) != nil && i.Host(name).Unreachable() || i.WasUnreachable(name)
}

// reviewFleet reports the drops, and what the refresh could not look at. Only
// the plan knows which hosts are still wanted, so a refresh leaves that to it.
func (i *instance) reviewFleet(diff *fleet.Diff, prior *instance) (diagnostics diag.Diagnostics) {
	if undone := lists.Filter(lists.Except(diff.Dropped, i.didNotAnswer), i.Settings.Reaches); len(undone) > 0 && !i.KeepsDropped() {
		diagnostics.AddWarning(report.Summary(undone, prior.key(), "no longer in hosts"),
			`The apply will undo this resource there, unless the machine stays under another name. To leave it in place, set on_drop = "forget" on the provider.`)
	}
	problems, waiting, isMember := report.Failures{}, report.Failures{}, lists.Set(diff.Members)
	accessChanged := !i.Values["sudo"].Equal(prior.Values["sudo"]) || !i.Values["timeout"].Equal(prior.Values["timeout"])
	for name, host := range i.Private.Hosts {
		switch {
		case !i.Settings.Reaches(name):
		case host.Observed.Problem == nil:
			if i.RunsOnce && !i.IsFleet() && isMember[name] && host.Drifted() {
				diagnostics.AddWarning(report.Summary([]string{name}, prior.key(), schemas.JoinDrift(host.Observed.Drift, ", ")), "The apply runs the command again.")
			}
		case isMember[name] && !host.HasLeft() && (prior.IsFleet() || host.Unreachable()) && (!host.Refused() || !accessChanged):
			problems[name] = host.Observed.Problem
		case !isMember[name] && host.HasLeft() && !slices.Contains(diff.Pending, name):
			waiting[name] = host.Observed.Problem
		}
	}
	return slices.Concat(diagnostics, waiting.Warnings(prior.key(), undo.PendingAdvice), prior.reportRefresh(problems))
}

// matchesImport reports whether an imported resource has all that its
// configuration sets. The state then keeps the attributes that only the import filled in.
func (m *managed) matchesImport(ctx context.Context, config tfvalue.Values, prior *instance) bool {
	filled := maps.Clone(config)
	keepImportedJSON(filled, prior.Values)
	for name, attribute := range m.Attributes {
		if attribute.IsOptional() && attribute.IsComputed() && config[name].IsNull() {
			filled[name] = prior.Values[name]
		}
	}
	planning := &Planning{Diagnostics: &diag.Diagnostics{}}
	next := m.planAttributes(ctx, filled, prior, planning)
	if planning.Diagnostics.HasError() {
		return false
	}
	copyAttributes(next.Values, prior.Values, append(m.resultsOfApply(), "limit", "description"))
	next.forgetWriteOnly()
	name := prior.SingleHost()
	return prior.Host(name) != nil && !prior.Host(name).NeedsApply() && !prior.Host(name).Drifted() && !prior.Moved(name) &&
		prior.Settings.Host(name).Certainty != settings.MachineUnknown && next.object().Equal(prior.object())
}
