package record

import (
	"maps"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// declaration is a spec's, with what the host adds.
type declaration struct {
	schemas.Declaration
	// real is as in entry.
	real string
	// tree is how a tree uses the thing's file, if one does.
	tree jobs.PathUse
}

// declare gives the job's resource a stake in a thing.
func (o Origin) declare(d *draft, decl declaration) {
	old := d.entry(decl.Thing)
	if decl.Incidental && old != nil && (old.Undo != nil || !old.released()) {
		return
	}
	e := d.edit(decl.Thing)
	former, held := e.Stakes[o.id()]
	// A repair takes nothing new into our care. Nothing is known of a thing that was only wanted gone.
	first := old == nil || !e.released() && !wanted(e) || e.released() && e.Undo == nil
	switch {
	case decl.Absent:
		e.Undo, e.Wrote = nil, nil
	case first, decl.Amends, e.Undo == nil && (!held || !maps.Equal(former.Wants, decl.Wants)):
		e.Undo = decl.Undo
	case e.Undo != nil && e.Undo.Spec == nil:
		e.Undo = nil // A command's goes with its resource.
	}
	e.Wrote = o.wrote(e, decl)
	e.Name, e.Real, e.Edits, e.Retry, e.Incidental = "", decl.real, decl.Edits, decl.Retry, decl.Incidental
	if decl.Name != decl.Thing {
		e.Name = decl.Name
	}
	e.Last, e.Needs, e.Purge, e.PurgeIn, e.SparedIn, e.Stuck = schemas.ResourceName{}, nil, nil, "", "", false
	if decl.Incidental {
		e.Last = o.Resource.ResourceName
		return
	}
	o.addStake(d, decl.Declaration)
}

func (o Origin) addStake(d *draft, decl schemas.Declaration) {
	e := d.edit(decl.Thing)
	if e.Stakes == nil {
		e.Stakes = map[string]stake{}
	}
	mine := stake{Absent: decl.Absent, Listed: decl.Listed, Needs: decl.Needs, Only: decl.Only}
	if len(decl.Wants) > 0 {
		mine.Wants = decl.Wants
	}
	e.Stakes[o.id()] = mine
	for _, thing := range append([]string{decl.Thing}, decl.Displaces...) {
		if met := d.entry(thing); met != nil {
			for id := range met.Stakes {
				o.markIfLost(d, id)
			}
		}
	}
}

// wanted reports whether any resource wants the thing to be there.
func wanted(e *entry) bool {
	for _, s := range e.Stakes {
		if !s.Absent {
			return true
		}
	}
	return false
}

// isOurs reports whether we wrote what the job has found.
func (o Origin) isOurs(e *entry, decl declaration) bool {
	return o.Resource.WroteContent || e != nil && slices.Contains(e.Wrote, decl.Holds) || slices.Contains(decl.tree.Wrote, decl.Holds)
}

// wrote has what the thing may hold of ours from now on: the old until the change is made, and then the new.
func (o Origin) wrote(e *entry, decl declaration) (fingerprints []string) {
	ours := decl.Holds != "" && o.isOurs(e, decl)
	if decl.Absent || decl.Writes == "" && !ours {
		return e.Wrote
	}
	if ours && decl.Holds != decl.Writes {
		fingerprints = append(fingerprints, decl.Holds)
	}
	if decl.Writes != "" {
		fingerprints = append(fingerprints, decl.Writes)
	}
	return fingerprints
}

// inherit enters what the resource did before this record knew of it.
func (o Origin) inherit(d *draft) {
	for _, decl := range o.Resource.Inherits {
		if decl.Incidental && decl.Undo == nil {
			continue
		}
		isNew := d.entry(decl.Thing) == nil
		e := d.edit(decl.Thing)
		if e.Undo == nil && decl.Undo != nil {
			e.Undo, e.Wrote = decl.Undo, nil
			if decl.Writes != "" {
				e.Wrote = strings.Fields(decl.Writes)
			}
		}
		if isNew {
			e.Edits, e.Retry, e.Incidental = decl.Edits, decl.Retry, decl.Incidental
		}
		if isNew && decl.Name != decl.Thing {
			e.Name = decl.Name
		}
		if !decl.Incidental {
			e.Incidental, e.SparedIn = false, ""
			o.addStake(d, decl)
		} else if e.released() {
			e.Last = o.Resource.ResourceName
		}
	}
}

// export is the reverse of inherit.
func (o Origin) export(d *draft) (all []schemas.Declaration) {
	for thing, e := range d.entries() {
		if s, held := e.Stakes[o.id()]; held || e.pending() && e.Last.ID == o.id() {
			all = append(all, schemas.Declaration{
				Thing: thing, Name: e.Name, Needs: s.Needs, Absent: s.Absent, Wants: s.Wants, Only: s.Only, Edits: e.Edits,
				Undo: e.Undo, Writes: strings.Join(e.Wrote, " "), Incidental: !held, Listed: s.Listed, Retry: e.Retry,
			})
		}
	}
	slices.SortFunc(all, func(a, b schemas.Declaration) int { return strings.Compare(a.Thing, b.Thing) })
	return all
}

// pathOf is the path whose links decide a thing's real name, and the rest of that name.
func pathOf(thing string) (file, rest string) {
	if !path.IsAbs(thing) {
		return "", ""
	}
	if whole := schemas.Whole(thing); whole != thing {
		return whole, thing[len(whole):]
	}
	return path.Dir(thing), "/" + path.Base(thing)
}
