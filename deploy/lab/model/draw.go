package main

import (
	"fmt"
	"path"
	"slices"
)

func (d *drawer) newID() int {
	d.lastID++
	return d.lastID
}

func (d *drawer) drawThing(k kind) thing {
	t := thing{version: d.IntN(3)}
	switch k {
	case file:
		t.name = pick(d, fileNames)
		if path.Base(t.name) != sharedFile && d.chance(8) {
			t.owner = pick(d, userNames)
		}
	case line:
		t.name = pick(d, lineNames)
	case directory, tree, archive:
		t.name = pick(d, dirNames)
	case user:
		t.name = pick(d, userNames)
	case keys:
		t.owner = pick(d, append([]string{stockUser}, userNames...))
		t.name = fmt.Sprintf("%s-keys%d", t.owner, d.IntN(2))
	case pkg:
		t.name = fmt.Sprint("packages", d.IntN(2))
	case command:
		t.name = pick(d, commandNames)
	}
	return t
}

func (d *drawer) drawHosts(f form) hostSet {
	if f == oneHost {
		return only(d.IntN(hostCount))
	}
	return 1 + hostSet(d.IntN(int(allHosts)))
}

func (d *drawer) drawPlacement() placement {
	f := form(d.IntN(int(formCount)))
	return placement{form: f, hosts: d.drawHosts(f)}
}

// newResource wants what others of the name want already, if there are any.
func (d *drawer) newResource(s *step, k kind, t thing, where placement) resource {
	if others := s.declared().named(t.name); len(others) > 0 {
		t = others[0].thing
	}
	r := resource{id: d.newID(), kind: k, thing: t, placement: where, createFirst: d.chance(10), rollout: d.chance(20)}
	r.label = label(r.id)
	r.parents = k == file && (d.chance(50) || !slices.Contains(dirNames, path.Dir(r.name)))
	r.deletesContents = (k == directory || k == tree || k == user) && d.chance(50)
	return r
}

// declare adds r to the module, after whatever it needs that no module has on its hosts.
func (d *drawer) declare(s *step, r resource) {
	for _, name := range r.needs() {
		if r.hosts&^s.declared().named(name).hosts() == 0 {
			continue
		}
		k := pick(d, directoryKinds)
		if name == r.owner {
			k = user
		}
		d.declare(s, d.newResource(s, k, thing{name: name}, r.placement))
	}
	s.after = append(slices.Clone(s.after), r)
}
