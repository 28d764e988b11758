package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/provider/internal/undo"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// apply is one Create or Update.
type apply struct {
	*instance
	// prior is nil on create, and priorApplied is its asApplied.
	prior, priorApplied *instance
	diagnostics         *diag.Diagnostics
	diff                *fleet.Diff
	// due are the members to converge, the added among them.
	due     []string
	stamps  func(host string) []string
	rollout *rollout.Rollout
	undos   *undo.Runner
	// openContent is set if there is content to upload, and attachment once it has been.
	openContent Opener
	attachment  *schemas.Attachment

	// self is what all hosts' records are told. released are the things that the resource no longer lists.
	self     schemas.Resource
	released []schemas.Declaration
	moves

	// visits has each due host, and lineages what its record has for the resource.
	visits   map[string]*visit
	lineages map[string]string
	// states has what each host that succeeded now holds. On those that are skipped, an earlier resource had run the command.
	states  map[string]json.RawMessage
	skipped []string
	// postponed are left to a system_rollout.
	postponed []string
	// heldBack are the due hosts on which another resource's rollout has failed.
	failures, heldBack, warnings report.Failures
}

// visit is the apply on one host.
type visit struct {
	group *specGroup
	// isNew is as before the first job. reenters says that the host's record must be told of the resource again.
	isNew, reenters bool
	// behind says that the last apply did not finish there.
	behind bool
	// recordedStamp is what a look at the record has found.
	recordedStamp int
}

// Create stores the state of one that fails if it has begun anything, so that a destroy can take that back.
// Terraform taints it; see Delete for how its retry spares the good hosts.
func (m *managed) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, nil, &resp.Diagnostics)
	if a == nil {
		return
	}
	a.run(ctx)
	a.Private.Unfinished = resp.Diagnostics.HasError()
	if a.Private.Unfinished && !a.Private.HasBegun() {
		return
	}
	defer a.handOver()
	a.continueLineage()
	a.finish()
	resp.Diagnostics.Append(a.save(ctx, &resp.State, resp.Private)...)
}

// continueLineage lets a resource that continues another keep its revision, so that nothing restarts for a new name.
func (a *apply) continueLineage() {
	former := lists.Without(slices.Collect(maps.Values(a.lineages)), []string{a.Private.ID})
	if len(former) != 1 {
		return
	}
	a.Private.Continues = former[0]
	// Where the count began afresh, it must not meet the one that a trigger has seen.
	unseen := max(a.Private.Generation+1, int(time.Now().Unix()))
	for name, host := range a.Private.Hosts {
		if a.lineages[name] != former[0] && host.Stamp > 0 && host.Promised == 0 {
			host.Stamp, a.Private.Generation = unseen, unseen
		}
	}
}

func (m *managed) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if tfvalue.Of(req.Plan.Raw)["revision"].IsKnown() {
		m.session.Plans.Applying("", planned.Resource{})
		resp.State.Raw = req.Plan.Raw // The plan promised to visit no host.
		return
	}
	prior := m.load(ctx, req.State.Raw, req.Private, &resp.Diagnostics)
	if prior == nil {
		return
	}
	if prior.Private.Applied != nil {
		m.recoverState(ctx, prior, req, resp)
		return
	}
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, prior, &resp.Diagnostics)
	if a == nil {
		return
	}
	defer a.handOver()
	a.run(ctx)
	a.Private.Unfinished = false
	a.finish()
	// A fleet has its hosts' phases to show what is left. So has a resource that has moved to another host.
	if resp.Diagnostics.HasError() && !a.IsFleet() && !prior.IsFleet() && a.Host(prior.SingleHost()) != nil {
		prior.Values["revision"] = a.Values["revision"]
		resp.Diagnostics.Append(prior.save(ctx, &resp.State, resp.Private)...) // The next plan shows the same change again.
		return
	}
	a.Private.AsImported = false
	resp.Diagnostics.Append(a.save(ctx, &resp.State, resp.Private)...)
}

// begin returns nil if the apply fails before it touches a host.
func (m *managed) begin(ctx context.Context, plan, config tftypes.Value, prior *instance, diagnostics *diag.Diagnostics) *apply {
	i := m.decodeChange(tfvalue.Of(plan), tfvalue.Of(config), prior)
	members, err := i.Members()
	change := planned.Resource{Kind: m.Name, Members: members}
	if prior != nil {
		change.ID, change.Intent, change.Generation = i.Private.ID, schemas.Changes, i.Private.Generation
	}
	i.plan = i.Plans.Applying("", change)
	if err == nil && len(members) == 0 && !i.IsFleet() {
		err = fmt.Errorf("%s: %s: the inventory says that this host is gone; remove the resource, or gone = true", i.SingleHost(), i.key())
	}
	if err != nil {
		diagnostics.Append(report.Error(err)...)
		return nil
	}
	if diagnostics.Append(i.checkVariants(members)...); diagnostics.HasError() {
		return nil
	}
	a := &apply{
		instance: i, prior: prior, diagnostics: diagnostics, diff: i.Diff(members), stamps: i.stamper(members),
		rollout: rollout.New(&i.Fleet, i.key(), len(members)),
		moves:   moves{renamed: map[string]string{}, formerRoutes: map[string]broker.Recipient{}, carried: map[string][]schemas.Declaration{}},
		visits:  map[string]*visit{}, lineages: map[string]string{}, states: map[string]json.RawMessage{},
		failures: report.Failures{}, warnings: report.Failures{},
	}
	if m.RollsOut != nil {
		a.rollout = rollout.With(&i.Fleet, i.key(), len(members), m.RollsOut(i.Values))
	}
	if diagnostics.Append(a.checkListed()...); diagnostics.HasError() {
		return nil
	}
	if i.RunsOnce {
		i.renderForPlan(ctx, prior)
	}
	a.due = i.dueHosts(a.diff, prior, a.stamps)
	if err := a.loadContent(); err != nil {
		diagnostics.Append(report.Errorf("%s: %s: %v", report.Hosts(a.due), i.key(), err)...)
		return nil
	}
	a.markDue()
	a.describeSelf()
	return a
}

// decodeChange gives a plan its write-only values, and the outputs that it had before.
func (m *managed) decodeChange(plan, config tfvalue.Values, prior *instance) *instance {
	for name, attribute := range m.Attributes {
		if attribute.IsWriteOnly() {
			plan[name] = config[name]
		}
	}
	for _, name := range m.Outputs {
		plan.SetNull(name)
	}
	private := privatestate.New()
	if prior != nil {
		private = prior.Private
		copyAttributes(plan, prior.Values, m.Outputs)
	}
	i := m.decode(plan, private)
	i.unset = config.NullNames()
	return i
}

func copyAttributes(to, from tfvalue.Values, names []string) {
	for _, name := range names {
		to[name] = from[name]
	}
}

// loadContent reads and checks what the plan does not hold: write-only values, and what the kind keeps on this machine.
func (a *apply) loadContent() error {
	reached := lists.Filter(a.due, a.Settings.Reaches)
	err := a.checkVersion(reached)
	if err == nil && len(reached) > 0 {
		a.openContent, err = a.model.LoadSource(a.Settings.DataDir)
	}
	return err
}

// markDue notes each due host in the private state, where it stays due until this apply succeeds on it.
func (a *apply) markDue() {
	isDue := lists.Set(a.due)
	for name, host := range a.Private.Hosts {
		host.ClearShown(isDue[name])
	}
	for _, name := range a.due {
		host := a.Host(name)
		if host == nil || a.Replaced(name) || host.HasLeft() && host.Record == hoststate.Withdrawn {
			host = a.Add(name)
		}
		if !a.Settings.Reaches(name) {
			host.MarkDue()
			continue
		}
		if host.Unreachable() && a.SkipsUnreachable() && !a.Moved(name) {
			a.failures[name] = host.Observed.Problem // The refresh has waited for it already.
		}
		a.visits[name] = &visit{reenters: host.Phase == hoststate.Unrecorded || host.Phase == hoststate.Interrupted, behind: host.NeedsApply()}
		host.MarkDue()
	}
	a.due = lists.Filter(a.due, a.Settings.Reaches)
	a.heldBack = a.HeldBack(a.failures.Passed(a.due))
	maps.Copy(a.failures, a.heldBack.TakeCode(schemas.CodeUnreachable))
}

// describeSelf settles what the hosts' records are told of the resource.
func (a *apply) describeSelf() {
	a.undos = undo.NewRunner(a.forUndo(), a.ToMember)
	a.self = a.undos.Self()
	a.self.Generation, a.self.Cause = a.Private.Generation+1, a.cause()
	if backup, has := a.Values["backup"]; has && !backup.IsNull() {
		a.self.NoBackup = !tfvalue.As[bool](backup)
	}
	if a.prior == nil {
		return
	}
	a.priorApplied = a.prior.asApplied()
	if !a.RunsOnce {
		stays := lists.Set(lists.Map(a.Declarations(), func(decl schemas.Declaration) string { return decl.Thing }))
		a.released = slices.DeleteFunc(slices.Clone(a.prior.Declarations()), func(decl schemas.Declaration) bool { return !decl.Listed || stays[decl.Thing] })
	}
	for _, host := range a.Private.Hosts {
		if host.Phase == hoststate.Due && len(a.released) > 0 {
			host.Releasing = true
		}
	}
	switch a.OnDestroy() {
	case fleet.Keep:
		a.self.Keep = true
	case fleet.Remove:
		a.self.Removals = undo.Removals(a.released)
	}
}

func (a *apply) toVisit() []string { return a.heldBack.Passed(a.failures.Passed(a.due)) }

func (a *apply) run(ctx context.Context) {
	a.choose(ctx)
	a.requireVariants()
	a.requireTexts(ctx)
	if a.diagnostics.Append(a.claimChanges()...); a.diagnostics.HasError() {
		a.failures.SetAll(a.toVisit(), rollout.ErrNotReached)
	}
	a.findRenamed(ctx)
	a.drop(ctx)
	a.converge(ctx, a.toVisit())
	for name, failure := range a.failures {
		if failure != rollout.ErrNotReached {
			a.Host(name).Fail(failure)
		}
	}
	key := a.key()
	if a.SkipsUnreachable() {
		unreachable := a.failures.TakeCode(schemas.CodeUnreachable)
		for name, failure := range unreachable {
			a.HoldBack(name, failure)
		}
		a.diagnostics.Append(a.NoteUnreachable(unreachable).Warnings(key, skippedAdvice)...)
	}
	for name := range a.heldBack {
		a.Host(name).HoldBack()
	}
	if a.IsFleet() {
		a.diagnostics.Append(a.heldBack.Warnings(key, "")...)
	} else {
		a.diagnostics.Append(a.heldBack.Errors(key, "A resource with hosts, in place of host, would go on without it.")...)
	}
	a.diagnostics.Append(a.warnings.Warnings(key, "")...)
	a.diagnostics.Append(a.QueueErrors(a.failures, key)...)
	a.diagnostics.Append(a.rollout.Report(a.failures, key, "")...)
}

// finish settles the attributes that the plan left unknown.
func (a *apply) finish() {
	warnings := report.Failures{}
	outcome := Report[json.RawMessage]{Fleet: a.IsFleet(), Members: slices.Clip(a.diff.Members), Renamed: a.renamed, States: a.states, Warn: warnings.Note}
	if a.prior != nil {
		outcome.Former = a.prior.SingleHost()
	}
	for name, host := range a.Private.Hosts {
		if host.Phase == hoststate.Dropped && host.Unreachable() && a.IsFleet() {
			outcome.Members = append(outcome.Members, name) // It may be back.
		}
	}
	a.recallOutputs(&outcome)
	if len(a.Outputs) > 0 || a.FilledByHost && !a.IsFleet() {
		a.diagnostics.Append(report.Error(a.model.report(outcome))...)
	}
	a.diagnostics.Append(warnings.Warnings(a.key(), "")...)
	a.model.Store()
	for name := range a.Attributes {
		if !a.Values[name].IsKnown() {
			a.Values.SetNull(name) // No host has supplied it.
		}
	}
	if !a.Values["limit"].IsKnown() {
		a.planLimit(nil, nil)
	}
	a.forgetWriteOnly()
	a.SetRevision()
	a.SetAttribute(a.diff, a.prior == nil)
}

// recallOutputs gives the hosts on which a command was skipped what it printed for the resource that ran it.
func (a *apply) recallOutputs(outcome *Report[json.RawMessage]) {
	if len(a.skipped) == 0 || len(a.Outputs) == 0 {
		return
	}
	if stored, known := a.session.outputs.Load(a.signature()); known && a.prior == nil {
		former := stored.(tfvalue.Values)
		copyAttributes(a.Values, former, a.Outputs)
		outcome.Former = former.Text("host")
		a.model.Load(a.Values)
		return
	}
	// The plan refuses a new name for a command that has printed anything.
	renamed := a.plan.Destroys(a.Declarations()[0].Thing)
	for _, name := range a.skipped {
		if renamed {
			a.states[name] = json.RawMessage("{}")
		} else {
			outcome.Warn(name, "it ran in an apply that did not finish, and was not run again; `tfsystem jobs` has its output, and -replace runs it anew")
		}
	}
}
