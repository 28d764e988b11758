package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/schemas"
)

// application is one Create or Update.
type application struct {
	*instance
	*agenda
	// prior is nil on create.
	prior       *instance
	diagnostics *diag.Diagnostics
	// states has what each host that succeeded now holds.
	states   map[string]json.RawMessage
	failures failures
	// heldBack are the due hosts on which another resource's rollout has failed.
	heldBack failures
	rollout  *rollout
	// generation is the stamp of the hosts that this apply changes.
	generation int
	// openContent is set if there is content to upload.
	openContent func() (io.ReadCloser, error)
}

// Create stores no state if it fails. Terraform would taint that, and the next apply would destroy the good hosts.
func (m *managed) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, nil, &resp.Diagnostics)
	if a == nil {
		return
	}
	var noted []string
	if a.resumes() {
		noted = a.resumeFromNotes(ctx)
	}
	if a.run(ctx); resp.Diagnostics.HasError() {
		a.leaveNotes(context.WithoutCancel(ctx))
		return
	}
	a.removeNotes(ctx, noted)
	a.finish(ctx)
	resp.State.Raw = a.object()
	resp.Diagnostics.Append(a.ledger.save(ctx, resp.Private)...)
}

func (m *managed) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if valuesOf(req.Plan.Raw)["revision"].IsKnown() {
		resp.State.Raw = req.Plan.Raw // The plan promised to visit no host.
		return
	}
	prior, diagnostics := m.load(ctx, req.State.Raw, req.Private)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	if prior.ledger.Applied != nil {
		m.takeOver(ctx, prior.ledger.Applied, req, resp)
		return
	}
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, prior, &resp.Diagnostics)
	if a == nil {
		return
	}
	a.run(ctx)
	a.finish(ctx)
	if resp.Diagnostics.HasError() && !a.isFleet() && !prior.isFleet() {
		// The next plan shows the same change again. A fleet has its hosts' Owed for that.
		prior.values["revision"] = a.values["revision"]
		resp.State.Raw = prior.object()
	} else {
		a.ledger.AsImported = false
		resp.State.Raw = a.object()
	}
	resp.Diagnostics.Append(a.ledger.save(ctx, resp.Private)...)
}

// begin returns nil if the apply fails before it touches a host.
func (m *managed) begin(ctx context.Context, plan, config tftypes.Value, prior *instance, diagnostics *diag.Diagnostics) *application {
	planned, configured := valuesOf(plan), valuesOf(config)
	for name, attribute := range m.Attributes {
		if attribute.IsWriteOnly() {
			planned[name] = configured[name]
		}
	}
	l := newLedger()
	for _, name := range m.Outputs {
		planned.setNull(name)
	}
	if prior != nil {
		l = prior.ledger
		for _, name := range m.Outputs {
			planned[name] = prior.values[name]
		}
	}
	i, problems := m.decode(ctx, planned, l)
	if diagnostics.Append(problems...); problems.HasError() {
		return nil
	}
	i.unset = configured.nullNames()
	members, err := i.members()
	if err == nil && len(members) == 0 && !i.isFleet() {
		err = fmt.Errorf("%s: %s: the inventory says that this host is gone; remove the resource, or gone = true", planned.text("host"), i.thing())
	}
	if err != nil {
		diagnostics.Append(failed(err)...)
		return nil
	}
	if diagnostics.Append(i.checkVariants(members)...); diagnostics.HasError() {
		return nil
	}
	a := &application{
		instance: i, agenda: i.roster(members), prior: prior,
		diagnostics: diagnostics, states: map[string]json.RawMessage{}, failures: failures{},
		rollout: i.readRollout(len(members)), generation: l.Generation + 1,
	}
	i.findDue(a.agenda, prior)
	if err := a.loadContent(); err != nil {
		diagnostics.Append(failed(fmt.Errorf("%s: %s: %w", hostList(a.due), i.thing(), err))...)
		return nil
	}
	a.enrol()
	return a
}

// enrol gives each due host a record, which says that it is owed this apply until that succeeds.
func (a *application) enrol() {
	a.ledger.forgetShown(a.due)
	for _, name := range a.due {
		host, now := a.ledger.Hosts[name], a.session.settings.Host(name).Target
		if host == nil || host.replaced(now) {
			host = a.enter(name)
		}
		if host.unreachable() && a.skipsSilent() && !host.moved(now) {
			a.failures[name] = host.Problem // The refresh has waited for it already.
		}
		host.Dropped, host.Problem, host.Owed = false, nil, "not applied yet"
	}
	a.heldBack = a.held(a.failures.spare(a.due))
	maps.Copy(a.failures, a.heldBack.extract(isUnreachable))
}

func (a *application) toVisit() []string { return a.heldBack.spare(a.failures.spare(a.due)) }

func (a *application) run(ctx context.Context) {
	a.identify(ctx)
	a.drop(ctx)
	a.converge(ctx, a.toVisit())

	for name, failure := range a.failures {
		switch host := a.ledger.Hosts[name]; {
		case failure.Code == schemas.CodeUnreachable:
			host.Problem, host.Owed = failure, cmp.Or(host.Owed, "not applied yet")
		case failure != notReached:
			host.Owed = "failed"
		}
	}
	if a.skipsSilent() {
		silent := a.failures.extract(isUnreachable)
		for name, failure := range silent {
			a.session.holds.add(name, failure)
		}
		a.diagnostics.Append(a.session.unreported(silent).warnings(a.thing(), skippedAdvice)...)
	}
	for name := range a.heldBack {
		a.ledger.Hosts[name].Owed = "held back"
	}
	if a.isFleet() {
		a.diagnostics.Append(a.heldBack.warnings(a.thing(), "")...)
	} else {
		a.diagnostics.Append(a.heldBack.errors(a.thing(), "A resource with hosts, in place of host, would go on without it.")...)
	}
	a.diagnostics.Append(a.session.outages.errors(a.failures, a.thing())...)
	a.diagnostics.Append(a.rollout.judge(a.failures, a.thing(), "")...)
}

// identify learns which machines stand behind the names that may have changed hands.
func (a *application) identify(ctx context.Context) {
	mayBeRenamed := len(a.dropped) > 0
	var unsure []string
	for _, name := range a.toVisit() {
		host := a.ledger.Hosts[name]
		if host.moved(a.session.settings.Host(name).Target) || mayBeRenamed && host.Memo == nil {
			unsure = append(unsure, name)
		}
	}
	for name, result := range a.ping(ctx, unsure, a.toBootingMember) {
		if result.Failure != nil {
			a.failures[name] = result.Failure
		} else {
			a.ledger.Hosts[name].meet(result.Target, result.Machine)
		}
	}
}

// finish settles the attributes that the plan left unknown.
func (a *application) finish(ctx context.Context) {
	remarks := failures{}
	report := Report[json.RawMessage]{Fleet: a.isFleet(), Members: a.members, States: a.states, Warn: remarks.remark}
	if a.prior != nil {
		report.Former = a.prior.values.text("host")
	}
	if err := a.subject.report(report, a.diagnostics); err != nil {
		a.diagnostics.Append(failed(err)...)
	}
	a.diagnostics.Append(append(remarks.warnings(a.thing(), ""), a.absorb(ctx)...)...)
	a.values.setText("revision", a.ledger.revision(a.selectors()))
	a.showFleet(changeOf(a.agenda, a.prior == nil))
}

// succeeded lists the hosts that this apply converged.
func (a *application) succeeded() []string { return slices.Collect(maps.Keys(a.states)) }
