package lifecycle

import (
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/schemas"
)

// overlaps finds the resources of one plan that manage the same thing on the same host.
// Terraform shows a provider one resource at a time, so whichever comes second gets the warning.
type overlaps struct {
	mu      sync.Mutex
	byThing map[string][]intent
}

// fate is what a plan does with a resource.
type fate int

const (
	created fate = iota
	kept
	destroyed
)

// intent is one resource's part in a plan.
type intent struct {
	fate  fate
	salt  string
	hosts []string
	spec  schemas.Spec
	// busy says that a kept resource has a host to visit.
	busy bool
}

func (o *overlaps) add(identity string, mine intent) (earlier []intent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byThing == nil {
		o.byThing = map[string][]intent{}
	}
	earlier = o.byThing[identity]
	o.byThing[identity] = append(earlier, mine)
	return earlier
}

func (a intent) renames(b intent) bool {
	return a.fate == created && b.fate == destroyed || a.fate == destroyed && b.fate == created
}

func (a intent) fights(b intent) bool {
	return a.fate == kept && b.fate == kept && a.salt != b.salt && (a.busy || b.busy)
}

func (a intent) shared(b intent) []string {
	if len(a.hosts) == 1 && len(b.hosts) == 1 && a.hosts[0] != b.hosts[0] {
		return nil // for_each over hosts compares every pair.
	}
	theirs := setOf(b.hosts)
	return slices.DeleteFunc(slices.Clone(a.hosts), func(name string) bool { return !theirs[name] })
}

// announce warns of a rename that lacks its moved block, and of two resources that undo each other.
func (i *instance) announce(fate fate, hosts []string) (diagnostics diag.Diagnostics) {
	if len(hosts) == 0 || fate == kept && i.RunsOnce || !i.configuredKnown() {
		return nil
	}
	mine := intent{fate: fate, salt: i.ledger.Salt, hosts: hosts, busy: !i.values["revision"].IsKnown()}
	mine.spec, _ = i.subject.want(situation{})
	for _, other := range i.session.overlaps.add(i.identity(), mine) {
		if !mine.renames(other) && !mine.fights(other) {
			continue
		}
		switch shared := mine.shared(other); {
		case len(shared) == 0:
		case mine.renames(other):
			diagnostics.AddWarning(printable(hostList(shared)+": "+i.thing()+": one resource is destroyed and another created for it"),
				"The destroy may come first or last, and undoes the thing with all that it holds. If this is a rename, add a moved block.")
		case !sameSpec(mine.spec, other.spec):
			diagnostics.AddWarning(printable(hostList(shared)+": "+i.thing()+": two resources manage it differently"),
				"Each may undo the other, and then no plan is ever empty. Keep one of them.")
		}
	}
	return diagnostics
}

// configuredKnown leaves out what a host fills in, which says nothing of what is wanted.
func (i *instance) configuredKnown() bool {
	for name := range i.Attributes {
		if !i.values[name].IsFullyKnown() && !slices.Contains(i.Outputs, name) && !i.unset[name] {
			return false
		}
	}
	return true
}

// toUndo lists the hosts that a destroy would change.
func (i *instance) toUndo() (hosts []string) {
	policy := i.values.text("on_destroy")
	for name, host := range i.ledger.Hosts {
		if policy == "remove" || policy != "keep" && i.owns(host.Memo) {
			hosts = append(hosts, name)
		}
	}
	slices.Sort(hosts)
	return hosts
}
