package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"terraform.local/tfsystem/provider/internal/ansible/hostvars"
	"terraform.local/tfsystem/provider/internal/ansible/inventory"
	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

const allGroup = "all"

// Variables is the provider's inventory and Ansible's, joined as a template sees them. What is not known yet is ErrUnknown.
type Variables struct {
	settings *Settings
	// ansible is nil without ansible_inventory.
	ansible *inventory.Inventory
	own     map[string]*vars.Dict
	// unknownFor has the hosts whose own variables are not known.
	unknownFor map[string]bool
	allUnknown bool
	// MayBeSensitive says that the provider block has variables. Terraform does not tell which of them it hides.
	MayBeSensitive bool

	// members has the hosts of each group that was asked for.
	members sync.Map
	groups  struct {
		sync.Once
		byHost map[string][]string
		err    error
	}
}

var _ hostvars.Inventory = (*Variables)(nil)

// Variables are those of the hosts.
func (s *Settings) Variables() *Variables { return &s.variables }

func (v *Variables) noteUnknown(steps []string) {
	switch {
	case len(steps) == 0 || steps[0] == "ansible_inventory" || steps[0] == "inventory" && len(steps) == 1:
		v.allUnknown = true
	case steps[0] == "inventory" && (len(steps) == 2 || steps[2] == "vars" || steps[2] == "address"):
		v.unknownFor[steps[1]] = true
	}
}

// readOwn gives each entry its vars, and under Ansible's names what it says of the way to the host.
func (v *Variables) readOwn(written block) error {
	v.own = map[string]*vars.Dict{}
	for name, entry := range written.Inventory {
		own := &vars.Dict{}
		if entry.Vars != "" {
			loaded, err := pyyaml.LoadData("vars", []byte(entry.Vars))
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			own, v.MayBeSensitive = loaded.(*vars.Dict), true // Package strict has seen to that.
		}
		access, err := entry.access()
		if err != nil {
			return err
		}
		address, _ := schemas.ParseEndpoint(entry.Address) // The schema has checked one that is set.
		setUnlessZero(own, "ansible_user", access.SSH.User)
		setUnlessZero(own, "ansible_port", int64(access.SSH.Port))
		setUnlessZero(own, "ansible_host", address.Name)
		setUnlessZero(own, "ansible_user", address.User)
		setUnlessZero(own, "ansible_port", int64(address.Port))
		v.own[name] = own
	}
	return nil
}

func setUnlessZero[T string | int64](all *vars.Dict, name string, value T) {
	if value != *new(T) {
		all.Set(name, value)
	}
}

// listedAs is a host as it is written or, as for Settings.Host, its name alone.
func (v *Variables) listedAs(host string) string {
	if _, listed := v.settings.inventory[host]; listed || v.own[host] != nil || v.unknownFor[host] {
		return host
	}
	endpoint, _ := schemas.ParseEndpoint(host) // One that does not parse is in no inventory.
	return endpoint.Name
}

func (v *Variables) isUnknown(host string) bool { return v.allUnknown || v.unknownFor[host] }

// Var is not rendered.
func (v *Variables) Var(host, name string) (_ vars.Value, defined bool, _ error) {
	if host = v.listedAs(host); v.isUnknown(host) {
		return nil, false, ErrUnknown
	}
	value, defined := v.lookUp(host, name)
	return value, defined, nil
}

func (v *Variables) lookUp(host, name string) (value vars.Value, defined bool) {
	if own := v.own[host]; own != nil {
		if value, defined = own.Get(name); defined {
			return value, true
		}
	}
	if v.ansible == nil {
		return nil, false
	}
	switch file := v.ansible.File(host); {
	case file == "": // Only the provider block has the host.
	case name == "inventory_dir":
		return filepath.Dir(file), true
	case name == "inventory_file":
		return file, true
	}
	return v.ansible.Var(host, name)
}

// VarNames lists those that users have set.
func (v *Variables) VarNames(host string) (names []string, _ error) {
	if host = v.listedAs(host); v.isUnknown(host) {
		return nil, ErrUnknown
	}
	if v.ansible != nil {
		names = slices.Clone(v.ansible.VarNames(host))
	}
	if own := v.own[host]; own != nil {
		for name := range own.All() {
			names = append(names, fmt.Sprint(name))
		}
	}
	return lists.Unique(names), nil
}

// Hosts lists those that are not gone. Ansible's come first, as its files first name them.
func (v *Variables) Hosts() ([]string, error) {
	all, _, err := v.Group(allGroup)
	var listed []string
	if v.ansible != nil {
		listed = v.ansible.Listed()
	}
	return lists.Except(lists.Unique(slices.Concat(listed, all, v.settings.Named())), func(name string) bool { return v.settings.Host(name).Gone }), err
}

// GroupNames has Ansible's in its order, and then the provider's.
func (v *Variables) GroupNames() ([]string, error) {
	if v.settings.allGroupsUnknown {
		return nil, ErrUnknown
	}
	names := []string{allGroup}
	if v.ansible != nil {
		names = append(names, v.ansible.GroupNames()...)
	}
	return lists.Unique(slices.Concat(names, v.settings.Groups(), lists.Keys(v.settings.unknownGroups))), nil
}

// Group lists the members that are not gone. Unless it is defined otherwise, "all" has every host that the provider block names.
func (v *Variables) Group(name string) (hosts []string, defined bool, err error) {
	if known, has := v.members.Load(name); has {
		return known.([]string), true, nil
	}
	s, selectors := v.settings, []string{"@" + name}
	if _, has := s.groups[name]; !has && !s.allGroupsUnknown && !s.unknownGroups[name] {
		if name != allGroup {
			return nil, false, nil
		}
		selectors = s.Named()
	}
	if name == allGroup && (v.allUnknown || len(s.unknownGroups) > 0) {
		return nil, true, ErrUnknown
	}
	if hosts, err = s.Members(selectors); err == nil {
		v.members.Store(name, hosts)
	}
	return hosts, true, err
}

// GroupsOf is sorted, and lacks "all".
func (v *Variables) GroupsOf(host string) ([]string, error) {
	v.groups.Do(func() {
		names, err := v.GroupNames()
		v.groups.byHost, v.groups.err = map[string][]string{}, err
		for _, name := range lists.Without(lists.Sorted(names), []string{allGroup}) {
			members, _, err := v.Group(name)
			v.groups.err = errors.Join(v.groups.err, err)
			for _, member := range members {
				v.groups.byHost[member] = append(v.groups.byHost[member], name)
			}
		}
	})
	if groups, has := v.groups.byHost[host]; has {
		return groups, v.groups.err
	}
	return v.groups.byHost[v.listedAs(host)], v.groups.err
}
