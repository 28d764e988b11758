// Package inventory reads a static Ansible inventory as Ansible 2.20 does with its default settings.
//
// Where Ansible warns and goes on without a part of it, Load fails: a host that is missing is a host to destroy on.
// Errors name a file and a line, and quote no value.
package inventory

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/lists"
)

// Inventory does not change once it is loaded. What its methods return is shared, and must not be changed either.
type Inventory struct {
	hosts      map[string]*host
	listed     []string
	groupNames []string
	members    map[string][]string
	groups     map[string]*group
}

// inheritance is what the hosts of the same groups have in common.
type inheritance struct {
	groupNames []string
	layers     []*vars.Dict // the last wins
}

// Load reads a file or a folder of files, and the group_vars and host_vars that are beside the file or in the folder.
func Load(path string) (*Inventory, error) { return Overlay{}.Load(path) }

// Load is the package's Load, with the overlay added.
func (o Overlay) Load(path string) (*Inventory, error) {
	g := newGraph()
	dir, err := g.readSources(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	if err := g.addOverlay(o); err != nil {
		return nil, err
	}
	if err := g.complete(); err != nil {
		return nil, err
	}
	i := &Inventory{hosts: g.hosts, groups: g.groups, members: map[string][]string{}}
	i.listed = lists.Map(g.hostOrder, func(h *host) string { return h.name })
	for _, group := range g.groupOrder {
		i.groupNames = append(i.groupNames, group.name)
		i.members[group.name] = group.members()
	}
	if err := g.readVarsFolders(dir, i.members); err != nil {
		return nil, err
	}
	g.inherit()
	return i, nil
}

// inherit gives each host its groups' variables, by reference.
func (g *graph) inherit() {
	shared := map[string]*inheritance{}
	var key strings.Builder
	for _, host := range g.hostOrder {
		key.Reset()
		for _, group := range host.groups {
			key.WriteString(group.name + "\x00")
		}
		if shared[key.String()] == nil {
			shared[key.String()] = inheritanceOf(host.groups)
		}
		host.inherited = shared[key.String()]
	}
}

// inheritanceOf ranks every variable in group_vars above those of any group in the inventory's own files.
func inheritanceOf(direct []*group) *inheritance {
	groups := walk(direct, parentsOf)
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth(), b.depth()), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
	})
	in := &inheritance{}
	for _, group := range groups {
		if group.name != all {
			in.groupNames = append(in.groupNames, group.name)
		}
		if group.vars.Len() > 0 {
			in.layers = append(in.layers, &group.vars)
		}
	}
	for _, group := range groups {
		in.layers = append(in.layers, group.varsFiles...)
	}
	slices.Sort(in.groupNames)
	return in
}

// Hosts lists the members of the group all.
func (i *Inventory) Hosts() []string { return i.members[all] }

// Listed has the same hosts, in the order in which they first appear.
func (i *Inventory) Listed() []string { return i.listed }

// Groups has the members of every group, with those of its children.
func (i *Inventory) Groups() map[string][]string { return maps.Clone(i.members) }

// GroupNames lists the keys of Groups in the order of Ansible's groups: all, ungrouped, and then as they first appear.
func (i *Inventory) GroupNames() []string { return i.groupNames }

// GroupsOf is Ansible's group_names: sorted, with parents, and without all.
func (i *Inventory) GroupsOf(host string) []string {
	if h := i.hosts[host]; h != nil {
		return h.inherited.groupNames
	}
	return nil
}

// Var finds the value that wins for a host, not rendered. Ansible's own variables, such as inventory_hostname, are not among them.
func (i *Inventory) Var(host, name string) (vars.Value, bool) {
	h := i.hosts[host]
	if h == nil {
		return nil, false
	}
	for _, layers := range [][]*vars.Dict{h.layers, h.inherited.layers} {
		for _, layer := range slices.Backward(layers) {
			if value, has := layer.Get(name); has {
				return value, true
			}
		}
	}
	return nil, false
}

// VarNames lists what Var finds, in the order of first definition.
func (i *Inventory) VarNames(host string) (names []string) {
	h := i.hosts[host]
	if h == nil {
		return nil
	}
	seen := map[string]bool{}
	for _, layer := range slices.Concat(h.inherited.layers, h.layers) {
		for key := range layer.All() {
			if name, is := key.(string); is && !seen[name] {
				names, seen[name] = append(names, name), true
			}
		}
	}
	return names
}

// File is Ansible's inventory_file: the absolute path of the first file that names the host.
func (i *Inventory) File(host string) string {
	if h := i.hosts[host]; h != nil {
		return h.file
	}
	return ""
}
