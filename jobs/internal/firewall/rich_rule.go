package firewall

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

// entry is a port, a service or a rich rule of a zone.
type entry struct {
	// sort and text are as in firewall-cmd --add-SORT=TEXT.
	sort, text string
	priority   int
	rule       rule
	// service, if set, has the rule's protocols and ports.
	service string
}

const (
	portSort    = "port"
	serviceSort = "service"
	richSort    = "rich-rule"
)

func portEntry(port, protocol string) entry {
	e := entry{sort: portSort, text: port + "/" + protocol, rule: rule{action: kinds.FirewallAllow, protocol: protocol, ports: allPorts}}
	e.rule.setPorts(port)
	return e
}

func serviceEntry(name string) entry {
	return entry{sort: serviceSort, text: name, service: name, rule: rule{action: kinds.FirewallAllow, ports: allPorts}}
}

var (
	richWord    = regexp.MustCompile(`([\w-]+)(?:=(?:"([^"]*)"|(\S*)))?`)
	richActions = map[string]kinds.FirewallAction{"accept": kinds.FirewallAllow, "drop": kinds.FirewallDeny, "reject": kinds.FirewallReject}
	richFamily  = map[string]netip.Prefix{"ipv4": netip.MustParsePrefix(ipv4.anywhere), "ipv6": netip.MustParsePrefix(ipv6.anywhere)}
)

// parseRichRule leaves the action empty in a rule that decides nothing about ports.
func parseRichRule(text string) entry {
	e := entry{sort: richSort, text: text, rule: rule{ports: allPorts}}
	r, element, negated := &e.rule, "", false
	for _, match := range richWord.FindAllStringSubmatch(text, -1) {
		word, value := strings.ToLower(match[1]), match[2]+match[3]
		switch {
		case word == "not":
			r.vague, negated = true, true
		case word == "limit":
			r.vague = r.vague || richActions[element] != ""
			element = word
		case word == "icmp-block", word == "icmp-type":
			return entry{sort: richSort, text: text}
		case !strings.Contains(match[0], "="):
			element, negated = word, false
			if action := richActions[word]; action != "" {
				r.action = action
			}
		case !negated:
			e.set(element+" "+word, value)
		}
	}
	return e
}

func (e *entry) set(attribute, value string) {
	switch r := &e.rule; attribute {
	case "rule family":
		r.from = richFamily[value]
	case "rule priority":
		e.priority, _ = strconv.Atoi(value) // firewalld has checked it.
	case "source address":
		r.from = r.network(value)
	case "destination address":
		r.to = r.network(value)
	case "service name":
		e.service = value
	case "port port":
		r.setPorts(value)
	case "port protocol", "protocol value", "source-port protocol":
		r.protocol = value
	case "source mac", "source ipset", "destination ipset", "source-port port":
		r.vague = true
	}
}

// priorityOf follows rule.compare, but cannot tell apart ranges that differ by less than a tenth.
// One port for all is 0, where firewalld has its plain ports and services, and puts what denies before them.
func priorityOf(r rule) int {
	const widest = 124
	width := int(math.Log2(float64(r.ports.size())) * 7.6)
	switch {
	case r.protocol == "":
		width = widest
	case r.ports == allPorts:
		width = widest - 1
	case width == 0 && !r.from.IsValid():
		return 0
	}
	priority := 2*width - 2*(widest+1)*max(r.from.Bits(), 0)
	if r.passes() {
		priority++
	}
	return priority
}

func richRuleOf(r rule) entry {
	text := "rule"
	if priority := priorityOf(r); priority != 0 {
		text += fmt.Sprintf(` priority="%d"`, priority)
	}
	if r.from.Addr().Is4() {
		text += fmt.Sprintf(` family="ipv4" source address="%s"`, r.source())
	} else if r.from.IsValid() {
		text += fmt.Sprintf(` family="ipv6" source address="%s"`, r.source())
	}
	if r.ports != allPorts {
		text += fmt.Sprintf(` port port="%s" protocol="%s"`, r.ports.text("-"), r.protocol)
	} else if r.protocol != "" {
		text += fmt.Sprintf(` protocol value="%s"`, r.protocol)
	}
	for word, action := range richActions {
		if action == r.action {
			text += " " + word
		}
	}
	return parseRichRule(text)
}
