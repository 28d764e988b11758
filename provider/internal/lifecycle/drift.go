package lifecycle

import (
	"context"
	"maps"
	"slices"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// showDrift follows a refresh. If every member has drifted in the same way, and the attributes can
// say all of it, they do: a configuration that is brought to say the same then plans no change.
// Anything less than that costs no job.
func (i *instance) showDrift(ctx context.Context, stored tfvalue.Values) {
	members, drift := i.commonDrift()
	if len(drift) == 0 || i.RunsOnce {
		return
	}
	shown := i.Values
	if i.IsFleet() {
		shown = i.sample(ctx, members[0], drift)
	}
	if shown == nil || i.sameOwn(shown, stored) || !i.allMatch(ctx, shown, members) {
		return
	}
	i.Values = shown
	for _, name := range members {
		i.Host(name).MarkShown()
	}
}

// commonDrift is empty unless every member was looked at, and the same things differ on each.
func (i *instance) commonDrift() (members []string, drift []schemas.Drift) {
	for name, host := range i.Private.Hosts {
		switch seen := host.Observed; {
		case host.HasLeft() || host.Phase == hoststate.Excluded:
		case !seen.Fresh || len(seen.Drift) == 0 || drift != nil && !slices.Equal(drift, seen.Drift):
			return nil, nil
		default:
			members, drift = append(members, name), seen.Drift
		}
	}
	slices.Sort(members)
	return members, drift
}

// aloneOn copies the attributes, with one host in place of hosts.
func (i *instance) aloneOn(name string) tfvalue.Values {
	alone := maps.Clone(i.Values)
	alone.SetNull("hosts")
	alone.SetText("host", name)
	return alone
}

// sample asks one member of a fleet for its values, so that content is fetched only once. It is nil if that fails.
func (i *instance) sample(ctx context.Context, name string, drift []schemas.Drift) tfvalue.Values {
	one := i.with(i.aloneOn(name))
	g := one.specGroups(Refresh, []string{name}, nil)[0]
	result := one.DoBookkeeping(ctx, one.Request(schemas.Observe, g.spec, g.hosts, one.ToRefresh))[name]
	if result.Failure != nil {
		return nil
	}
	if _, err := one.model.observed(g.on, result.Before); err != nil {
		return nil
	}
	shown := maps.Clone(i.Values)
	for name, attribute := range i.Attributes {
		drifted := slices.ContainsFunc(drift, func(what schemas.Drift) bool { return what.Concerns(name) })
		switch was, is := i.Values[name], one.Values[name]; {
		case slices.Contains(i.Outputs, name), attribute.IsComputed() && was.IsNull() && !drifted:
			// Only a single host has these filled in, such as the uid that a user happened to get.
		case is.IsNull() && !was.IsNull():
			return nil // The others would seem to agree, since what is null is not looked at.
		default:
			shown[name] = is
		}
	}
	return shown
}

// allMatch reports whether a refresh from these values finds no drift on any member.
func (i *instance) allMatch(ctx context.Context, shown tfvalue.Values, members []string) bool {
	next := i.with(shown)
	groups := next.specGroups(Refresh, members, nil)
	if slices.ContainsFunc(groups, func(g *specGroup) bool { return g.need == Nothing || field.Validate(g.spec) != nil }) {
		return false
	}
	all := i.DoBookkeeping(ctx, next.observeRequests(groups, next.ToRefresh)...)
	for _, g := range groups {
		for _, name := range g.hosts {
			if all[name].Failure != nil || len(all[name].Drift) > 0 {
				return false
			}
			if more, err := next.model.observed(g.on, all[name].Before); err != nil || len(more) > 0 {
				return false
			}
		}
	}
	return true
}
