package record

import (
	"cmp"
	"maps"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// release takes a resource's stake out of a thing, whose undo is then by's to run.
func release(d *draft, thing, id string, by schemas.ResourceName) {
	e := d.edit(thing)
	e.Last, e.Needs = by, e.Stakes[id].Needs
	delete(e.Stakes, id)
	if e.released() {
		e.Stakes = nil
	}
}

// withdraw releases those of the resource's things that leave, as the resource asks, and returns them.
func (o Origin) withdraw(d *draft, leaves func(thing string, s stake) bool) (things []string) {
	for thing, e := range d.entries() {
		if s, held := e.Stakes[o.id()]; held && leaves(thing, s) {
			release(d, thing, o.id(), o.Resource.ResourceName)
			things = append(things, thing)
			if o.Resource.Keep {
				d.edit(thing).Undo = nil
			}
		}
	}
	for _, asked := range o.Resource.Removals {
		thing := o.find(d, asked.Thing)
		if e := d.entry(thing); e != nil {
			// A command's undo cannot outlive its resource.
			if _, held := e.Stakes[o.id()]; held || asked.Removal.Spec == nil && !e.released() {
				continue
			}
		}
		e := d.edit(thing)
		e.Undo, e.Wrote, e.Last, e.Retry, e.Stuck = catalog.ForcedRemoval(e.Undo, asked.Removal), nil, o.Resource.ResourceName, false, false
		if e.released() && e.Needs == nil {
			e.Needs = asked.Needs
		}
		things = append(things, thing)
	}
	return things
}

// find returns the thing that a plan knows by a name.
func (o Origin) find(d *draft, name string) string {
	found := name
	for thing, e := range d.entries() {
		_, held := e.Stakes[o.id()]
		switch {
		case cmp.Or(e.Name, thing) != name:
		case held || e.Last.ID == o.id():
			return thing
		case d.entry(name) == nil && name[0] != '/':
			found = thing
		}
	}
	return found
}

// leave is the whole of a resource's withdrawal from the host.
func (o Origin) leave(d *draft, spec schemas.Record) {
	o.withdraw(d, func(string, stake) bool { return true })
	own := d.editResource(o.id())
	for thing, e := range d.entries() {
		if e.SparedIn != "" && e.SparedIn != o.Run && e.Last.Project == o.Resource.Project {
			d.edit(thing).SparedIn = "" // What an earlier plan wanted has come by now, so any project may undo the rest.
		}
		spared := e.Last.ID == o.id() && slices.Contains(spec.Spare, cmp.Or(e.Name, thing))
		if spared && spec.Renewed && !e.released() {
			own.KeptFor = o.Run
		}
		switch {
		case e.Last.ID != o.id():
		case spared && e.released():
			d.edit(thing).SparedIn = o.Run
		case o.Resource.Keep && !e.Incidental:
			d.edit(thing).Undo = nil // This also ends an undo that an earlier destroy could not finish.
		}
	}
	for _, asked := range spec.Purges {
		if thing := o.find(d, asked.Thing); d.entry(thing) != nil && d.entry(thing).Undo != nil {
			e := d.edit(thing)
			e.Purge, e.PurgeIn = catalog.ForcedRemoval(e.Undo, asked.Purge), o.Run
		}
	}
	own.Withdrawn, own.Drained = true, own.Drained && own.OustedBy == "" && (!o.Resource.Keep || len(spec.Spare) > 0)
}

// forget drops a resource and leaves its things as they are. It reports whether the record knew of it.
func forget(d *draft, id string) (known bool) {
	for thing, e := range d.entries() {
		_, held := e.Stakes[id]
		if held {
			release(d, thing, id, schemas.ResourceName{})
		}
		if mine := held || e.Last.ID == id; mine && d.entry(thing).released() {
			d.remove(thing)
			known = true
		}
	}
	known = known || d.resource(id) != nil
	d.removeResource(id)
	return known
}

// collect drops what no longer says anything.
func (o Origin) collect(d *draft) {
	inUse := false
	for _, r := range d.resources() {
		inUse = inUse || !r.Withdrawn
	}
	for _, e := range d.entries() {
		inUse = inUse || e.Retry && e.pending() && !e.Stuck
	}
	awaited := map[string]bool{}
	for thing, e := range d.entries() {
		switch {
		case !e.released():
		case e.Undo == nil && e.SparedIn != o.Run, e.Stuck && !inUse:
			d.remove(thing)
		case !e.Incidental && !e.Stuck:
			awaited[e.Last.ID] = true
		}
	}
	for id, r := range d.resources() {
		if r.Withdrawn && !r.Drained && !awaited[id] && (r.KeptFor != o.Run || r.Succeeded) {
			d.removeResource(id)
		}
	}
}

// demand has, for each thing that must stay for now, a resource that declares what needs it. The id is empty
// where only another undo has to go first.
type demand map[string]string

func (o Origin) demand(d *draft) demand {
	needed := demand{}
	for thing, e := range d.entries() {
		need := func(id string, things ...string) {
			for _, name := range things {
				// The same resource each time, so that the same thing gets the same message.
				needed[name] = max(needed[name], id)
			}
		}
		above := slices.Concat(schemas.Above(thing), schemas.Above(e.Real))
		if e.Edits != "" {
			above = slices.Concat(above, []string{e.Edits}, schemas.Above(e.Edits))
		}
		for id, s := range e.Stakes {
			if !s.Absent {
				need(id, slices.Concat(above, s.Needs, []string{thing, cmp.Or(e.Real, thing)})...)
			}
		}
		if e.pending() && !e.Stuck || e.released() && e.SparedIn == o.Run {
			need("", slices.Concat(above, e.Needs)...)
		}
	}
	return needed
}

func (needed demand) of(thing string, e *entry) (id string, is bool) {
	byName, named := needed[thing]
	byPlace, placed := needed[cmp.Or(e.Real, thing)]
	return cmp.Or(byName, byPlace), named || placed
}

// isDue reports whether a thing's undo may run now. Only its own project knows whether a thing that was spared is still wanted.
func (o Origin) isDue(needed demand, thing string, e *entry) bool {
	if e == nil || !e.pending() || e.Stuck || e.SparedIn == o.Run || e.SparedIn != "" && e.Last.Project != o.Resource.Project {
		return false
	}
	_, blocked := needed.of(thing, e)
	return !blocked
}

func (o Origin) undoOf(e *entry) schemas.UndoStep {
	if e.Purge != nil && e.PurgeIn == o.Run {
		return *e.Purge
	}
	return *e.Undo
}

// fillDue is the part of a Standing that says what is left to undo.
func (o Origin) fillDue(d *draft, s *schemas.Standing) {
	needed, entries := o.demand(d), maps.Collect(d.entries())
	newestFirst := slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		return cmp.Or(cmp.Compare(entries[b].Order, entries[a].Order), cmp.Compare(a, b))
	})
	for _, thing := range newestFirst {
		e := entries[thing]
		if o.isDue(needed, thing, e) {
			s.Due = append(s.Due, schemas.Undo{Thing: thing, Name: cmp.Or(e.Name, thing), Step: o.undoOf(e), Resource: e.Last})
		}
		_, held := e.Stakes[o.id()]
		undoes := e.Undo != nil || slices.ContainsFunc(o.Resource.Removals, func(asked schemas.Declaration) bool { return asked.Thing == thing })
		if id, _ := needed.of(thing, e); id != o.id() && d.resource(id) != nil && e.Last.ID == o.id() && undoes && !held && !e.Incidental {
			s.Blocked = append(s.Blocked, schemas.Blocked{Thing: thing, For: d.resource(id).ResourceName, Run: d.resource(id).Run})
		}
	}
	for _, other := range d.resources() {
		if o.isSameProject(other) && !other.Withdrawn {
			s.Others++
			if other.Selectors == o.Resource.Selectors {
				s.Siblings++
			}
		}
	}
}
