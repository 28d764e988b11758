package sshconn

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/sshsyntax"
)

// Allowed is a set of hosts. The zero value is empty.
type Allowed struct {
	names, addresses []string
	networks         []netip.Prefix
}

var (
	nameGlob    = regexp.MustCompile(`^[a-z0-9_.*?-]+$`)
	addressGlob = regexp.MustCompile(`^[0-9.*?]+$`)
)

// ParseAllowed reads names and IPv4 addresses with * and ? in them, IP addresses, and networks.
func ParseAllowed(patterns []string) (Allowed, error) {
	var a Allowed
	for _, pattern := range patterns {
		glob := strings.ToLower(pattern)
		network, _ := netip.ParsePrefix(pattern)
		address, _ := netip.ParseAddr(pattern)
		switch {
		case network.IsValid():
			a.networks = append(a.networks, network)
		case address.IsValid():
			a.networks = append(a.networks, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		case addressGlob.MatchString(glob) && glob != "*":
			a.addresses = append(a.addresses, glob)
		case nameGlob.MatchString(glob):
			a.names = append(a.names, strings.TrimSuffix(glob, "."))
		default:
			return a, fmt.Errorf("%q is not a host pattern; give a name such as *.example.com or a network such as 10.0.0.0/8, with no user or port", pattern)
		}
	}
	return a, nil
}

// Has judges a name as it is dialled, and never resolves it. Patterns for addresses match
// only addresses, since 10.0.* would otherwise admit a name such as 10.0.example.com.
func (a Allowed) Has(name string) bool {
	address, err := netip.ParseAddr(name)
	if err != nil {
		return sshsyntax.Matches(a.names, strings.TrimSuffix(strings.ToLower(name), "."))
	}
	address = address.Unmap().WithZone("")
	return slices.Contains(a.names, "*") || address.Is4() && sshsyntax.Matches(a.addresses, address.String()) ||
		slices.ContainsFunc(a.networks, func(network netip.Prefix) bool { return network.Contains(address) })
}
