package inventory

import (
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Overlay is hosts and groups from elsewhere, which join the files' before group_vars and host_vars are read.
type Overlay struct {
	Hosts []string
	// Groups replace the members of any that have their names. "@name" is a child.
	Groups map[string][]string
}

func (g *graph) addOverlay(o Overlay) error {
	g.file = ""
	for _, name := range o.Hosts {
		if _, err := g.hostNamed(name); err != nil {
			return err
		}
	}
	names := lists.Keys(o.Groups)
	for _, name := range names {
		if name != all { // Its variables are for every host, whichever the overlay lists.
			g.group(name).empty()
		}
	}
	for _, name := range names {
		for _, member := range o.Groups[name] {
			if err := g.addMember(g.group(name), member); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *graph) hostNamed(name string) (*host, error) {
	if h := g.hosts[name]; h != nil {
		return h, nil
	}
	return g.newHost(name, 0)
}

// addMember takes user@name:port for the host of that name, if there is one.
func (g *graph) addMember(to *group, member string) error {
	if name, isGroup := strings.CutPrefix(member, "@"); isGroup {
		if child := g.groups[name]; child != nil && name != all {
			return to.addChild(child)
		}
		return nil // Whoever uses the group hears of a name that is wrong.
	}
	if endpoint, _ := schemas.ParseEndpoint(member); g.hosts[member] == nil && g.hosts[endpoint.Name] != nil {
		member = endpoint.Name
	}
	h, err := g.hostNamed(member)
	if err == nil {
		to.addHost(h)
	}
	return err
}

// empty keeps the group's variables and its parents.
func (p *group) empty() {
	for _, h := range p.hosts {
		h.groups = withoutGroup(h.groups, p)
	}
	for _, child := range p.children {
		child.parents = withoutGroup(child.parents, p)
	}
	p.hosts, p.children = nil, nil
}

func withoutGroup(groups []*group, unwanted *group) []*group {
	return slices.DeleteFunc(groups, func(p *group) bool { return p == unwanted })
}

// Above lists a group, and those that hold it.
func (i *Inventory) Above(name string) []string {
	if i.groups[name] == nil {
		return nil
	}
	return lists.Map(walk([]*group{i.groups[name]}, parentsOf), func(p *group) string { return p.name })
}
