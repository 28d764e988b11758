package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// DriftEntries is the number of hosts past which those that differ alike share an entry of fleet.drift.
const DriftEntries = 50

// Attribute is the schema of the attribute fleet.
var Attribute = schema.SingleNestedAttribute{
	Computed:            true,
	MarkdownDescription: "With `hosts`: the members and how they stand.",
	Attributes: map[string]schema.Attribute{
		"size":   schema.Int64Attribute{Computed: true, MarkdownDescription: "The number of members."},
		"digest": schema.StringAttribute{Computed: true, MarkdownDescription: "Changes with the members."},
		"drift": schema.MapAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "What differs, by host. Past 50 hosts, those that differ alike share an entry.",
		},
		"unreachable": schema.ListAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "The members that did not answer. This plans no change by itself.",
		},
		"added":   schema.StringAttribute{Computed: true, MarkdownDescription: "The hosts that the latest update added."},
		"dropped": schema.StringAttribute{Computed: true, MarkdownDescription: "The hosts that the latest update dropped."},
	},
}

var attributeType = Attribute.GetType().TerraformType(context.Background()).(tftypes.Object)

// PlanAttribute fills in what a plan knows of the attribute, which is unknown until then. diff is nil if the members are not known,
// and prior on create. configKnown says that the kind's own attributes are.
func (f *Fleet) PlanAttribute(diff *Diff, prior *Fleet, configKnown bool) {
	mayBeGone := func(name string) bool { return f.Settings.Host(name).Certainty == settings.MachineUnknown }
	switch {
	case !f.IsFleet():
		f.Values.SetNull("fleet")
	case diff != nil && !slices.ContainsFunc(diff.Members, mayBeGone):
		fleet := diff.attribute(prior == nil)
		if prior != nil && prior.IsFleet() && !configKnown {
			// With the values known there may be nothing to do, and then the last update's stay.
			for _, name := range []string{"added", "dropped"} {
				if fleet[name].IsNull() && !tfvalue.Of(prior.Values["fleet"])[name].IsNull() {
					fleet.SetUnknown(name)
				}
			}
		}
		setMembers(fleet, diff.Members)
		fleet.SetUnknown("drift")
		fleet.SetUnknown("unreachable")
		f.Values["fleet"] = fleet.Object(attributeType)
	}
}

// SetAttribute follows an apply.
func (f *Fleet) SetAttribute(diff *Diff, created bool) {
	f.Values.SetNull("fleet")
	if f.IsFleet() {
		f.complete(diff.attribute(created))
	}
}

// RefreshAttribute follows the refresh of a resource with hosts.
func (f *Fleet) RefreshAttribute() (membersChanged bool) {
	fleet := tfvalue.Of(f.Values["fleet"])
	before := fleet.Text("digest")
	f.complete(fleet)
	return fleet.Text("digest") != before
}

// attribute has only added and dropped.
func (d *Diff) attribute(creating bool) tfvalue.Values {
	fleet := tfvalue.Nulls(attributeType)
	if len(d.Added) > 0 && !creating {
		fleet.SetText("added", report.Hosts(d.Added))
	}
	if len(d.Dropped) > 0 {
		fleet.SetText("dropped", report.Hosts(d.Dropped))
	}
	return fleet
}

func setMembers(fleet tfvalue.Values, members []string) {
	fleet["size"] = tftypes.NewValue(tftypes.Number, len(members))
	fleet.SetText("digest", revision.Digest(strings.Join(slices.Sorted(slices.Values(members)), "\n"))[:12])
}

// complete adds what the private state says to fleet, and sets the attribute to that.
func (f *Fleet) complete(fleet tfvalue.Values) {
	var members, unreachable []string
	drift := map[string]string{}
	for _, name := range lists.Keys(f.Private.Hosts) {
		host := f.Host(name)
		switch {
		case host.Phase == hoststate.Delegated || host.Phase == hoststate.Excluded:
		case len(host.Observed.Drift) > 0:
			drift[name] = cmp.Or(host.Observed.Found, schemas.JoinDrift(host.Observed.Drift, ", "))
		case host.Phase != hoststate.Applied:
			drift[name] = string(host.Phase)
		}
		if host.HasLeft() {
			continue
		}
		members = append(members, name)
		if host.Unreachable() {
			unreachable = append(unreachable, name)
		}
	}
	setMembers(fleet, members)
	fleet["unreachable"], fleet["drift"] = tfvalue.List(unreachable), tfvalue.Map(condense(drift))
	f.Values["fleet"] = fleet.Object(attributeType)
}

// condense keeps a plan readable when thousands of hosts differ.
func condense(drift map[string]string) map[string]string {
	if len(drift) <= DriftEntries {
		return drift
	}
	alike := map[string][]string{}
	for _, host := range lists.Keys(drift) {
		alike[drift[host]] = append(alike[drift[host]], host)
	}
	differences := lists.Keys(alike)
	slices.SortStableFunc(differences, func(a, b string) int { return len(alike[b]) - len(alike[a]) })
	condensed := map[string]string{}
	var rest []string
	for n, difference := range differences {
		if n < DriftEntries {
			condensed[report.Hosts(alike[difference])] = difference
		} else {
			rest = append(rest, alike[difference]...)
		}
	}
	if len(rest) > 0 {
		condensed[report.Hosts(rest)] = "various"
	}
	return condensed
}
