package main

import (
	"fmt"
	"path"
	"slices"
)

// An edit changes a step's module, mostly at a target. It need not fit: a step that is not valid is drawn again.
type edit struct {
	name  string
	quiet bool
	apply func(d *drawer, s *step, target resource)
}

// edits begins with the one that needs no target. Those that seldom fit weigh more.
var edits = []weighted[edit]{
	{edit{"add", false, add}, 12},
	{edit{"change", false, change}, 16},
	{edit{"change of path", false, changePath}, 5},
	{edit{"change of kind", false, changeKind}, 18},
	{edit{"remove", false, remove}, 11},
	{edit{"duplicate", false, duplicate}, 6},
	{edit{"duplicate from the other module", false, share}, 7},
	{edit{"disagree with the other module", false, disagree}, 6},
	{edit{"rename with moved", true, renameMoved}, 3},
	{edit{"rename without moved", true, renameBare}, 5},
	{edit{"respell a host", true, respell}, 8},
	{edit{"switch between host, hosts and a group", true, switchForm}, 6},
	{edit{"change the hosts of a resource", false, regroup}, 9},
	{edit{"add a host to the module", false, addHost}, 4},
	{edit{"drop a host from the module", false, dropHost}, 3},
	{edit{"choose the hosts with when, or without", true, switchWhen}, 8},
	{edit{"defer to a rollout, or no longer", true, switchDeferred}, 10},
	{edit{"-replace", false, replace}, 5},
	{edit{"-replace with create_before_destroy", false, replaceCreatingFirst}, 4},
}

func add(d *drawer, s *step, _ resource) {
	k := drawWeighted(d, kinds)
	if k != watcher && k != service {
		d.declare(s, d.newResource(s, k, d.drawThing(k), d.drawPlacement()))
		return
	}
	name := pick(d, watchedNames)
	if len(s.after.named(name)) == 0 {
		d.declare(s, d.newResource(s, file, thing{name: name}, d.drawPlacement()))
	}
	watched := pick(d, s.after.named(name))
	r := d.newResource(s, k, thing{name: triggeredName(k, name)}, watched.placement)
	r.watches = watched.id
	d.declare(s, r)
}

func nextVersion(r *resource) { r.version++ }

func change(_ *drawer, s *step, target resource) {
	if target.kind != watcher && path.Base(target.name) != sharedFile {
		s.after = s.after.with(s.after.named(target.name), nextVersion)
	}
}

func changePath(d *drawer, s *step, target resource) {
	if target.name == target.path() && len(s.after.tiedTo(target)) == 1 {
		moved := d.newResource(s, target.kind, d.drawThing(target.kind), target.placement)
		s.after = s.after.with(module{target}, func(r *resource) { r.thing = moved.thing })
	}
}

func changeKind(d *drawer, s *step, target resource) {
	if !slices.Contains(directoryKinds, target.kind) {
		return
	}
	to := pick(d, directoryKinds)
	if target.kind == tree && to == directory {
		return // That only unsets source, and its files stay until the destroy.
	}
	s.after = s.after.with(module{target}, func(r *resource) {
		r.kind, r.deletesContents = to, r.deletesContents && to != archive
	})
}

func remove(_ *drawer, s *step, target resource) {
	s.after = s.after.where(func(r resource) bool { return r.id != target.id && r.watches != target.id })
}

func duplicate(d *drawer, s *step, target resource) {
	where := target.placement
	if target.watches == 0 && d.chance(50) {
		where = d.drawPlacement()
	}
	r := d.newResource(s, target.kind, target.thing, where)
	r.watches = target.watches
	d.declare(s, r)
}

func share(d *drawer, s *step, _ resource) {
	if untied := s.other.where(func(r resource) bool { return r.watches == 0 }); len(untied) > 0 {
		duplicate(d, s, pick(d, untied))
	}
}

// disagree changes a file that both modules want on one host, and then takes the change back.
func disagree(d *drawer, s *step, _ resource) {
	contested := s.after.ofKind(file).where(func(r resource) bool {
		return path.Base(r.name) != sharedFile && r.hosts&s.other.named(r.name).hosts() != 0
	})
	if len(contested) > 0 {
		tried := s.after.with(s.after.named(pick(d, contested).name), nextVersion)
		s.refusal = &refusal{module: tried, saying: "cannot agree"}
	}
}

func renameMoved(d *drawer, s *step, target resource) {
	renamed := target
	renamed.label = label(d.newID())
	s.after = s.after.with(module{target}, func(r *resource) { *r = renamed })
	s.moved.from, s.moved.to = target.address(), renamed.address()
}

// renameBare adds the moved block only after a try without it, and only where the provider may ask for one.
func renameBare(d *drawer, s *step, target resource) {
	renameMoved(d, s, target)
	if target.asksForMoved() {
		s.refusal = &refusal{module: s.after, saying: `\bmoved\b`, optional: true}
	} else {
		s.moved.from, s.moved.to = "", ""
	}
}

func respell(d *drawer, s *step, target resource) {
	host, to := pick(d, target.hosts.members()), spelling(d.IntN(int(spellingCount)))
	some := s.after.tiedTo(target)
	if d.chance(40) {
		some = s.after.on(host)
	}
	s.after = s.after.with(some, func(r *resource) { r.spellings[host] = to })
}

func switchForm(d *drawer, s *step, target resource) {
	to := form(d.IntN(int(formCount)))
	s.after = s.after.with(s.after.tiedTo(target), func(r *resource) { r.form = to })
}

func switchWhen(_ *drawer, s *step, target resource) {
	s.after = s.after.with(s.after.tiedTo(target), func(r *resource) { r.byWhen = !target.byWhen })
}

// switchDeferred is for the kinds that no other resource needs.
func switchDeferred(_ *drawer, s *step, target resource) {
	if slices.Contains([]kind{file, command, watcher, service, pkg, keys}, target.kind) {
		s.after = s.after.with(s.after.tiedTo(target), func(r *resource) { r.deferred = !target.deferred })
	}
}

func regroup(d *drawer, s *step, target resource) {
	to := d.drawHosts(target.form)
	s.after = s.after.with(s.after.tiedTo(target), func(r *resource) { r.hosts = to })
}

func addHost(d *drawer, s *step, _ resource) {
	host := only(d.IntN(hostCount))
	fleets := s.after.where(func(r resource) bool { return r.form != oneHost })
	s.after = s.after.with(fleets, func(r *resource) { r.hosts |= host })
}

// dropHost also removes the resources that were on that host alone.
func dropHost(d *drawer, s *step, target resource) {
	host := only(pick(d, target.hosts.members()))
	s.after = s.after.with(s.after, func(r *resource) { r.hosts &^= host })
	s.after = s.after.where(func(r resource) bool { return r.hosts != 0 })
}

func replace(_ *drawer, s *step, target resource) {
	s.replace = target.address()
	s.after = s.after.with(module{target}, func(r *resource) { r.generation, r.createFirst = r.generation+1, false })
}

func replaceCreatingFirst(d *drawer, s *step, target resource) {
	replace(d, s, target)
	s.after = s.after.with(module{target}, func(r *resource) { r.createFirst = true })
}

func label(id int) string { return fmt.Sprint("r", id) }
