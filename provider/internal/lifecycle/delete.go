package lifecycle

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/undo"
	"terraform.local/tfsystem/schemas/lists"
)

func (m *managed) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	i := m.load(ctx, req.State.Raw, req.Private, &resp.Diagnostics)
	if i == nil {
		return
	}
	i.plan = i.Plans.Applying(privatestate.Get[string](ctx, req.Private, planKey), planned.Resource{ID: i.Private.ID})
	// A destroy that the user asked for was planned, and so has the private state. Without it, this precedes the retry of a create.
	var retry undo.Retry
	if i.Private.Guessed && i.Private.Unfinished {
		retry = i.wantedBy(privatestate.Get[successor](ctx, req.Private, successorKey))
		if kept, _ := privatestate.Decode(i.plan.Unfinished(i.Private.ID), i.model.checkMemo); kept != nil {
			i.Private = kept
		}
	}
	if retry == nil { // The plan does not show a provider the destroy of a tainted resource.
		if resp.Diagnostics.Append(i.refuseDestroyBeyondLimit()...); resp.Diagnostics.HasError() {
			return
		}
	}
	if i.RunsOnce {
		m.session.outputs.Store(i.signature(), i.Values)
	}
	if resp.Diagnostics.Append(undo.Destroy(ctx, i.asApplied().forUndo(), retry)...); resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(i.Private.Save(ctx, resp.Private)...)
	}
}

// wantedBy tells what the retry of a create will declare. What it does not know yet, it may.
func (i *instance) wantedBy(next successor) undo.Retry {
	members, err := i.Settings.Members(next.Selectors)
	isMember, declared := lists.Set(members), lists.Set(next.Things)
	return func(host, thing string) bool {
		return next.Selectors == nil || err != nil || isMember[host] && declared[thing]
	}
}

// drop undoes the resource on the hosts that leave it in an update. They last had the prior attributes,
// but the common ones and destroy_command count as they are now.
func (a *apply) drop(ctx context.Context) {
	if len(a.diff.Leaving()) == 0 {
		return
	}
	merged := maps.Clone(a.Values)
	copyAttributes(merged, a.prior.Values, lists.Without(lists.Keys(a.Attributes), []string{"destroy_command"}))
	copyAttributes(merged, a.prior.Values, []string{"host", "hosts"})
	former := a.with(merged)
	pace := a.rollout
	if a.RollsOut != nil {
		pace = nil // The resources that it lists have undone themselves by now.
	}
	a.diagnostics.Append(undo.Drop(ctx, former.asApplied().forUndo(), undo.Update{
		Key: a.key(), Diff: a.diff, Rollout: pace, SameSelectors: a.SelectorsTag() == a.prior.SelectorsTag(),
		Renamed: slices.Collect(maps.Values(a.renamed)), Unidentified: a.unidentified,
	})...)
}
