package lifecycle

import (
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
	if a.RunsOnce && a.isFleet() {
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
	a := &application{
		instance: i, agenda: i.roster(members), prior: prior,
		diagnostics: diagnostics, states: map[string]json.RawMessage{}, failures: failures{},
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
	for _, name := range a.due {
		host := a.ledger.Hosts[name]
		if host == nil || host.replaced(a.session.settings.Host(name).Target) {
			host = a.enter(name)
		}
		host.Dropped, host.Problem, host.Owed = false, nil, "not applied yet"
	}
}

func (a *application) run(ctx context.Context) {
	a.identify(ctx)
	a.drop(ctx)
	a.converge(ctx, slices.DeleteFunc(slices.Clone(a.due), func(name string) bool { return a.failures[name] != nil }))

	for name, failure := range a.failures {
		if host := a.ledger.Hosts[name]; failure.Code == schemas.CodeUnreachable {
			host.Problem = failure
		} else {
			host.Owed = "failed"
		}
	}
	if a.skipsSilent() {
		a.diagnostics.Append(a.session.unreported(a.failures.extract(isUnreachable)).warnings(a.thing(), skippedAdvice)...)
	}
	a.diagnostics.Append(a.failures.errors(a.thing(), "")...)
}

// identify learns which machines stand behind the names that may have changed hands.
func (a *application) identify(ctx context.Context) {
	mayBeRenamed := len(a.dropped) > 0
	var unsure []string
	for _, name := range a.due {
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
