package lifecycle

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// A state can come to hold what no job has set: by an import, or by a refresh whose finding the configuration then takes up.
// Terraform applies neither, so the plan has to enter it in the history, with an adopt job.
const (
	// unloggedKey has, in private state, the number of refreshes after which plans stop doing so. What a plan has done, it cannot store.
	unloggedKey = "unlogged"
	// unloggedFor is more than one, since terraform import and apply -refresh-only store a state and plan nothing.
	unloggedFor = 2
)

func setUnlogged(ctx context.Context, store privatestate.Store, refreshes int) diag.Diagnostics {
	if refreshes <= 0 {
		return store.SetKey(ctx, unloggedKey, nil)
	}
	return privatestate.Set(ctx, store, unloggedKey, refreshes)
}

// markUnlogged follows a refresh.
func (r importable) markUnlogged(ctx context.Context, before, after tfvalue.Values, store privatestate.Store) diag.Diagnostics {
	if imported := !before["revision"].Equal(after["revision"]); imported || !r.sameOwn(before, after) {
		return setUnlogged(ctx, store, unloggedFor)
	}
	return setUnlogged(ctx, store, privatestate.Get[int](ctx, store, unloggedKey)-1)
}

func (r importable) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	r.managed.ModifyPlan(ctx, req, resp)
	if resp.Diagnostics.HasError() || req.State.Raw.IsNull() || resp.Plan.Raw.IsNull() || privatestate.Get[int](ctx, req.Private, unloggedKey) == 0 {
		return
	}
	if plan := tfvalue.Of(resp.Plan.Raw); plan["revision"].IsKnown() || r.sameOwn(plan, tfvalue.Of(req.State.Raw)) {
		resp.Diagnostics.Append(r.adopt(ctx, req, plan)...)
	}
}

// adopt enters in the history what the configuration manages, on each member that the refresh has looked at.
func (m *managed) adopt(ctx context.Context, req resource.ModifyPlanRequest, plan tfvalue.Values) (diagnostics diag.Diagnostics) {
	prior := m.load(ctx, req.State.Raw, req.Private, &diagnostics)
	if prior == nil {
		return diagnostics
	}
	config := tfvalue.Of(req.Config.Raw)
	config["host"] = plan["host"]
	for name := range m.Attributes {
		if config[name].Type().Is(tftypes.String) && schemas.IsPrivateDigest(config.Text(name)) {
			config.SetNull(name) // A generated configuration has it in place of content.
		}
	}
	if prior.Private.AsImported {
		keepImportedJSON(config, prior.Values)
	}
	planning := &Planning{Diagnostics: &diag.Diagnostics{}, DataDir: prior.Settings.DataDir}
	i := m.planAttributes(ctx, config, prior, planning)
	if planning.Diagnostics.HasError() {
		return nil // It cannot do without that content.
	}
	members, _ := i.Members() // If they are unknown there are none.
	hosts := lists.Filter(members, func(name string) bool {
		host := i.Host(name)
		return host != nil && !host.HasLeft() && host.Phase != hoststate.Excluded && i.Settings.Reaches(name) &&
			host.Observed.Problem == nil && i.Settings.Host(name).Certainty == settings.Known
	})
	i.render(ctx, hosts, i.ToMember)
	problems := report.Failures{}
	for name, err := range i.texts.Errors {
		problems[name] = schemas.AsFailure(err)
	}
	if _, err := i.model.LoadSource(i.Settings.DataDir); err != nil {
		problems.SetAll(hosts, schemas.AsFailure(err))
	}
	maps.Copy(problems, i.Do(ctx, i.adoptRequests(problems.Passed(hosts))...).Failures())
	return problems.Warnings(i.key(), "The history does not have it as it is now, so a replay would not bring that back. The next plan tries again.")
}

// adoptRequests name the resource only where the host's record has it. A replay would otherwise enter an imported thing there, for a destroy to remove.
func (i *instance) adoptRequests(hosts []string) (requests []broker.Request) {
	inRecord := func(name string) bool { return i.Host(name).InRecord() }
	for _, g := range i.specGroups(Apply, hosts, nil) {
		requests = append(requests, dispatch.Batch(g.hosts, i.ToMember, inRecord, func(name string) broker.Request {
			request := broker.Request{Action: schemas.Adopt, Spec: g.spec, Purpose: i.Purpose(), Timeout: i.Timeout()}
			if inRecord(name) {
				request.Resource = &schemas.Resource{ResourceName: i.recordName()}
			}
			return request
		})...)
	}
	return requests
}
