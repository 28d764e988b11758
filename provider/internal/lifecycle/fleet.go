package lifecycle

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/settings"
)

// Past this many hosts, those that differ alike share an entry of fleet.drift.
const driftEntries = 50

var fleetAttribute = schema.SingleNestedAttribute{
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

var fleetType = fleetAttribute.GetType().TerraformType(context.Background()).(tftypes.Object)

// planFleet takes a nil agenda for members that are not known.
func (i *instance) planFleet(a *agenda, prior *instance) {
	unsure := func(name string) bool { return i.session.settings.Host(name).Certainty == settings.MachineUnknown }
	switch {
	case !i.isFleet():
		i.values.setNull("fleet")
	case a != nil && !slices.ContainsFunc(a.members, unsure): // An unsure one may turn out to be gone.
		fleet := changeOf(a, prior == nil)
		if prior != nil && prior.isFleet() && !i.configuredKnown() {
			// With the values known there may be nothing to do, and then the last update's stay.
			for _, name := range []string{"added", "dropped"} {
				if fleet[name].IsNull() && !valuesOf(prior.values["fleet"])[name].IsNull() {
					fleet.setUnknown(name)
				}
			}
		}
		fleet.setMembers(a.members)
		fleet.setUnknown("drift")
		fleet.setUnknown("unreachable")
		i.values["fleet"] = fleet.object(fleetType)
	}
}

// changeOf is a fleet that has only added and dropped.
func changeOf(a *agenda, creating bool) values {
	fleet := nulls(fleetType)
	if len(a.added) > 0 && !creating {
		fleet.setText("added", hostList(a.added))
	}
	if len(a.dropped) > 0 {
		fleet.setText("dropped", hostList(a.dropped))
	}
	return fleet
}

func (v values) setMembers(members []string) {
	v["size"] = tftypes.NewValue(tftypes.Number, len(members))
	v.setText("digest", fingerprint(strings.Join(slices.Sorted(slices.Values(members)), "\n"))[:12])
}

// showFleet completes fleet from the ledger.
func (i *instance) showFleet(fleet values) {
	if !i.isFleet() {
		i.values.setNull("fleet")
		return
	}
	var members, unreachable []string
	drift := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(i.ledger.Hosts)) {
		host := i.ledger.Hosts[name]
		switch {
		case host.Phase == hoststate.HandedOn:
		case len(host.Sight.Drift) > 0:
			drift[name] = strings.Join(host.Sight.Drift, ", ")
		case host.Phase != hoststate.Applied:
			drift[name] = string(host.Phase)
		}
		if host.Left() {
			continue
		}
		members = append(members, name)
		if host.Sight.Silent() {
			unreachable = append(unreachable, name)
		}
	}
	fleet.setMembers(members)
	fleet["unreachable"], fleet["drift"] = listOf(unreachable), mapOf(condense(drift))
	i.values["fleet"] = fleet.object(fleetType)
}

// condense keeps a plan readable when thousands of hosts differ.
func condense(drift map[string]string) map[string]string {
	if len(drift) <= driftEntries {
		return drift
	}
	alike := map[string][]string{}
	for _, host := range slices.Sorted(maps.Keys(drift)) {
		alike[drift[host]] = append(alike[drift[host]], host)
	}
	differences := slices.Sorted(maps.Keys(alike))
	slices.SortStableFunc(differences, func(a, b string) int { return len(alike[b]) - len(alike[a]) })
	condensed := map[string]string{}
	var rest []string
	for n, difference := range differences {
		if n < driftEntries {
			condensed[hostList(alike[difference])] = difference
		} else {
			rest = append(rest, alike[difference]...)
		}
	}
	if len(rest) > 0 {
		condensed[hostList(rest)] = "various"
	}
	return condensed
}
