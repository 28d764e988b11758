package firewall

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// span is the ports from first to last.
type span struct{ first, last int }

var allPorts = span{0, 65535}

// rule is what either firewall does with some incoming traffic. Its zero fields ask nothing of a packet.
type rule struct {
	// action is empty in a rule that is to be removed.
	action   kinds.FirewallAction
	protocol string
	ports    span
	from, to netip.Prefix
	// device is the interface. With a + at its end, it is all that start so.
	device string
	// vague marks a rule with a further condition that we cannot judge.
	vague bool
}

func ruleOf(spec kinds.FirewallRule) rule {
	r := rule{action: spec.Action, ports: allPorts, from: spec.From.Prefix()}
	if spec.Protocol != kinds.FirewallAny {
		r.protocol = string(spec.Protocol)
	}
	if spec.Port != kinds.FirewallAny {
		r.setPorts(string(spec.Port))
	}
	return r
}

func (r *rule) setPorts(text string) {
	if first, last := kinds.PortRange(text).Bounds(); first > 0 {
		r.ports = span{first, last}
	} else {
		r.vague = true
	}
}

// network reads an address of the rule.
func (r *rule) network(text string) netip.Prefix {
	prefix := kinds.FirewallSource(text).Prefix()
	r.vague = r.vague || !prefix.IsValid()
	return prefix.Masked()
}

func (s span) size() int { return s.last - s.first + 1 }

func (s span) text(separator string) string {
	if s.first == s.last {
		return fmt.Sprint(s.first)
	}
	return fmt.Sprint(s.first, separator, s.last)
}

func (r rule) source() string { return kinds.FirewallSource(r.from.String()).Clean() }

func (r rule) String() string {
	port, from := kinds.FirewallAny, kinds.FirewallAny
	if r.ports != allPorts {
		port = r.ports.text("-")
	}
	if r.from.IsValid() {
		from = r.source()
	}
	return fmt.Sprintf("%s %s/%s from %s", r.action, port, cmp.Or(r.protocol, kinds.FirewallAny), from)
}

func (r rule) passes() bool {
	return r.action == kinds.FirewallAllow || r.action == kinds.FirewallLimit
}

// leniency is the same for the actions between which the order does not matter.
func (r rule) leniency() int {
	return slices.Index([]kinds.FirewallAction{kinds.FirewallLimit, kinds.FirewallAllow}, r.action)
}

func (r rule) sameTraffic(other rule) bool {
	r.action = other.action
	return r == other
}

func (r rule) overlaps(other rule) bool {
	return (r.protocol == "" || other.protocol == "" || r.protocol == other.protocol) &&
		r.ports.first <= other.ports.last && other.ports.first <= r.ports.last &&
		(!r.from.IsValid() || !other.from.IsValid() || r.from.Overlaps(other.from))
}

func (r rule) conflictsWith(other rule) bool {
	return r.overlaps(other) && r.leniency() != other.leniency()
}

// compare is negative if r is the narrower, and so goes first.
func (r rule) compare(other rule) int {
	return cmp.Or(
		cmp.Compare(max(other.from.Bits(), 0), max(r.from.Bits(), 0)),
		cmp.Compare(r.ports.size(), other.ports.size()),
		cmp.Compare(len(other.protocol), len(r.protocol)),
		cmp.Compare(r.leniency(), other.leniency()),
	)
}

// mustPrecede reports whether r would not be obeyed if it came after other.
func (r rule) mustPrecede(other rule) bool {
	return r.conflictsWith(other) && (r.compare(other) < 0 || r.sameTraffic(other))
}

// overriddenBy names the first of the earlier rules that r should have gone before.
func (r rule) overriddenBy(earlier []rule) []schemas.Drift {
	if at := slices.IndexFunc(earlier, r.mustPrecede); at >= 0 {
		return []schemas.Drift{schemas.Driftf("overridden by %s", earlier[at])}
	}
	return nil
}

// chain is some rules, of which the first that matches decides.
type chain struct {
	rules []rule
	// open says that what no rule matches is let in.
	open bool
}

// admits is true only if it is certain.
func (c chain) admits(l login) bool {
	for _, r := range c.rules {
		switch may, must := r.matches(l); {
		case must && r.passes():
			return true
		case may && !r.passes():
			return false
		}
	}
	return c.open
}

// matches tells whether the rule may apply to a login, and whether it must.
func (r rule) matches(l login) (may, must bool) {
	may, must = r.protocol == "" || r.protocol == "tcp", !r.vague
	require := func(asked, known, met bool) {
		may = may && (!asked || !known || met)
		must = must && (!asked || known)
	}
	stem, isStem := strings.CutSuffix(r.device, "+")
	require(r.ports != allPorts, l.port != 0, r.ports.first <= l.port && l.port <= r.ports.last)
	require(r.from.IsValid(), l.from.IsValid(), r.from.Contains(l.from))
	require(r.to.IsValid(), l.to.IsValid(), r.to.Contains(l.to))
	require(r.device != "", l.device != "", l.device == r.device || isStem && strings.HasPrefix(l.device, stem))
	return may, may && must
}
