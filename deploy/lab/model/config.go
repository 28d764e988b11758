package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const hostCount = 3

// A hostSet has a bit for each host.
type hostSet uint8

const allHosts hostSet = 1<<hostCount - 1

func only(host int) hostSet { return 1 << host }

func (s hostSet) has(host int) bool { return s&only(host) != 0 }

func (s hostSet) members() (hosts []int) {
	for host := range hostCount {
		if s.has(host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// A form is how a resource names its hosts.
type form int

const (
	oneHost form = iota
	hostList
	hostGroup
	formCount
)

// A spelling is one of the names of a host.
type spelling int

const (
	byName spelling = iota
	byAlias
	withPort
	spellingCount
)

type placement struct {
	hosts     hostSet
	form      form
	spellings [hostCount]spelling
}

// A thing is what a resource wants. Resources of one name always want the same, as they could not agree otherwise.
type thing struct {
	// name is the path of a file or directory.
	name string
	// version decides the content, whatever that is for the kind.
	version int
	// owner is the user of a file or of keys, if any.
	owner string
}

// A resource is a block of a module.
type resource struct {
	// id outlasts a rename, and is unique across the modules.
	id    int
	label string
	kind  kind
	thing
	placement
	// watches is the id of the file whose revision triggers it, or 0. The two have one placement.
	watches int
	// generation counts how often it was given to -replace.
	generation int
	// deletesContents is recursive on a directory, and remove_home on a user.
	deletesContents               bool
	parents, createFirst, rollout bool
	// byWhen lists all hosts, and chooses its own by their facts.
	byWhen, deferred bool
}

func (r resource) address() string { return r.kind.resourceType() + "." + r.label }

func (r resource) String() string {
	return fmt.Sprintf("%s (%s %s)", r.address(), r.kind, r.name)
}

// needs returns the names of the things that must be on a host before r can be created there.
func (r resource) needs() (names []string) {
	if r.owner != "" && r.owner != stockUser {
		names = append(names, r.owner)
	}
	if dir := path.Dir(r.name); r.kind == file && !r.parents && dir != siteDir {
		names = append(names, dir)
	}
	return names
}

// asksForMoved reports whether a rename without a moved block may be refused.
func (r resource) asksForMoved() bool {
	return r.kind == user || r.deletesContents || r.kind == command && hasUndo(r.name)
}

// A module is some resources, in the order of their creation.
type module []resource

func (m module) where(keep func(resource) bool) module {
	return slices.DeleteFunc(slices.Clone(m), func(r resource) bool { return !keep(r) })
}

func (m module) on(host int) module {
	return m.where(func(r resource) bool { return r.hosts.has(host) })
}

func (m module) named(name string) module {
	return m.where(func(r resource) bool { return r.name == name })
}

func (m module) ofKind(kinds ...kind) module {
	return m.where(func(r resource) bool { return slices.Contains(kinds, r.kind) })
}

func (m module) byID(id int) (resource, bool) {
	i := slices.IndexFunc(m, func(r resource) bool { return r.id == id })
	if i < 0 {
		return resource{}, false
	}
	return m[i], true
}

func (m module) hosts() (all hostSet) {
	for _, r := range m {
		all |= r.hosts
	}
	return all
}

// tiedTo returns r and the resources that triggers tie to it.
func (m module) tiedTo(r resource) module {
	root := r.id
	if r.watches != 0 {
		root = r.watches
	}
	return m.where(func(other resource) bool { return other.id == root || other.watches == root })
}

// with returns a copy in which change has been made to some of the resources.
func (m module) with(some module, change func(*resource)) module {
	changed := slices.Clone(m)
	for i := range changed {
		if _, chosen := some.byID(changed[i].id); chosen {
			change(&changed[i])
		}
	}
	return changed
}

// without returns the resources that others does not have in just that form.
func (m module) without(others module) module {
	return m.where(func(r resource) bool { return !slices.Contains(others, r) })
}

// within reports whether name is dir or lies beneath it.
func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }
