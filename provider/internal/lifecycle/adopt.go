package lifecycle

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// A state can come to hold what no job has set: by an import, or by a refresh whose finding the configuration then takes up.
// Terraform applies neither, so it falls to the plan to tell the history.
const (
	// unloggedKey has, in private state, the number of refreshes after which plans stop doing so. What a plan has done, it cannot store.
	unloggedKey = "unlogged"
	// unloggedFor is more than one, since terraform import and apply -refresh-only store a state and plan nothing.
	unloggedFor = 2
)

func setUnlogged(ctx context.Context, private privateState, refreshes int) diag.Diagnostics {
	if refreshes <= 0 {
		return private.SetKey(ctx, unloggedKey, nil)
	}
	return setPrivate(ctx, private, unloggedKey, refreshes)
}

// markUnlogged follows a refresh.
func (r importable) markUnlogged(ctx context.Context, stored, refreshed tftypes.Value, private privateState) diag.Diagnostics {
	if refreshed.IsNull() {
		return nil
	}
	before, after := valuesOf(stored), valuesOf(refreshed)
	if imported := !before["revision"].Equal(after["revision"]); imported || !r.sameThing(before, after) {
		return setUnlogged(ctx, private, unloggedFor)
	}
	return setUnlogged(ctx, private, getPrivate[int](ctx, private, unloggedKey)-1)
}

func (k *kind) sameThing(a, b values) bool { return a.object(k.ownType).Equal(b.object(k.ownType)) }

func (r importable) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	r.managed.ModifyPlan(ctx, req, resp)
	if resp.Diagnostics.HasError() || req.State.Raw.IsNull() || resp.Plan.Raw.IsNull() || getPrivate[int](ctx, req.Private, unloggedKey) == 0 {
		return
	}
	if plan := valuesOf(resp.Plan.Raw); plan["revision"].IsKnown() || r.sameThing(plan, valuesOf(req.State.Raw)) {
		resp.Diagnostics.Append(r.adopt(ctx, req, plan)...)
	}
}

// adopt enters in the history what the configuration manages, on each host that holds it.
func (m *managed) adopt(ctx context.Context, req resource.ModifyPlanRequest, plan values) diag.Diagnostics {
	prior, diagnostics := m.load(ctx, req.State.Raw, req.Private)
	if diagnostics.HasError() {
		return diagnostics
	}
	config := valuesOf(req.Config.Raw)
	config["host"] = plan["host"]
	for name := range m.Attributes {
		if config[name].Type().Is(tftypes.String) && schemas.IsPrivateDigest(config.text(name)) {
			config.setNull(name) // A generated configuration has it in place of content.
		}
	}
	if prior.ledger.AsImported {
		config.keepImportedJSON(prior.values)
	}
	planning := &Planning{Diagnostics: &diag.Diagnostics{}, DataDir: m.session.settings.DataDir}
	i := m.planAttributes(ctx, config, prior, planning)
	if planning.Diagnostics.HasError() {
		return nil // It cannot do without that content.
	}
	hosts, problems := i.seenMembers(), failures{}
	if uploader, uploads := i.subject.model().(Uploader); uploads {
		if _, err := uploader.Load(m.session.settings.DataDir); err != nil {
			problems.blame(hosts, schemas.AsFailure(err))
		}
	}
	maps.Copy(problems, m.session.do(ctx, i.adoptions(problems.spare(hosts))...).failures())
	return problems.warnings(i.thing(), "The history does not have it as it is now, so a replay would not bring that back. The next plan tries again.")
}

// seenMembers are those that the refresh has looked at.
func (i *instance) seenMembers() []string {
	members, _ := i.members() // If they are unknown there are none.
	return keep(members, func(name string) bool {
		host := i.ledger.Hosts[name]
		return host != nil && !host.Left() && host.Sight.Problem == nil && i.session.settings.Host(name).Certainty == settings.Known
	})
}

// adoptions name the resource only where the host's record has it. A replay would otherwise enter an imported thing there, for a destroy to remove.
func (i *instance) adoptions(hosts []string) (requests []broker.Request) {
	for _, e := range i.errands(Apply, hosts, nil) {
		recorded := keep(e.hosts, func(name string) bool { return i.ledger.Hosts[name].InRecord() })
		named := i.request(schemas.Adopt, e.spec, recorded, i.toMember)
		named.Resource = &schemas.Resource{ResourceName: i.resource().ResourceName}
		requests = append(requests, named, i.request(schemas.Adopt, e.spec, kinds.Without(e.hosts, recorded), i.toMember))
	}
	return slices.DeleteFunc(requests, func(request broker.Request) bool { return len(request.Recipients) == 0 })
}
