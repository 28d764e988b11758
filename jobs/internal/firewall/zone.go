package firewall

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// element is one of a file that describes a zone or a service.
type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []element  `xml:",any"`
}

func (e element) get(name string) string {
	if at := slices.IndexFunc(e.Attributes, func(a xml.Attr) bool { return a.Name.Local == name }); at >= 0 {
		return e.Attributes[at].Value
	}
	return ""
}

// richText spells a rule as firewall-cmd does.
func (e element) richText() string {
	words := []string{e.XMLName.Local}
	if inverted := strings.ToLower(e.get("invert")); inverted == "true" || inverted == "yes" {
		words = append(words, "NOT")
	}
	for _, a := range e.Attributes {
		if a.Name.Local != "invert" {
			words = append(words, a.Name.Local+`="`+a.Value+`"`)
		}
	}
	for _, child := range e.Children {
		words = append(words, child.richText())
	}
	return strings.Join(words, " ")
}

// zone is one of firewalld's, either as it runs or as it starts.
type zone struct {
	entries []entry
	open    bool
	// Traffic belongs to the zone that has its source, or else to the one that has its interface.
	sources, devices []string
}

func zoneOf(root element) zone {
	z := zone{open: root.get("target") == "ACCEPT"}
	for _, child := range root.Children {
		switch child.XMLName.Local {
		case "port":
			z.entries = append(z.entries, portEntry(child.get("port"), child.get("protocol")))
		case "service":
			z.entries = append(z.entries, serviceEntry(child.get("name")))
		case "rule":
			z.entries = append(z.entries, parseRichRule(child.richText()))
		case "source":
			z.sources = append(z.sources, child.get("address"))
		case "interface":
			z.devices = append(z.devices, child.get("name"))
		}
	}
	return z
}

// services are the files of those that a zone names.
type services map[string]element

// rulesOf has a vague rule for the part of a service that its own ports do not tell.
func (s services) rulesOf(e entry) (rules []rule) {
	switch {
	case e.rule.action == "":
		return nil
	case e.service == "":
		return []rule{e.rule}
	}
	children := s[e.service].Children
	has := func(name string) bool {
		return slices.ContainsFunc(children, func(child element) bool { return child.XMLName.Local == name })
	}
	for _, child := range children {
		if r := e.rule; child.XMLName.Local == "port" {
			r.protocol, r.vague = child.get("protocol"), r.vague || has("destination")
			r.setPorts(child.get("port"))
			rules = append(rules, r)
		}
	}
	if r := e.rule; !r.passes() && (children == nil || has("include") || has("protocol")) {
		r.vague = true
		rules = append(rules, r)
	}
	return rules
}

// inOrder returns the entries as firewalld tries them.
func (z zone) inOrder() []entry {
	return slices.SortedStableFunc(slices.Values(z.entries), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.rule.leniency(), b.rule.leniency()))
	})
}

func (s services) chainOf(z zone) chain {
	c := chain{open: z.open}
	for _, e := range z.inOrder() {
		c.rules = append(c.rules, s.rulesOf(e)...)
	}
	return c
}

func (e entry) isFor(r rule) bool {
	return e.service == "" && e.rule.action != "" && e.rule.sameTraffic(r)
}

// actionFor is empty if the zone has no entry for the rule's traffic.
func (z zone) actionFor(r rule) kinds.FirewallAction {
	for _, e := range z.inOrder() {
		if e.isFor(r) {
			return e.rule.action
		}
	}
	return ""
}

// flaws says why a zone does not obey a rule, or still has one that is to be removed.
func (s services) flaws(z zone, wanted rule) []schemas.Drift {
	if z.actionFor(wanted) != wanted.action {
		return []schemas.Drift{notInEffect}
	}
	entries := z.inOrder()
	at := max(0, slices.IndexFunc(entries, func(e entry) bool { return e.isFor(wanted) }))
	return wanted.overriddenBy(s.chainOf(zone{entries: entries[:at]}).rules)
}

// with returns the zone with the rule, or without it if it has no action.
func (s services) with(z zone, wanted rule) zone {
	if s.flaws(z, wanted) == nil {
		return z
	}
	z.entries = slices.DeleteFunc(slices.Clone(z.entries), func(e entry) bool { return e.isFor(wanted) })
	if wanted.action == "" {
		return z
	}
	own := richRuleOf(wanted)
	// firewalld does not keep a plain port beside a plain range that has it.
	swallows := func(e entry) bool { return e.sort == portSort && e.rule.overlaps(wanted) }
	if own.priority == 0 && wanted.passes() && !slices.ContainsFunc(z.entries, swallows) {
		own = portEntry(wanted.ports.text("-"), wanted.protocol)
	}
	z.entries = append(z.entries, own)
	return z
}

// zones are all that matter, by name.
type zones map[string]zone

// mayCarry is false only if the login certainly belongs to another zone than the named one.
func (all zones) mayCarry(name, defaultZone string, l login) bool {
	bySource := func(z zone) (may, must bool) {
		for _, source := range z.sources {
			r := rule{ports: allPorts}
			r.from = r.network(source)
			oneMay, oneMust := r.matches(l)
			may, must = may || oneMay, must || oneMust
		}
		return may, must
	}
	byDevice := func(z zone) (may, must bool) {
		for _, device := range z.devices {
			oneMay, oneMust := rule{ports: allPorts, device: device}.matches(l)
			may, must = may || oneMay, must || oneMust
		}
		return may, must
	}
	for _, claims := range []func(zone) (bool, bool){bySource, byDevice} {
		if may, _ := claims(all[name]); may {
			return true
		}
		for _, other := range all {
			if _, must := claims(other); must {
				return false
			}
		}
	}
	return name == defaultZone
}
