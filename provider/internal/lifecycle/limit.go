package lifecycle

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/undo"
	"terraform.local/tfsystem/schemas/lists"
)

// A host outside the limit is marked as due, or as dropped, and is then left for a later apply.

// planLimit shows the limit in a plan that has work to do. Should the apply have another, Terraform then refuses the change.
// prior is nil on create.
func (i *instance) planLimit(prior *instance, members []string) {
	i.Values.SetNull("limit")
	if limit := i.Settings.Limit(); limit != "" {
		i.Values.SetText("limit", limit)
	}
	// If the change proves to be none, the prior one stays.
	if i.Settings.LimitUnknown || prior != nil && !i.Values["limit"].Equal(prior.Values["limit"]) && i.mayProveUpToDate(members) {
		i.Values.SetUnknown("limit")
	}
}

// mayProveUpToDate reports whether the apply may find that a change is none, once all is known.
func (i *instance) mayProveUpToDate(members []string) bool {
	unknown := func(name string) bool { return !i.Values[name].IsFullyKnown() }
	uncertain := func(name string) bool { return i.Settings.Host(name).Certainty != settings.Known }
	return members == nil || !i.configKnown() || i.model.Follows() != "" || i.hasTemplate() || slices.ContainsFunc(members, uncertain) ||
		slices.ContainsFunc([]string{"sudo", "timeout", "rollout", "on_destroy", "when", "deferred"}, unknown)
}

// refuseDestroyBeyondLimit fails a destroy or a replacement, after which no state would be left to catch up from.
func (i *instance) refuseDestroyBeyondLimit() diag.Diagnostics {
	beyond := lists.Except(undo.Affected(&i.Fleet, lists.Keys(i.Private.Hosts)), i.Settings.Reaches)
	if len(beyond) == 0 {
		return nil
	}
	return diag.Diagnostics{diag.NewErrorDiagnostic(
		report.Summary(beyond, i.key(), "outside the limit, and a destroy or a replacement cannot be put off"),
		"Apply this without the limit, or keep the resource as it was until then.")}
}

// isIdle reports whether no apply can now learn what a single host would fill in.
func (i *instance) isIdle() bool {
	host := i.Host(i.SingleHost())
	return host != nil && (!i.Settings.Reaches(i.SingleHost()) || host.Phase == hoststate.Excluded || host.Phase == hoststate.Applied && i.isDeferred())
}

// keepUnfilled keeps such attributes as they are, or every plan would have a change.
func (i *instance) keepUnfilled(prior *instance) {
	if !i.FilledByHost || !i.isIdle() || !i.configKnown() {
		return
	}
	kept := i.with(i.Values)
	for name := range i.Attributes {
		if !i.Values[name].IsKnown() {
			kept.Values[name] = prior.Values[name]
		}
	}
	same := func(name string) bool { return kept.Values[name].Equal(prior.Values[name]) }
	if i.sameOwn(kept.Values, prior.Values) && same("when") && same("deferred") {
		i.Values = kept.Values
		i.model.Load(i.Values)
	}
}
