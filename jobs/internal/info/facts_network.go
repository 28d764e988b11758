package info

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

// linkTypes has Ansible's names for the kernel's ARPHRD numbers.
var linkTypes = map[string]string{"1": "ether", "32": "infiniband", "512": "ppp", "772": "loopback", "65534": "tunnel"}

// network is nil without the program ip.
func (s survey) network() *kinds.FactsNetwork {
	if !s.has("ip") {
		return nil
	}
	n := &kinds.FactsNetwork{Route4: parseRoute(s.sections["route4"]), Route6: parseRoute(s.sections["route6"]), HasEthtool: s.has("ethtool")}
	addresses := s.addresses()
	for line := range strings.Lines(s.sections["interfaces"]) {
		found, ok := parseInterface(strings.TrimSuffix(line, "\n"))
		if !ok {
			continue
		}
		for _, a := range addresses[found.Name] {
			if strings.Contains(a.Address, ":") {
				found.IPv6 = append(found.IPv6, a)
			} else {
				found.IPv4 = append(found.IPv4, a)
			}
		}
		n.Interfaces = append(n.Interfaces, found)
	}
	return n
}

// parseRoute reads ip route get. A route that leads nowhere, or to the host itself, starts with its type.
func parseRoute(text string) kinds.FactsRoute {
	words := strings.Fields(firstLine(text))
	if len(words) == 0 || !addressOrNone(words[0]).IsValid() {
		return kinds.FactsRoute{}
	}
	return kinds.FactsRoute{Gateway: after(words, "via"), Interface: after(words, "dev"), Source: after(words, "src")}
}

// parseInterface passes over one that went away while it was read.
func parseInterface(line string) (_ kinds.FactsInterface, ok bool) {
	const promiscuous = 0x100
	var name, linkType, mac, mtu, state, flags, speed, device, module, bridge, bond, inBond string
	columns := []*string{&name, &linkType, &mac, &mtu, &state, &flags, &speed, &device, &module, &bridge, &bond, &inBond}
	for at, field := range strings.SplitN(line, "\t", len(columns)) {
		*columns[at] = field
	}
	bits, err := strconv.ParseUint(flags, 0, 32)
	found := kinds.FactsInterface{
		Name: name, Type: cmp.Or(bond, bridge, linkTypes[linkType], "unknown"), MAC: mac, MTU: number(mtu),
		Active: state != "down", Promiscuous: bits&promiscuous != 0, InBond: inBond != "", Module: module, Device: device,
	}
	if speed != "" {
		found.Speed = new(number(speed))
	}
	return found, err == nil
}

// addresses reads ip -o address by interface, the primary ones first.
func (s survey) addresses() map[string][]kinds.FactsAddress {
	primary, later := map[string][]kinds.FactsAddress{}, map[string][]kinds.FactsAddress{}
	// Ansible cannot ask BusyBox for the primary ones alone.
	tellsApart := s.sections["busybox-ip"] == ""
	for line := range strings.Lines(s.sections["address"]) {
		line, _, _ = strings.Cut(line, `\`)
		words := strings.Fields(line)
		if len(words) < 6 {
			continue
		}
		name := words[1]
		a, ok := parseAddress(words[3:])
		a.Secondary = a.Secondary && tellsApart
		if ok && (a.Secondary || a.Temporary && tellsApart) {
			later[name] = append(later[name], a)
		} else if ok {
			primary[name] = append(primary[name], a)
		}
	}
	for name, addresses := range later {
		primary[name] = append(primary[name], addresses...)
	}
	return primary
}

// parseAddress takes at least three words after inet or inet6. Like Ansible it goes by their places,
// so that an address with a metric has no broadcast, and has that number for its scope.
func parseAddress(words []string) (a kinds.FactsAddress, ok bool) {
	address, prefix, _ := strings.Cut(words[0], "/")
	a.Address = address
	if strings.Contains(address, ":") {
		if words[1] == "peer" && len(words) > 4 {
			words = words[2:]
			_, prefix, _ = strings.Cut(words[0], "/")
		}
		a.Scope, a.Temporary = words[2], slices.Contains(words, "temporary")
	} else {
		prefix = cmp.Or(prefix, "32")
		a.Label, a.Secondary = words[len(words)-1], slices.Contains(words, "secondary")
		if words[1] == "brd" {
			a.Broadcast = words[2]
		}
	}
	a.Prefix = number(prefix)
	_, err := netip.ParsePrefix(address + "/" + prefix)
	return a, err == nil
}
