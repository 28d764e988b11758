package facts

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/kinds"
)

const isTemporary = "has a temporary IPv6 address, which " + isVolatile

var interfaceKey = strings.NewReplacer("-", "_", ":", "_").Replace

func (d dict) setNetwork(network *kinds.FactsNetwork) {
	if network == nil {
		d.refuse("needs the program ip on the host", networkNames...)
		return
	}
	var names, ipv4, ipv6 []string
	hasTemporary := false
	for _, link := range network.Interfaces {
		names = append(names, link.Name)
		d.setInterface(link, network.HasEthtool)
		for _, a := range link.IPv4 {
			names = append(names, strings.ReplaceAll(a.Label, ":", "_"))
			if !strings.HasPrefix(a.Address, "127.") {
				ipv4 = append(ipv4, a.Address)
			}
		}
		for _, a := range link.IPv6 {
			hasTemporary = hasTemporary || a.Temporary
			if a.Address != "::1" {
				ipv6 = append(ipv6, a.Address)
			}
		}
	}
	slices.Sort(names) // In Ansible they are a set, in another order each time.
	d.Set("interfaces", vars.List(slices.Compact(names)))
	d.child("default_ipv4").setDefault(network.Route4, network.Interfaces)
	d.child("default_ipv6").setDefault(network.Route6, network.Interfaces)
	d.Set("all_ipv4_addresses", vars.List(ipv4))
	d.Set("all_ipv6_addresses", vars.List(ipv6))
	if hasTemporary {
		d.refuse(isTemporary, "all_ipv6_addresses")
	}
}

func (d dict) setInterface(link kinds.FactsInterface, hasEthtool bool) {
	own := d.child(interfaceKey(link.Name))
	own.setLink(link)
	for _, a := range link.IPv4 {
		if a.Secondary { // In Ansible's order, these follow the IPv6 addresses.
			own.setIPv6(link.IPv6)
		}
		// An alias such as eth0:1 passes for an interface with one address. A secondary one is its device's too.
		if a.Label != link.Name {
			d.child(interfaceKey(a.Label)).addIPv4(a)
		}
		if a.Label == link.Name || a.Secondary {
			own.addIPv4(a)
		}
	}
	own.setIPv6(link.IPv6)
	if hasEthtool {
		own.refuse(isUnsupported, "features", "timestamping", "hw_timestamp_filters", "phc_index")
	}
}

func (d dict) setLink(link kinds.FactsInterface) {
	d.Set("device", link.Name)
	if link.MAC != "00:00:00:00:00:00" {
		d.setIfAny("macaddress", link.MAC)
	}
	d.Set("mtu", link.MTU)
	d.Set("active", link.Active)
	d.setIfAny("module", link.Module)
	d.Set("type", link.Type)
	if link.Type == "bridge" {
		d.refuse(isUnsupported, "interfaces", "id", "stp")
	}
	if link.InBond {
		d.refuse(isUnsupported, "perm_macaddress")
	}
	d.setIfAny("pciid", link.Device)
	if link.Speed != nil {
		d.Set("speed", *link.Speed)
	}
	d.Set("promisc", link.Promiscuous)
	if link.Type == "bonding" { // Whether Ansible has the last two depends on the others.
		d.refuse(isUnsupported, "slaves", "mode", "miimon", "lacp_rate", "primary", "all_slaves_active", "speed", "promisc")
	}
}

func (d dict) addIPv4(a kinds.FactsAddress) {
	address := dict{Dict: &vars.Dict{}}
	address.Set("address", a.Address)
	address.setSubnet(a)
	if _, hasFirst := d.Get("ipv4"); !hasFirst && !a.Secondary {
		d.Set("ipv4", address.Dict)
		return
	}
	known, _ := d.Get("ipv4_secondaries")
	secondaries, _ := known.([]vars.Value)
	d.Set("ipv4_secondaries", append(secondaries, address.Dict))
}

func (d dict) setSubnet(a kinds.FactsAddress) {
	mask := net.CIDRMask(int(a.Prefix), 32)
	d.Set("broadcast", a.Broadcast)
	d.Set("netmask", net.IP(mask).String())
	d.Set("network", net.ParseIP(a.Address).Mask(mask).String())
	d.Set("prefix", strconv.FormatInt(a.Prefix, 10))
}

func (d dict) setIPv6(addresses []kinds.FactsAddress) {
	var all []vars.Value
	for _, a := range addresses {
		if a.Temporary {
			d.refuse(isTemporary, "ipv6")
			return
		}
		address := dict{Dict: &vars.Dict{}}
		address.Set("address", a.Address)
		address.setScope(a)
		all = append(all, address.Dict)
	}
	if all != nil {
		d.Set("ipv6", all)
	}
}

func (d dict) setScope(a kinds.FactsAddress) {
	d.Set("prefix", strconv.FormatInt(a.Prefix, 10))
	d.Set("scope", a.Scope)
}

// setDefault describes a route, and the interface that has its source.
func (d dict) setDefault(route kinds.FactsRoute, links []kinds.FactsInterface) {
	d.setIfAny("gateway", route.Gateway)
	d.setIfAny("interface", route.Interface)
	d.setIfAny("address", route.Source)
	for _, link := range links {
		for _, a := range slices.Concat(link.IPv4, link.IPv6) {
			if a.Address != route.Source {
				continue
			}
			if strings.Contains(a.Address, ":") {
				d.setScope(a)
			} else {
				d.setSubnet(a)
			}
			d.Set("macaddress", link.MAC)
			d.Set("mtu", link.MTU)
			d.Set("type", link.Type)
			d.setIfAny("alias", a.Label)
			if a.Temporary {
				d.refuse(isTemporary, "address")
			}
		}
	}
}
