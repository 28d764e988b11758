package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// application is one Create or Update.
type application struct {
	*instance
	*agenda
	// prior is nil on create.
	prior       *instance
	diagnostics *diag.Diagnostics
	rollout     *rollout
	// openContent is set if there is content to upload, and attachment once it has been.
	openContent func() (io.ReadCloser, error)
	attachment  *schemas.Attachment

	// own is what all hosts' records are told. released are the things that the resource no longer lists.
	own      schemas.Resource
	released []schemas.Declaration
	inherits func(*hoststate.Host) []schemas.Declaration
	sweep    *sweep

	// The rest is by host.
	errandOf           map[string]*errand
	arriving, reenters map[string]bool
	// renamed has the former name of a machine that has a new one. unidentified says that a new name did not answer.
	renamed      map[string]string
	unidentified bool
	// formerRoutes lead to the records of other accounts, carried is what those had, and movedRecords no longer need that.
	formerRoutes map[string]broker.Recipient
	carried      map[string][]schemas.Declaration
	movedRecords []string

	// states has what each host that succeeded now holds. On those that are skipped, an earlier resource had run the command.
	states    map[string]json.RawMessage
	skipped   []string
	standings map[string]*schemas.Standing
	lineages  map[string]string
	// heldBack are the due hosts on which another resource's rollout has failed.
	failures, heldBack, remarks failures
}

// Create stores the state of one that fails if it has begun anything, so that a destroy can take that back.
// Terraform taints it; see Delete for how its retry spares the good hosts.
func (m *managed) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, nil, &resp.Diagnostics)
	if a == nil {
		return
	}
	a.run(ctx)
	if a.ledger.Unfinished = resp.Diagnostics.HasError(); a.ledger.Unfinished && !a.ledger.hasBegun() {
		return
	}
	a.continueLineage()
	a.finish(ctx)
	resp.State.Raw = a.object()
	resp.Diagnostics.Append(a.ledger.save(ctx, resp.Private)...)
}

// continueLineage lets a resource that continues another keep its revision, so that nothing restarts for a new name.
func (a *application) continueLineage() {
	former := kinds.Without(slices.Collect(maps.Values(a.lineages)), []string{a.ledger.ID})
	if len(former) != 1 {
		return
	}
	a.ledger.Lineage = former[0]
	// Where the count began afresh, it must not meet the one that a trigger has seen.
	unseen := max(a.ledger.Generation+1, int(time.Now().Unix()))
	for name, host := range a.ledger.Hosts {
		if a.lineages[name] != a.ledger.Lineage && host.Stamp > 0 {
			host.Stamp, a.ledger.Generation = unseen, unseen
		}
	}
}

func (m *managed) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if valuesOf(req.Plan.Raw)["revision"].IsKnown() {
		m.session.plans.Applying("", planned.Resource{})
		resp.State.Raw = req.Plan.Raw // The plan promised to visit no host.
		return
	}
	prior, diagnostics := m.load(ctx, req.State.Raw, req.Private)
	if resp.Diagnostics.Append(diagnostics...); diagnostics.HasError() {
		return
	}
	if prior.ledger.Applied != nil {
		m.takeOver(ctx, prior, req, resp)
		return
	}
	a := m.begin(ctx, req.Plan.Raw, req.Config.Raw, prior, &resp.Diagnostics)
	if a == nil {
		return
	}
	a.run(ctx)
	a.ledger.Unfinished = false
	a.finish(ctx)
	// A fleet has its hosts' phases to show what is left. So has a resource that has moved to another host.
	if _, stays := a.ledger.Hosts[prior.values.text("host")]; resp.Diagnostics.HasError() && !a.isFleet() && !prior.isFleet() && stays {
		// The next plan shows the same change again.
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
	i, problems := m.decodeChange(ctx, valuesOf(plan), valuesOf(config), prior)
	if diagnostics.Append(problems...); problems.HasError() {
		return nil
	}
	members, err := i.members()
	change := planned.Resource{Kind: m.Name, Members: members}
	if prior != nil {
		change.ID, change.Intent, change.Generation = i.ledger.ID, schemas.Changes, i.ledger.Generation
	}
	if i.plan = m.session.plans.Applying("", change); err == nil && len(members) == 0 && !i.isFleet() {
		err = fmt.Errorf("%s: %s: the inventory says that this host is gone; remove the resource, or gone = true", i.values.text("host"), i.thing())
	}
	if err != nil {
		diagnostics.Append(failed(err)...)
		return nil
	}
	if diagnostics.Append(i.checkVariants(members)...); diagnostics.HasError() {
		return nil
	}
	a := &application{
		instance: i, agenda: i.roster(members), prior: prior, diagnostics: diagnostics, rollout: i.readRollout(len(members)),
		errandOf: map[string]*errand{}, arriving: map[string]bool{}, reenters: map[string]bool{}, renamed: map[string]string{},
		formerRoutes: map[string]broker.Recipient{}, carried: map[string][]schemas.Declaration{},
		states: map[string]json.RawMessage{}, standings: map[string]*schemas.Standing{}, lineages: map[string]string{},
		failures: failures{}, remarks: failures{},
	}
	i.findDue(a.agenda, prior)
	if err := a.loadContent(); err != nil {
		diagnostics.Append(failed(fmt.Errorf("%s: %s: %w", hostList(a.due), i.thing(), err))...)
		return nil
	}
	a.enrol()
	a.introduce(ctx)
	return a
}

// decodeChange gives a plan its write-only values, and the outputs that it had before.
func (m *managed) decodeChange(ctx context.Context, plan, config values, prior *instance) (*instance, diag.Diagnostics) {
	for name, attribute := range m.Attributes {
		if attribute.IsWriteOnly() {
			plan[name] = config[name]
		}
	}
	l := newLedger()
	for _, name := range m.Outputs {
		if plan.setNull(name); prior != nil {
			plan[name] = prior.values[name]
		}
	}
	if prior != nil {
		l = prior.ledger
	}
	i, diagnostics := m.decode(ctx, plan, l)
	i.unset = config.nullNames()
	return i, diagnostics
}

// introduce settles what the hosts' records are told of the resource.
func (a *application) introduce(ctx context.Context) {
	a.sweep = a.newSweep(a.toMember, a.diagnostics)
	a.own = a.sweep.own
	a.own.Generation, a.own.Cause = a.ledger.Generation+1, a.cause()
	if backup, has := a.values["backup"]; has && !backup.IsNull() {
		a.own.NoBackup = !as[bool](backup)
	}
	if a.prior == nil {
		return
	}
	applied := a.prior.asApplied(ctx)
	a.inherits, a.released = applied.inheritance, lacking(a.prior.declarations(), a.declarations())
	if a.RunsOnce {
		a.released = nil
	}
	switch a.values.text("on_destroy") {
	case "keep":
		a.own.Keep = true
	case "remove":
		a.own.Removals = removalsOf(a.released)
	}
}

// enrol makes each due host owed this apply until that succeeds.
func (a *application) enrol() {
	isDue := setOf(a.due)
	for name, host := range a.ledger.Hosts {
		host.Unshow(isDue[name])
	}
	lacks := setOf(a.lackingVariants(a.due))
	for _, name := range a.due {
		host, now := a.ledger.Hosts[name], a.session.settings.Host(name).Target
		if host == nil || host.Route.Replaced(now) || host.Left() && host.Trace == hoststate.Withdrawn {
			host = a.enter(name)
		}
		if host.Sight.Silent() && a.skipsSilent() && !host.Route.Moved(now) {
			a.failures[name] = host.Sight.Problem // The refresh has waited for it already.
		} else if lacks[name] {
			a.failures[name] = wasSilent
		}
		a.reenters[name] = host.Phase == hoststate.Unrecorded || host.Phase == hoststate.Interrupted
		host.Enrol()
	}
	a.heldBack = a.held(a.failures.spare(a.due))
	maps.Copy(a.failures, a.heldBack.extract(isUnreachable))
}

func (a *application) toVisit() []string { return a.heldBack.spare(a.failures.spare(a.due)) }

func (a *application) run(ctx context.Context) {
	a.handOver(ctx)
	a.drop(ctx)
	a.converge(ctx, a.toVisit())
	for name, failure := range a.failures {
		if failure != notReached {
			a.ledger.Hosts[name].Fail(failure)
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
		a.ledger.Hosts[name].HoldBack()
	}
	if a.isFleet() {
		a.diagnostics.Append(a.heldBack.warnings(a.thing(), "")...)
	} else {
		a.diagnostics.Append(a.heldBack.errors(a.thing(), "A resource with hosts, in place of host, would go on without it.")...)
	}
	a.diagnostics.Append(a.remarks.warnings(a.thing(), "")...)
	a.diagnostics.Append(a.session.outages.errors(a.failures, a.thing())...)
	a.diagnostics.Append(a.rollout.judge(a.failures, a.thing(), "")...)
}

// finish settles the attributes that the plan left unknown.
func (a *application) finish(ctx context.Context) {
	remarks := failures{}
	report := Report[json.RawMessage]{Fleet: a.isFleet(), Members: a.members, Renamed: a.renamed, States: a.states, Warn: remarks.remark}
	if a.prior != nil {
		report.Former = a.prior.values.text("host")
	}
	for name, host := range a.ledger.Hosts {
		if host.Phase == hoststate.Dropped && host.Sight.Silent() && a.isFleet() {
			report.Members = append(slices.Clip(report.Members), name) // It may be back.
		}
	}
	a.recallOutputs(ctx, &report)
	if err := a.subject.report(report, a.diagnostics); err != nil {
		a.diagnostics.Append(failed(err)...)
	}
	a.diagnostics.Append(append(remarks.warnings(a.thing(), ""), a.absorb(ctx)...)...)
	a.forgetWriteOnly()
	a.values.setText("revision", a.ledger.revision(a.selectors()))
	a.showFleet(changeOf(a.agenda, a.prior == nil))
}

// recallOutputs gives the hosts on which a command was skipped what it printed for the resource that ran it.
func (a *application) recallOutputs(ctx context.Context, report *Report[json.RawMessage]) {
	if len(a.skipped) == 0 || len(a.Outputs) == 0 {
		return
	}
	if former, known := a.session.outputs.Load(a.signature()); known && a.prior == nil {
		for _, name := range a.Outputs {
			a.values[name] = former.(values)[name]
		}
		report.Former = former.(values).text("host")
		if a.fillModel(ctx) == nil {
			return
		}
	}
	// The plan refuses a new name for a command that has printed anything.
	renamed := a.plan.Destroys(a.declarations()[0].Thing)
	for _, name := range a.skipped {
		if renamed {
			a.states[name] = json.RawMessage("{}")
		} else {
			report.Warn(name, "it ran in an apply that did not finish, and was not run again; `tfsystem jobs` has its output, and -replace runs it anew")
		}
	}
}
