package info

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
)

// network is a host's interfaces, in its own order.
type network []*link

type link struct {
	kinds.InfoInterface
	addresses []address
}

type address struct {
	netip.Prefix
	// transient marks an address that will not last, or does not work yet.
	transient bool
}

// route is a default route. Its gateway and source may be unset.
type route struct {
	device          string
	gateway, source netip.Addr
	metric          int64
}

// newLink reads the line on which ip and ifconfig both give flags and MTU.
func newLink(name, line string) *link {
	_, flags, _ := strings.Cut(line, "<")
	flags, _, _ = strings.Cut(flags, ">")
	return &link{InfoInterface: kinds.InfoInterface{
		Name: name, Up: slices.Contains(strings.Split(flags, ","), "UP"), MTU: number(after(strings.Fields(line), "mtu")),
	}}
}

// add ignores what is no address. flags are the other words of its line.
func (l *link) add(cidr string, flags []string) {
	transient := slices.ContainsFunc(flags, func(flag string) bool {
		return slices.Contains([]string{"temporary", "secondary", "deprecated", "tentative", "dadfailed", "duplicated"}, flag)
	})
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		l.addresses = append(l.addresses, address{prefix, transient})
	}
}

func (n network) describe(state *kinds.InfoState, routes4, routes6 []route) {
	for _, l := range n {
		described := l.InfoInterface
		for _, a := range l.addresses {
			if a.Addr().Is4() {
				described.IPv4 = append(described.IPv4, a.String())
			} else {
				described.IPv6 = append(described.IPv6, a.String())
			}
		}
		state.Interfaces = append(state.Interfaces, described)
	}
	state.PrimaryIPv4, state.PrimaryIPv6 = n.primary(routes4, netip.Addr.Is4), n.primary(routes6, netip.Addr.Is6)
}

// primary is the source of the best default route that has one.
func (n network) primary(routes []route, inFamily func(netip.Addr) bool) string {
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(a.metric, b.metric) })
	for _, r := range routes {
		if r.source.IsValid() {
			return r.source.String()
		}
		at := slices.IndexFunc(n, func(l *link) bool { return l.Name == r.device })
		if at < 0 {
			continue
		}
		usable := slices.DeleteFunc(slices.Clone(n[at].addresses), func(a address) bool {
			return !inFamily(a.Addr()) || !a.Addr().IsGlobalUnicast()
		})
		if len(usable) > 0 {
			return slices.MinFunc(usable, func(a, b address) int { return cmp.Compare(r.rank(a), r.rank(b)) }).Addr().String()
		}
	}
	return ""
}

// rank is lowest for the address that best stands for the host on this route.
func (r route) rank(a address) int {
	switch {
	case a.transient:
		return 3
	case a.Addr().Is6() && a.Addr().IsPrivate():
		return 2
	case !a.Contains(r.gateway):
		return 1
	}
	return 0
}

// parseIP reads ip -o link and ip -o address, whose lines start with the interface's index.
func parseIP(links, addresses string) (n network) {
	byIndex := map[string]*link{}
	for _, line := range texts.Significant(links) {
		if words := strings.Fields(line); len(words) > 2 {
			name, _, _ := strings.Cut(strings.TrimSuffix(words[1], ":"), "@")
			l := newLink(name, line)
			l.MAC = cmp.Or(after(words, "link/ether"), after(words, "link/infiniband"))
			n, byIndex[words[0]] = append(n, l), l
		}
	}
	for _, line := range texts.Significant(addresses) {
		words := strings.Fields(strings.ReplaceAll(line, `\`, " "))
		if len(words) < 4 || byIndex[words[0]] == nil {
			continue
		}
		cidr := words[3]
		if _, bits, hasPeer := strings.Cut(after(words, "peer"), "/"); hasPeer {
			cidr += "/" + bits
		}
		byIndex[words[0]].add(cidr, words[4:])
	}
	return n
}

func parseIPRoutes(text string) (routes []route) {
	for _, line := range texts.Significant(text) {
		words := strings.Fields(line)
		// One dead hop leaves the others.
		if words[0] != "default" || slices.Contains(words, "linkdown") && !slices.Contains(words, "nexthop") {
			continue
		}
		routes = append(routes, route{
			device: after(words, "dev"), metric: number(after(words, "metric")),
			gateway: addressOrNone(after(words, "via")), source: addressOrNone(after(words, "src")),
		})
	}
	return routes
}

func addressOrNone(text string) netip.Addr {
	parsed, _ := netip.ParseAddr(text)
	return parsed
}
