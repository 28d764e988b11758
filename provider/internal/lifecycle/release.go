package lifecycle

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/lists"
)

// The change of a system_rollout on a host is that of each deferred resource which it lists.

// checkChanges is checkDeferral for a system_rollout.
func (i *instance) checkChanges() diag.Diagnostics {
	for _, name := range []string{"deferred", "rollout"} {
		if i.Values[name].IsKnown() && !i.Values[name].IsNull() {
			return report.Invalid(name, errors.New("has no meaning for a system_rollout"))
		}
	}
	for n, value := range tfvalue.As[[]tftypes.Value](i.Values["changes"]) {
		if value.IsKnown() && !revision.IsDeferred(tfvalue.As[string](value)) {
			return report.Errorf("changes[%d] is not the revision of a deferred resource; set deferred = true there", n)
		}
	}
	return nil
}

// unknownChanges counts the resources that a rollout lists, and that the plan changes.
func (i *instance) unknownChanges() (count int) {
	if i.RollsOut == nil {
		return 0
	}
	if !i.Values["changes"].IsKnown() {
		return math.MaxInt16
	}
	for _, value := range tfvalue.As[[]tftypes.Value](i.Values["changes"]) {
		if !value.IsKnown() {
			count++
		}
	}
	return count
}

// listedDeferrals are in the order written. A plan has none, until it is made again during the apply.
func (i *instance) listedDeferrals() (all []*deferral) {
	if i.RollsOut == nil {
		return nil
	}
	for _, value := range i.model.Triggers()[0] {
		if d := i.session.deferralOf(value); d != nil {
			all = append(all, d)
		}
	}
	return all
}

// awaitedHosts are those on which a listed change waits.
func (i *instance) awaitedHosts() map[string]bool {
	hosts := map[string]bool{}
	for _, d := range i.listedDeferrals() {
		maps.Copy(hosts, lists.Set(d.waiting))
	}
	return hosts
}

// claimChanges fails unless this rollout alone takes each change, and to all of its hosts.
func (a *apply) claimChanges() (diagnostics diag.Diagnostics) {
	for _, d := range a.listedDeferrals() {
		first := false
		d.claim.Do(func() { first = true })
		if !first {
			diagnostics.Append(report.Errorf("%s is listed twice; a deferred resource belongs to one system_rollout", d.self.Label())...)
		} else if missed := lists.Without(d.waiting, a.due); len(missed) > 0 {
			diagnostics.AddError(report.Summary(missed, d.key(), "it is deferred, and the system_rollout that lists it lacks these hosts"),
				"Give both the same hosts, under the same names.")
		}
	}
	return diagnostics
}

// beginChanges returns the change of a batch, and a function that ends it all.
func (a *apply) beginChanges(ctx context.Context) (change func(batch []string) report.Failures, end func()) {
	changes := a.listedDeferrals()
	var discards []func()
	for _, d := range changes {
		d.diagnostics, d.failures, d.warnings = a.diagnostics, report.Failures{}, report.Failures{}
		discards = append(discards, d.upload(ctx, d.waiting))
	}
	change = func(batch []string) report.Failures {
		problems := report.Failures{}
		for _, d := range changes {
			maps.Copy(problems, d.deliver(ctx, problems.Passed(batch)))
		}
		maps.Copy(problems, a.change(ctx, problems.Passed(batch)))
		return problems
	}
	return change, func() {
		for n, d := range slices.Backward(changes) {
			discards[n]()
			d.conclude(ctx)
			a.diagnostics.Append(d.warnings.Warnings(d.key(), "")...)
		}
	}
}
