package lifecycle

import (
	"bytes"
	"maps"
	"slices"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// agenda is what an apply has to do. Plan and apply work it out alike.
type agenda struct {
	members []string
	// added and dropped are the hosts that join and leave with this change.
	added, dropped []string
	// pending left earlier, and can now be undone or forgotten.
	pending []string
	// due are the members to converge, the added among them.
	due    []string
	stamps func(host string) []string
}

func (a *agenda) empty() bool { return len(a.due)+len(a.dropped)+len(a.pending) == 0 }

// roster compares the members with the ledger. It needs none of the kind's attributes.
func (i *instance) roster(members []string) *agenda {
	a, isMember := &agenda{members: members}, setOf(members)
	for _, name := range members {
		if host := i.ledger.Hosts[name]; host == nil || host.Left() {
			a.added = append(a.added, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(i.ledger.Hosts)) {
		switch host := i.ledger.Hosts[name]; {
		case isMember[name]:
		case !host.Left():
			a.dropped = append(a.dropped, name)
		case host.Phase == hoststate.Dropped && (host.Sight.Problem == nil || i.session.settings.ForgetDropped || i.keepsDropped()):
			a.pending = append(a.pending, name)
		}
	}
	return a
}

// findDue completes a roster. prior is nil on create.
func (i *instance) findDue(a *agenda, prior *instance) {
	a.stamps = stamper(i.subject, a.members, i.session.settings)
	a.due = slices.Clone(a.added)
	added := setOf(a.added)
	staying := keep(a.members, func(name string) bool { return !added[name] })
	if len(staying) == 0 {
		return
	}
	formerVariants, outdated := prior.variants(), i.outdated()
	for _, e := range i.errands(Apply, staying, a.stamps) {
		respecified := map[string]bool{} // By former variant.
		for _, name := range e.hosts {
			former := formerVariants[name]
			if _, compared := respecified[former]; !compared {
				on := e.on
				on.Variant = formerVariants.of(name)
				before, _ := prior.subject.want(on)
				respecified[former] = e.need != Nothing && !sameSpec(before, e.spec)
			}
			if respecified[former] || outdated(name) || i.isDue(name, e.need) {
				a.due = append(a.due, name)
			}
		}
	}
	// A rollout goes in the order written.
	isDue := setOf(a.due)
	a.due = keep(a.members, func(name string) bool { return isDue[name] })
}

// isDue decides for a host whose spec stays the same.
func (i *instance) isDue(name string, need Need) bool {
	host, now := i.ledger.Hosts[name], i.session.settings.Host(name)
	switch {
	case now.Certainty == settings.MachineUnknown || host.Route.Replaced(now.Target):
		return true
	case host.Sight.Silent() && i.session.settings.WarnUnreachable:
		return need == Now && !i.isFleet()
	case host.Sight.Refused():
		return true // The plan went on because the way in has changed.
	}
	otherAccount := host.Trace == hoststate.Recorded && host.Route.Sudo != i.recipient(name).Target.Sudo
	return need == Now || host.Owed() || host.Sight.Drifted() || host.Route.Moved(now.Target) || otherAccount
}

// keepsDropped reports whether a host that leaves is left as it is.
func (i *instance) keepsDropped() bool {
	return i.session.settings.KeepDropped || i.values.text("on_destroy") == "keep"
}

// sameSpec leaves out write-only values, which the state does not have.
func sameSpec(a, b schemas.Spec) bool {
	first, errFirst := schemas.Redact(a, false, schemas.Digest)
	second, errSecond := schemas.Redact(b, false, schemas.Digest)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}
