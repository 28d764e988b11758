package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

const (
	all       = "all"
	ungrouped = "ungrouped"

	maxHosts = 100_000
)

var errTooManyHosts = fmt.Errorf("an inventory may have at most %d hosts; check the ranges", maxHosts)

// graph is the groups and hosts that the files have named so far. Its errors lack a place, which the parsers add.
type graph struct {
	groups     map[string]*group
	groupOrder []*group
	hosts      map[string]*host
	hostOrder  []*host
	file       string // the absolute path of the one being read
}

type group struct {
	name              string
	parents, children []*group
	hosts             []*host
	priority          int64
	vars              vars.Dict
	varsFiles         []*vars.Dict
	knownDepth        int
}

type host struct {
	name, file string
	groups     []*group     // those that name it themselves
	layers     []*vars.Dict // its own variables; the last wins
	inherited  *inheritance
}

func newGraph() *graph {
	g := &graph{groups: map[string]*group{}, hosts: map[string]*host{}}
	link(g.group(all), g.group(ungrouped))
	return g
}

// group makes the group if it is new.
func (g *graph) group(name string) *group {
	if g.groups[name] == nil {
		g.groups[name] = &group{name: name, priority: 1}
		g.groupOrder = append(g.groupOrder, g.groups[name])
	}
	return g.groups[name]
}

func link(parent, child *group) {
	parent.children = append(parent.children, child)
	child.parents = append(child.parents, parent)
}

func (p *group) addChild(child *group) error {
	if child.name == all || slices.Contains(walk([]*group{p}, parentsOf), child) {
		return fmt.Errorf("the group %s cannot be a child of %s, as it would contain itself", child.name, p.name)
	}
	if !slices.Contains(child.parents, p) {
		link(p, child)
	}
	return nil
}

func (p *group) addHost(h *host) {
	if !slices.Contains(h.groups, p) {
		p.hosts = append(p.hosts, h)
		h.groups = append(h.groups, p)
	}
}

func (p *group) setVar(name, value vars.Value) (err error) {
	if name != "ansible_group_priority" {
		p.vars.Set(name, value)
	} else if p.priority, err = strconv.ParseInt(strings.TrimSpace(fmt.Sprint(value)), 10, 64); err != nil {
		return errors.New("ansible_group_priority must be a whole number")
	}
	return nil
}

// addHosts adds the hosts of a pattern such as web[1:3]:2222. They share own, which may be nil.
func (g *graph) addHosts(to *group, pattern string, own *vars.Dict) error {
	names, port, err := expand(pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		h := g.hosts[name]
		if h == nil {
			if h, err = g.newHost(name, port); err != nil {
				return err
			}
		}
		to.addHost(h)
		if err := g.setHostVars(h, own); err != nil {
			return err
		}
	}
	return nil
}

// newHost alone takes a port: Ansible overlooks one on a host that it knows already.
func (g *graph) newHost(name string, port int64) (*host, error) {
	if len(g.hosts) == maxHosts {
		return nil, errTooManyHosts
	}
	h := &host{name: name, file: g.file}
	if port != 0 {
		h.layers = []*vars.Dict{{}}
		h.layers[0].Set("ansible_port", port)
	}
	g.hosts[name] = h
	g.hostOrder = append(g.hostOrder, h)
	return h, nil
}

// setHostVars gives them to a group of the host's name if there is one, as Ansible does.
func (g *graph) setHostVars(h *host, own *vars.Dict) error {
	if own == nil {
		return nil
	}
	namesake := g.groups[h.name]
	if namesake == nil {
		h.layers = append(h.layers, own)
		return nil
	}
	for name, value := range own.All() {
		if err := namesake.setVar(name, value); err != nil {
			return err
		}
	}
	return nil
}

// complete puts every group under all, and leaves in ungrouped just the hosts of no other group.
func (g *graph) complete() error {
	root, rest := g.groups[all], g.groups[ungrouped]
	for _, group := range g.groupOrder {
		if group != root && len(group.parents) == 0 {
			link(root, group)
		}
	}
	isGrouped := func(h *host) bool {
		return slices.ContainsFunc(h.groups, func(p *group) bool { return p != root && p != rest })
	}
	rest.hosts = slices.DeleteFunc(rest.hosts, isGrouped)
	for _, h := range g.hostOrder {
		switch {
		case isGrouped(h):
			h.groups = slices.DeleteFunc(h.groups, func(p *group) bool { return p == rest })
		case g.groups[h.name] != nil && !slices.Contains(h.groups, rest):
			// Ansible would put the group into ungrouped in its place.
			return fmt.Errorf("%s: %s names both a group and a host that is in no group; rename one", h.file, h.name)
		default:
			rest.addHost(h)
		}
	}
	return nil
}

// depth is the length of the longest way from all. The graph must be complete.
func (p *group) depth() int {
	if p.knownDepth == 0 {
		for _, parent := range p.parents {
			p.knownDepth = max(p.knownDepth, parent.depth()+1)
		}
	}
	return p.knownDepth
}

// members lists a group's own hosts, then its children's, then its grandchildren's.
func (p *group) members() []string {
	names := []string{}
	seen := map[*host]bool{}
	for _, group := range walk([]*group{p}, childrenOf) {
		for _, h := range group.hosts {
			if !seen[h] {
				names, seen[h] = append(names, h.name), true
			}
		}
	}
	return names
}

func parentsOf(p *group) []*group  { return p.parents }
func childrenOf(p *group) []*group { return p.children }

// walk lists some groups and all that they lead to, breadth first, each once.
func walk(from []*group, next func(*group) []*group) (found []*group) {
	seen := map[*group]bool{}
	add := func(groups []*group) {
		for _, group := range groups {
			if !seen[group] {
				found, seen[group] = append(found, group), true
			}
		}
	}
	add(from)
	for at := 0; at < len(found); at++ {
		add(next(found[at]))
	}
	return found
}
