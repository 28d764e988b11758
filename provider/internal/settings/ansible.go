package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/connection"
	"terraform.local/tfsystem/provider/internal/ansible/hostvars"
	"terraform.local/tfsystem/provider/internal/ansible/inventory"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// AnsibleInventory is empty if there is none. The digest covers all of its files.
func (s *Settings) AnsibleInventory() (path, digest string) {
	if s.variables.ansible == nil {
		return "", ""
	}
	absolute, _ := LocalPath(s.ansiblePath) // It has been read.
	return s.ansiblePath, inventory.Digest(absolute)
}

// readAnsible adds an Ansible inventory beneath what the block itself says.
func (s *Settings) readAnsible(written block) error {
	if written.Ansible == "" {
		return nil
	}
	path, err := LocalPath(written.Ansible)
	if err != nil {
		return err
	}
	loaded, err := inventory.Overlay{Hosts: lists.Keys(written.Inventory), Groups: s.knownGroups()}.Load(path)
	if err != nil {
		return err
	}
	groups := loaded.Groups()
	s.spreadUnknown(loaded)
	maps.Copy(groups, s.groups)
	s.variables.ansible, s.ansiblePath, s.groups = loaded, written.Ansible, groups

	task := &hostvars.Task{Inventory: &s.variables}
	byName := map[string]Host{}
	for _, name := range loaded.Hosts() {
		byName[name] = s.ansibleHost(name, written.ownEntry(name), written.login, task)
	}
	maps.Copy(s.inventory, byName)
	s.variables.members.Clear()
	return nil
}

// spreadUnknown marks the groups that hold one whose members are not known.
func (s *Settings) spreadUnknown(loaded *inventory.Inventory) {
	for _, name := range lists.Keys(s.unknownGroups) {
		if s.groups[name] == nil { // Any host may be in it, and so have its variables.
			s.variables.allUnknown = true
		}
		for _, above := range loaded.Above(name) {
			s.unknownGroups[above] = true
		}
	}
	s.variables.allUnknown = s.variables.allUnknown || s.allGroupsUnknown
	if s.defaults.Certainty == MachineUnknown || len(s.unknownGroups) > 0 { // More hosts may come.
		s.unknownGroups[allGroup], s.unknownGroups["ungrouped"] = true, true
	}
}

// knownGroups leaves out the members that are not known yet.
func (s *Settings) knownGroups() map[string][]string {
	known := map[string][]string{}
	for _, name := range slices.Concat(s.Groups(), lists.Keys(s.unknownGroups)) {
		known[name] = lists.Without(s.groups[name], []string{""})
	}
	return known
}

// ownEntry is zero if the block has none for a host.
func (b block) ownEntry(name string) entry {
	if own, has := b.Inventory[name]; has {
		return own
	}
	endpoint, _ := schemas.ParseEndpoint(name) // One that does not parse is in no inventory.
	return b.Inventory[endpoint.Name]
}

// ansibleHost keeps a fault to its host, so that an inventory can be used that also has hosts which we cannot reach.
func (s *Settings) ansibleHost(name string, own entry, defaults login, task *hostvars.Task) Host {
	host, given := s.Host(name), defaults.overriddenBy(own.login)
	way, err := connection.Of(task.InventoryScope(name), connection.Given{
		Password: given.SSH["password"] != nil, SudoPassword: given.SudoPassword != nil, Route: given.SSH["jump"] != nil || given.SSH["config_file"] != nil,
	})
	if errors.Is(err, ErrUnknown) {
		host.Listed, host.Certainty = true, MachineUnknown
		return host
	}
	if err == nil {
		var joined Host
		if joined, err = s.hostOf(name, entryOf(name, way).overriddenBy(own), defaults); err == nil {
			return joined
		}
	}
	host.Listed, host.Fault = true, schemas.Failf(schemas.CodeInvalid, "ansible_inventory: %v", err)
	return host
}

func entryOf(name string, way connection.Way) entry {
	e := entry{Address: way.Address, login: login{Sudo: way.Become, SudoPassword: way.BecomePassword, SudoMethod: way.BecomeMethod}}
	if e.Address == name {
		e.Address = ""
	}
	encoded, _ := json.Marshal(way.SSH) // Plain values always encode.
	_ = json.Unmarshal(encoded, &e.SSH)
	return e
}

func (e entry) overriddenBy(other entry) entry {
	sudo := cmp.Or(other.Sudo, e.Sudo)
	other.login, other.Address = e.login.overriddenBy(other.login), cmp.Or(other.Address, e.Address)
	other.Sudo = sudo
	return other
}
