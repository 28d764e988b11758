// Package hostvars gives a template the variables that Ansible would, with Ansible's precedence: those of the task,
// the host's facts, its inventory variables, a role's defaults, and the magic ones such as groups and hostvars.
package hostvars

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"terraform.local/tfsystem/provider/internal/ansible/facts"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/lists"
)

// Inventory has the hosts, groups and variables. Any part of it may fail, as one that is not known yet does.
type Inventory interface {
	Hosts() ([]string, error)
	// GroupNames has "all" among them.
	GroupNames() ([]string, error)
	Group(name string) (hosts []string, defined bool, err error)
	GroupsOf(host string) ([]string, error)
	Var(host, name string) (value vars.Value, defined bool, err error)
	VarNames(host string) ([]string, error)
}

// Task is what the hosts of one resource share. It is safe for concurrent use.
type Task struct {
	Inventory Inventory
	// Hosts are those of the resource.
	Hosts []string
	// Vars beat the inventory, and Defaults yield to it. Either may be nil.
	Vars, Defaults *vars.Dict
	// Facts returns nil for a host whose facts have not been gathered. If Facts is nil, no host has any.
	Facts func(host string) *vars.Dict

	// asValues has each list of hosts that a template has asked for, so that the next host need not convert it.
	asValues sync.Map
	known    struct {
		sync.Once
		hosts []string
		set   map[string]bool
		err   error
	}
}

// LacksFacts ends a rendering that needs facts which have not been gathered.
type LacksFacts struct {
	Host string
	// Peers are the hosts of the list in which the template most likely found Host, and whose facts it will want next.
	Peers []string
}

func (e *LacksFacts) Error() string { return "the facts of " + e.Host + " are needed" }

// Scope is for one rendering on one host.
func (t *Task) Scope(host string) vars.Scope {
	return hostScope{rendering: &rendering{Task: t}, host: host, isTarget: true}
}

// InventoryScope has what hostvars has for a host.
func (t *Task) InventoryScope(host string) vars.Scope {
	return hostScope{rendering: &rendering{Task: t}, host: host}
}

// rendering remembers the lists of hosts that one template has read.
type rendering struct {
	*Task
	read [][]string
}

func (r *rendering) hostList(key string, hosts []string) vars.Value {
	if isLast := len(r.read) > 0 && len(hosts) > 0 && len(r.read[len(r.read)-1]) > 0 && &r.read[len(r.read)-1][0] == &hosts[0]; !isLast {
		r.read = append(r.read, hosts)
	}
	list, converted := r.asValues.Load(key)
	if !converted {
		list, _ = r.asValues.LoadOrStore(key, vars.List(hosts))
	}
	return list
}

func (r *rendering) factsOf(host string) (*vars.Dict, error) {
	if r.Facts == nil {
		return &vars.Dict{}, nil
	}
	if found := r.Facts(host); found != nil {
		return found, nil
	}
	lack := &LacksFacts{Host: host}
	for _, hosts := range slices.Backward(r.read) {
		if slices.Contains(hosts, host) {
			lack.Peers = hosts
			break
		}
	}
	return nil, lack
}

// knownHosts are the keys of hostvars. A resource may name hosts that the inventory lacks.
func (t *Task) knownHosts() ([]string, map[string]bool, error) {
	t.known.Do(func() {
		all, err := t.Inventory.Hosts()
		t.known.hosts, t.known.err = lists.Unique(slices.Concat(all, t.Hosts)), err
		t.known.set = lists.Set(t.known.hosts)
	})
	return t.known.hosts, t.known.set, t.known.err
}

// hostScope has one host's variables. As in Ansible, those that hostvars gives lack the task's.
type hostScope struct {
	*rendering
	host     string
	isTarget bool
}

const factPrefix = "ansible_"

func (s hostScope) Lookup(name string) (vars.Value, bool, error) {
	if value, is, err := s.magic(name); is {
		return value, true, err
	}
	if value, has := s.inTask(s.Vars, name); has {
		return value, true, nil
	}
	if fact, is := strings.CutPrefix(name, factPrefix); is && facts.IsName(fact) {
		all, err := s.factsOf(s.host)
		if err != nil {
			return nil, false, err
		}
		if value, has := all.Get(fact); has {
			return value, true, nil
		}
	}
	if value, has, err := s.Inventory.Var(s.host, name); has || err != nil {
		return value, has, err
	}
	if value, has := s.inTask(s.Defaults, name); has {
		return value, true, nil
	}
	return s.fallback(name)
}

func (s hostScope) inTask(all *vars.Dict, name string) (vars.Value, bool) {
	if all == nil || !s.isTarget {
		return nil, false
	}
	return all.Get(name)
}

// hostMagic are the names that magic gives any host.
var hostMagic = []string{"inventory_hostname", "inventory_hostname_short", "group_names", "groups", "ansible_facts"}

// magic has the variables that no user can set.
func (s hostScope) magic(name string) (_ vars.Value, is bool, _ error) {
	switch name {
	case "inventory_hostname":
		return s.host, true, nil
	case "inventory_hostname_short":
		if _, err := netip.ParseAddr(s.host); err == nil {
			return s.host, true, nil
		}
		short, _, _ := strings.Cut(s.host, ".")
		return short, true, nil
	case "group_names":
		groups, err := s.Inventory.GroupsOf(s.host)
		return vars.List(groups), true, err
	case "groups":
		return groupsScope{s.rendering}, true, nil
	case "ansible_facts":
		all, err := s.factsOf(s.host)
		return all, true, err
	case "hostvars":
		return hostsScope{s.rendering}, true, nil
	case "ansible_play_hosts", "ansible_play_hosts_all":
		return s.hostList("", s.Hosts), s.isTarget, nil
	}
	return nil, false, nil
}

func (s hostScope) Names() ([]string, error) {
	names, err := s.Inventory.VarNames(s.host)
	if err != nil {
		return nil, err
	}
	all, err := s.factsOf(s.host)
	if err != nil {
		return nil, err
	}
	names = slices.Clone(names)
	for fact := range all.All() {
		names = append(names, factPrefix+strings.TrimPrefix(fmt.Sprint(fact), factPrefix))
	}
	return lists.Unique(append(names, hostMagic...)), nil
}

// hostsScope is hostvars.
type hostsScope struct{ *rendering }

func (s hostsScope) Lookup(host string) (vars.Value, bool, error) {
	_, known, err := s.knownHosts()
	return hostScope{rendering: s.rendering, host: host}, known[host], err
}

func (s hostsScope) Names() ([]string, error) {
	hosts, _, err := s.knownHosts()
	s.read = append(s.read, hosts)
	return hosts, err
}

// groupsScope is groups.
type groupsScope struct{ *rendering }

func (s groupsScope) Lookup(name string) (vars.Value, bool, error) {
	hosts, defined, err := s.Inventory.Group(name)
	if !defined || err != nil {
		return nil, false, err
	}
	return s.hostList("@"+name, hosts), true, nil
}

func (s groupsScope) Names() ([]string, error) { return s.Inventory.GroupNames() }
