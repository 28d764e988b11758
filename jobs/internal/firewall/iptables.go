package firewall

import (
	"fmt"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

// parseIptables reads the rules that decide something from the lines which append to ufw's chain for input.
// It takes them as ufw writes them, and as iptables -S prints them.
func parseIptables(text, prefix string) (rules []rule) {
	for line := range strings.Lines(text) {
		if options, is := strings.CutPrefix(line, "-A "+prefix+"-user-input "); is {
			rules = append(rules, parseIptablesRule(strings.Fields(options), prefix)...)
		}
	}
	return rules
}

// parseIptablesRule returns a rule for each port of a list.
func parseIptablesRule(words []string, prefix string) (rules []rule) {
	actions := map[string]kinds.FirewallAction{
		"ACCEPT": kinds.FirewallAllow, "DROP": kinds.FirewallDeny, "REJECT": kinds.FirewallReject, prefix + "-user-limit-accept": kinds.FirewallLimit,
	}
	r, ports := rule{ports: allPorts}, ""
	for at := 0; at+1 < len(words); at += 2 {
		switch option, value := words[at], words[at+1]; option {
		case "-j":
			r.action = actions[value]
		case "-p":
			r.protocol = strings.TrimPrefix(value, "all")
		case "--dport", "--dports":
			ports = value
		case "-s":
			r.from = r.network(value)
		case "-d":
			r.to = r.network(value)
		case "-i":
			r.device = value
		case "-m", "--comment", "--reject-with":
		case "!":
			r.vague = true
			at++
		default:
			r.vague = true
			if strings.HasPrefix(value, "-") { // The option has none.
				at--
			}
		}
	}
	switch {
	case r.action == "":
		return nil
	case ports == "":
		return []rule{r}
	}
	for text := range strings.SplitSeq(ports, ",") {
		one := r
		one.setPorts(text)
		rules = append(rules, one)
	}
	return rules
}

// iptablesLines are those that ufw would write for a rule.
func iptablesLines(r rule, prefix string) string {
	match := "-A " + prefix + "-user-input"
	if r.protocol != "" {
		match += " -p " + r.protocol
	}
	if r.ports.size() == 1 {
		match += " --dport " + r.ports.text(":")
	} else if r.ports != allPorts {
		match += " -m multiport --dports " + r.ports.text(":")
	}
	if r.from.IsValid() {
		match += " -s " + r.source()
	}
	switch {
	case r.action == kinds.FirewallAllow:
		return match + " -j ACCEPT\n"
	case r.action == kinds.FirewallDeny:
		return match + " -j DROP\n"
	case r.action == kinds.FirewallReject && r.protocol == "tcp":
		return match + " -j REJECT --reject-with tcp-reset\n"
	case r.action == kinds.FirewallReject:
		return match + " -j REJECT\n"
	}
	return fmt.Sprintf("%[1]s %[2]s --set\n%[1]s %[2]s --update --seconds 30 --hitcount 6 -j %[3]s-user-limit\n%[1]s -j %[3]s-user-limit-accept\n",
		match, "-m conntrack --ctstate NEW -m recent", prefix)
}
