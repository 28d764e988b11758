package kinds

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// FirewallAny stands for all ports, protocols or addresses.
const FirewallAny = "any"

// FirewallRule says what becomes of some incoming traffic, both now and after a boot.
type FirewallRule struct {
	Port     FirewallPort     `json:"port" attr:"required,key,cleaned"`
	Protocol FirewallProtocol `json:"protocol" attr:"default=tcp,key"`
	From     FirewallSource   `json:"from" attr:"default=any,key,cleaned"`
	Zone     FirewallZone     `json:"zone,omitempty" attr:"optional,key"`
	// Action is empty for the one that the host has, and otherwise to allow.
	Action  FirewallAction  `json:"action,omitempty" attr:"default=allow"`
	Manager FirewallManager `json:"manager,omitempty" attr:"optional,replace"`
	Ensure  schemas.Ensure  `json:"ensure,omitempty" attr:"importable"`
	catalog.Base
}

// FirewallRuleState is what a host says of a FirewallRule.
type FirewallRuleState struct {
	// Firewall is empty if the host has none. InZone is the zone that is meant, under firewalld.
	Firewall FirewallManager `json:"firewall,omitempty"`
	InZone   FirewallZone    `json:"in_zone,omitempty"`
	// Exists says that a boot brings the rule, with Action. Lingers says that only the running firewall has it.
	Exists  bool           `json:"exists"`
	Action  FirewallAction `json:"action,omitempty"`
	Lingers bool           `json:"lingers,omitempty"`
	// Flaws are the reasons for which the firewall does not obey a rule that exists.
	Flaws []schemas.Drift `json:"flaws,omitempty"`
	// CutsOff describes the login that an undo would shut out.
	CutsOff string `json:"cuts_off,omitempty"`
}

var _ = catalog.Register[FirewallRule, FirewallRuleState](catalog.Resource{
	Doc: "A rule for incoming traffic in ufw or firewalld, both now and after a boot. A firewall that is not running gets the rule for when it starts. " +
		"This resource never starts it; the example shows how to.\n\n" +
		"**Precedence** does not depend on the order of creation. Where rules overlap, the one with the narrower `from` wins, then the one with fewer " +
		"ports, and then the one that denies. A rule that a wider one overrides plans an update. Rules that others made keep their order among themselves. " +
		"What comes before all rules is not looked at: ufw's `before.rules`, firewalld's policies and direct rules, and the ports that Docker publishes.\n\n" +
		"**A change that would shut out the next login is refused**, even if the firewall is not running yet. That is judged by the address and port at " +
		"which the host sees the present connection, so it holds behind a jump host or NAT. It cannot speak for a runner with another address. " +
		"To deny SSH to all but some, make the rule that denies depend on the one that allows.\n\n" +
		"Destroy removes a rule that the resource added, and restores an action that it changed. If that would shut out the next login, the rule stays, " +
		"with a warning. A change of anything but `action` and `ensure` replaces the resource, so give a rule for SSH `create_before_destroy`.",
	ImportKey: "PORT[/PROTOCOL][,FROM][@ZONE]",
	Attributes: catalog.Docs{
		"port": "A port, a range such as `8000-8100`, or `any` together with `from`. A service of firewalld or an application of ufw that " +
			"has the same port is another rule, which `ensure = \"absent\"` leaves.",
		"protocol": "`tcp` (the default) or `udp`. With `port = \"any\"`, also `any`.",
		"from":     "An IPv4 or IPv6 address, a network such as `10.0.0.0/8`, or `any` (the default).",
		"zone":     "The zone of firewalld, by default its default zone. The rule applies only to the traffic of that zone.",
		"action":   "`allow` (the default), `deny`, which drops silently, or `reject`. On ufw also `limit`, which allows an address 5 connections in 30 seconds.",
		"manager":  "`ufw` or `firewalld`. By default the one that runs, or else the one that starts at boot, or else the one that is installed.",
	},
})

var _ interface {
	catalog.Custom[FirewallRuleState]
	catalog.Leaver[FirewallRuleState]
	schemas.CrossChecker
} = FirewallRule{}

func (FirewallRule) Kind() string { return "firewall_rule" }

func (r FirewallRule) Key() string {
	key := r.Port.Clean() + "/" + string(r.Protocol)
	if r.From != FirewallAny {
		key += "," + r.From.Clean()
	}
	if r.Zone != "" {
		key += "@" + string(r.Zone)
	}
	return key
}

// ParseFirewallKey is the inverse of Key.
func ParseFirewallKey(key string) FirewallRule {
	key, zone, _ := strings.Cut(key, "@")
	key, from, _ := strings.Cut(key, ",")
	port, protocol, _ := strings.Cut(key, "/")
	return FirewallRule{
		Port: FirewallPort(port), Protocol: FirewallProtocol(cmp.Or(protocol, "tcp")),
		From: FirewallSource(cmp.Or(from, FirewallAny)), Zone: FirewallZone(zone),
	}
}

// Locks needs no file, and a reboot frees it.
func (FirewallRule) Locks() []string { return []string{"/var/run/firewall-rules"} }

func (r FirewallRule) CrossCheck() error {
	switch {
	case r.Port == FirewallAny && r.From == FirewallAny:
		return schemas.Invalidf("port", `can be "any" only together with from; what no rule covers is left to the firewall's default policy`)
	case r.Protocol == FirewallAny && r.Port != FirewallAny && r.Port != "":
		return schemas.Invalidf("protocol", `can be "any" only if port is too; declare one rule for "tcp" and one for "udp"`)
	case r.Zone != "" && r.Manager == Ufw:
		return schemas.Invalidf("zone", "is for firewalld; ufw has no zones")
	}
	return nil
}

func (r FirewallRule) Drift(found FirewallRuleState) []schemas.Drift {
	switch {
	case r.Leaves(found) != "":
		return nil
	case r.Ensure == schemas.Absent:
		drift, _ := r.Ensure.Drift(found.Exists || found.Lingers)
		return drift
	case !found.Exists && found.Lingers && !r.Undo:
		return []schemas.Drift{"not set at boot"}
	}
	drift := catalog.Compare(r, found)
	if len(drift) > 0 || r.Undo {
		return drift
	}
	return found.Flaws
}

func (r FirewallRule) Leaves(found FirewallRuleState) string {
	if !r.Undo || found.CutsOff == "" {
		return ""
	}
	return "without it the firewall would shut out " + found.CutsOff
}

func (r FirewallRule) thing() string { return schemas.ThingIn("", "firewall rule", r.Key()) }

// Declare names the zone that the host has chosen, so that the undo goes there even if the default changes.
func (r FirewallRule) Declare(change catalog.Change[FirewallRuleState]) []schemas.Declaration {
	found := change.Before
	undo := FirewallRule{Port: r.Port, Protocol: r.Protocol, From: r.From, Zone: cmp.Or(r.Zone, found.InZone), Manager: cmp.Or(r.Manager, found.Firewall)}
	undo.Undo = true
	rule := schemas.Declaration{Thing: undo.thing(), Name: r.thing(), Absent: r.Ensure == schemas.Absent}
	if rule.Absent {
		return []schemas.Declaration{rule}
	}
	removal := undo
	removal.Ensure, undo.Action = schemas.Absent, found.Action
	rule.Wants, rule.Removal, rule.Retry = wants(map[string]string{"action": string(r.Action)}), schemas.StepOf(removal), true
	if change.Looked && !found.Exists {
		rule.Undo = rule.Removal
	} else if change.Looked && r.Action != "" && r.Action != found.Action {
		rule.Undo = schemas.StepOf(undo)
	}
	return []schemas.Declaration{rule}
}

func (r FirewallRule) Effects(found FirewallRuleState, _ catalog.Digester) []schemas.Effect {
	r.Zone = cmp.Or(r.Zone, found.InZone)
	effect := schemas.Effect{Verb: r.Ensure.Verb(), Thing: r.thing()}
	if r.Undo && (r.Ensure != schemas.Absent || r.Leaves(found) != "") {
		effect.Verb = schemas.Releases
	}
	return []schemas.Effect{effect}
}

// FirewallPort is a PortRange, or FirewallAny.
type FirewallPort string

func (p FirewallPort) Check() error {
	if p == FirewallAny {
		return nil
	}
	return PortRange(p).Check()
}

func (p FirewallPort) Clean() string { return PortRange(p).Clean() }

// FirewallProtocol is that of a port.
type FirewallProtocol string

func (p FirewallProtocol) Check() error { return field.CheckOneOf(p, "tcp", "udp", FirewallAny) }

// FirewallSource is an address, a network, or FirewallAny.
type FirewallSource string

// Prefix is not valid for any other than an address or a network.
func (s FirewallSource) Prefix() netip.Prefix {
	if address, err := netip.ParseAddr(string(s)); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(string(s))
	return prefix
}

func (s FirewallSource) Check() error {
	switch prefix := s.Prefix(); {
	case s == FirewallAny:
		return nil
	case !prefix.IsValid() || prefix.Addr().Is4In6():
		return fmt.Errorf(`must be an address, a network such as "10.0.0.0/8", or "any", not %q`, s)
	case prefix.Bits() == 0:
		return fmt.Errorf(`must be "any" for all addresses, not %q`, s)
	case prefix != prefix.Masked():
		return fmt.Errorf("must be the network %q or the address %q, not %q", prefix.Masked(), prefix.Addr(), s)
	}
	return nil
}

func (s FirewallSource) Clean() string {
	switch prefix := s.Prefix(); {
	case !prefix.IsValid():
		return string(s)
	case prefix.IsSingleIP():
		return prefix.Addr().String()
	default:
		return prefix.String()
	}
}

var firewallZone = regexp.MustCompile(`^\w[\w-]*$`)

// FirewallZone names a zone of firewalld.
type FirewallZone string

func (z FirewallZone) Check() error {
	if !firewallZone.MatchString(string(z)) || len(z) > 128 {
		return fmt.Errorf(`must be the name of a zone, such as "public", not %q`, z)
	}
	return nil
}

// FirewallAction is what a rule does with its traffic.
type FirewallAction string

// The actions.
const (
	FirewallAllow  FirewallAction = "allow"
	FirewallLimit  FirewallAction = "limit"
	FirewallDeny   FirewallAction = "deny"
	FirewallReject FirewallAction = "reject"
)

func (a FirewallAction) Check() error {
	return field.CheckOneOf(a, FirewallAllow, FirewallDeny, FirewallReject, FirewallLimit)
}

// FirewallManager is the program that keeps a host's rules.
type FirewallManager string

// The managers.
const (
	Ufw       FirewallManager = "ufw"
	Firewalld FirewallManager = "firewalld"
)

func (m FirewallManager) Check() error { return field.CheckOneOf(m, Ufw, Firewalld) }
