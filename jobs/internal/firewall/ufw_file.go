package firewall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	rulesMark = "### RULES ###"
	tupleMark = "### tuple ###"
)

// family is IPv4 or IPv6, for each of which ufw has a file and chains.
type family struct {
	file, program string
	// prefix starts the names of its chains, and anywhere stands for all its addresses.
	prefix, anywhere string
}

var (
	ipv4 = family{"/etc/ufw/user.rules", "iptables", "ufw", "0.0.0.0/0"}
	ipv6 = family{"/etc/ufw/user6.rules", "ip6tables", "ufw6", "::/0"}
)

// block is a rule in ufw's file, or any other line of it. A rule is a blank line, a tuple, which is
// all that ufw reads, and the lines that it made of that, which are all that a boot reads.
type block struct {
	text string
	// tuple is the action, protocol, port, destination, source port, source and direction. An application has two words more.
	tuple   []string
	comment string
	rules   []rule
}

type blocks []block

func (f family) parse(text string) (all blocks) {
	for line := range strings.Lines(text) {
		last := len(all) - 1
		next := block{text: line, rules: parseIptables(line, f.prefix)}
		if tuple, is := strings.CutPrefix(line, tupleMark); is {
			tuple, next.comment, _ = strings.Cut(strings.TrimSpace(tuple), " comment=")
			next.tuple = strings.Fields(tuple)
			if last >= 0 && strings.TrimSpace(all[last].text) == "" {
				next.text, all = all[last].text+line, all[:last]
			}
		} else if last >= 0 && all[last].tuple != nil && strings.HasPrefix(line, "-A ") && !strings.HasPrefix(line, "-A "+f.prefix+"-user-limit") {
			next, all = block{all[last].text + line, all[last].tuple, all[last].comment, append(all[last].rules, next.rules...)}, all[:last]
		}
		all = append(all, next)
	}
	return all
}

func (all blocks) text() string {
	return strings.Join(lists.Map(all, func(b block) string { return b.text }), "")
}

func (all blocks) rules() (rules []rule) {
	for _, b := range all {
		rules = append(rules, b.rules...)
	}
	return rules
}

// traffic is the words of a rule's tuple that follow the action.
func (f family) traffic(r rule) []string {
	port, source := kinds.FirewallAny, f.anywhere
	if r.ports != allPorts {
		port = r.ports.text(":")
	}
	if r.from.IsValid() {
		source = r.source()
	}
	return []string{cmp.Or(r.protocol, kinds.FirewallAny), port, f.anywhere, kinds.FirewallAny, source, "in"}
}

// isFor reports whether a block is that of a rule, whatever its action.
func (f family) isFor(r rule) func(block) bool {
	return func(b block) bool {
		return len(b.tuple) > 0 && b.action().Check() == nil && slices.Equal(b.tuple[1:], f.traffic(r))
	}
}

// action is without the suffix of a rule that logs.
func (b block) action() kinds.FirewallAction {
	action, _, _ := strings.Cut(b.tuple[0], "_")
	return kinds.FirewallAction(action)
}

func (b block) states(r rule) bool { return b.action() == r.action && slices.Equal(b.rules, []rule{r}) }

// with returns the blocks with the rule in its place, or without it if it has no action. It fails if they have no place for rules.
func (f family) with(all blocks, wanted rule) (_ blocks, ok bool) {
	var own block
	others := slices.DeleteFunc(slices.Clone(all), f.isFor(wanted))
	if wanted.action == "" {
		return others, true
	}
	at := slices.IndexFunc(all, f.isFor(wanted))
	if at >= 0 {
		own = all[at]
		if own.states(wanted) && len(others) == len(all)-1 && wanted.overriddenBy(all[:at].rules()) == nil {
			return all, true
		}
	}
	if own.tuple == nil || !own.states(wanted) {
		tuple := fmt.Sprintf("%s %s %s", tupleMark, wanted.action, strings.Join(f.traffic(wanted), " "))
		if own.comment != "" {
			tuple += " comment=" + own.comment
		}
		own = f.parse("\n" + tuple + "\n" + iptablesLines(wanted, f.prefix))[0]
	}
	at, ok = others.placeFor(wanted, at)
	edited := slices.Insert(others, at, own)
	if ok && wanted.action == kinds.FirewallLimit {
		edited = f.withLimitChains(edited)
	}
	return edited, ok
}

// withLimitChains is for the file of IPv6 as it is shipped, in which a limit would let nothing in.
func (f family) withLimitChains(all blocks) blocks {
	chains := fmt.Sprintf(":%[1]s - [0:0]\n:%[1]s-accept - [0:0]\n-A %[1]s -j REJECT\n", f.prefix+"-user-limit")
	accept := "-A " + f.prefix + "-user-limit-accept -j ACCEPT"
	if strings.Contains(all.text(), accept) {
		return all
	}
	return slices.Insert(all, slices.IndexFunc(all, isRulesMark), block{text: chains + accept + "\n"})
}

func isRulesMark(b block) bool { return strings.TrimSpace(b.text) == rulesMark }

// placeFor is before every rule that would override this one, and after the narrower ones that it would override. Between
// those it is the former place, or else by precedence, so that there is such a place for a later rule too.
func (all blocks) placeFor(wanted rule, former int) (at int, ok bool) {
	start := 1 + slices.IndexFunc(all, isRulesMark)
	if start == 0 {
		return 0, false
	}
	end := start
	for i := start; i < len(all); i++ {
		if slices.ContainsFunc(all[i].rules, wanted.mustPrecede) {
			end = i
			break
		}
		if slices.ContainsFunc(all[i].rules, wanted.conflictsWith) {
			start = i + 1
		}
		if all[i].tuple != nil || all[i].rules != nil {
			end = i + 1
		}
	}
	if start <= former && former <= end {
		return former, true
	}
	isWider := func(r rule) bool { return wanted.compare(r) < 0 }
	for start < end && !slices.ContainsFunc(all[start].rules, isWider) {
		start++
	}
	return start, true
}
