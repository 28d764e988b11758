package lifecycle

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// showDrift follows a refresh. If every member has drifted in the same way, and the attributes can
// say all of it, they do: a configuration that is brought to say the same then plans no change.
// Anything less than that costs no job.
func (i *instance) showDrift(ctx context.Context, stored values) {
	members, drift := i.commonDrift()
	if len(drift) == 0 {
		return
	}
	shown := i.values
	if i.isFleet() {
		shown = i.sample(ctx, members[0], drift)
	}
	if shown == nil || shown.object(i.ownType).Equal(stored.object(i.ownType)) || !i.heldByAll(ctx, shown, members) {
		return
	}
	i.values = shown
	for _, name := range members {
		i.ledger.Hosts[name].Show()
	}
}

// commonDrift is empty unless every member was looked at, and the same things differ on each.
func (i *instance) commonDrift() (members, drift []string) {
	for name, host := range i.ledger.Hosts {
		switch {
		case host.Left():
			continue
		case !host.Sight.Fresh || len(host.Sight.Drift) == 0 || drift != nil && !slices.Equal(drift, host.Sight.Drift):
			return nil, nil
		}
		members, drift = append(members, name), host.Sight.Drift
	}
	slices.Sort(members)
	return members, drift
}

// with is the same resource with other values, or nil if they do not decode.
func (i *instance) with(ctx context.Context, v values) *instance {
	other, diagnostics := (&managed{i.kind, i.session}).decode(ctx, maps.Clone(v), i.ledger)
	if diagnostics.HasError() {
		return nil
	}
	other.plan = i.plan
	return other
}

// sample asks one member of a fleet for its values, so that content is fetched only once. It is nil if that fails.
func (i *instance) sample(ctx context.Context, name string, drift []string) values {
	alone := maps.Clone(i.values)
	alone.setNull("hosts")
	alone.setText("host", name)
	one := i.with(ctx, alone)
	if one == nil {
		return nil
	}
	errands := one.errands(Refresh, []string{name}, nil)
	result := i.session.do(ctx, one.observations(errands, one.toRefresh)...)[name]
	if result.Failure != nil {
		return nil
	}
	if _, err := one.subject.observed(errands[0].on, result.Before); err != nil || one.absorb(ctx).HasError() {
		return nil
	}
	shown := maps.Clone(i.values)
	for name, attribute := range i.Attributes {
		drifted := slices.ContainsFunc(drift, func(what string) bool { return strings.HasPrefix(name, what) })
		switch was, is := i.values[name], one.values[name]; {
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

// heldByAll reports whether a refresh from these values finds no drift on any member.
func (i *instance) heldByAll(ctx context.Context, shown values, members []string) bool {
	next := i.with(ctx, shown)
	if next == nil {
		return false
	}
	errands := next.errands(Refresh, members, nil)
	if slices.ContainsFunc(errands, func(e *errand) bool { return e.need == Nothing || e.spec.Validate() != nil }) {
		return false
	}
	all := i.session.do(ctx, next.observations(errands, next.toRefresh)...)
	for _, e := range errands {
		for _, name := range e.hosts {
			if all[name].Failure != nil || len(all[name].Drift) > 0 {
				return false
			}
			if more, err := next.subject.observed(e.on, all[name].Before); err != nil || len(more) > 0 {
				return false
			}
		}
	}
	return true
}
