package record

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// within reports whether a thing is another, or needs it by its name.
func within(thing, other string) bool {
	return other != "" && strings.HasPrefix(thing, other) && (len(thing) == len(other) || thing[len(other)] == '/')
}

// dispute fails if the change that a job is about to make is one that another resource would take back.
func (o Origin) dispute(d *draft, spec schemas.Spec, declarations []declaration) error {
	for _, decl := range declarations {
		if rival := decl.tree.Rival; rival != nil && !decl.Incidental {
			if content := decl.Wants[kinds.WantsContent]; decl.Absent || decl.Edits != "" || content != "" && content != decl.tree.Content {
				return jobs.Dispute(*rival, "the content of "+schemas.Whole(decl.Thing))
			}
		}
	}
	for thing, e := range d.entries() {
		for id, theirs := range e.Stakes {
			rival := d.resource(id)
			if !o.isRival(rival) {
				continue
			}
			for _, decl := range declarations {
				if theirs.Only.Has(decl.Thing) && !decl.Absent && !declares(d.entry(decl.Thing), id) {
					return jobs.Dispute(rival.ResourceName, "whether "+schemas.DescribeThing(decl.Thing)+" is to be there")
				}
				if about := disagreement(spec, decl, thing, e, theirs); about != "" {
					return jobs.Dispute(rival.ResourceName, about)
				}
			}
		}
	}
	return nil
}

// disagreement names what a declaration and another resource's stake cannot both have.
func disagreement(spec schemas.Spec, mine declaration, thing string, e *entry, theirs stake) string {
	if mine.Incidental {
		return ""
	}
	myReal, theirReal := cmp.Or(mine.real, mine.Thing), cmp.Or(e.Real, thing)
	same := mine.Thing == thing || myReal == theirReal
	switch {
	case !theirs.Absent && slices.Contains(mine.Displaces, thing),
		!theirs.Absent && mine.Absent && (within(thing, mine.Thing) || within(theirReal, myReal)):
		return "whether " + schemas.DescribeThing(thing) + " is to be there"
	case theirs.Absent && !mine.Absent && (within(mine.Thing, thing) || within(myReal, theirReal)):
		return "whether " + schemas.DescribeThing(mine.Thing) + " is to be there"
	case same:
		for _, attribute := range slices.Sorted(maps.Keys(mine.Wants)) {
			if !kinds.Agree(attribute, mine.Wants, theirs.Wants) {
				return "the " + attribute + " of " + schemas.DescribeThing(thing)
			}
		}
	case mine.Edits != "" && theirs.Wants[kinds.WantsContent] != "" && (mine.Edits == thing || schemas.Whole(myReal) == theirReal):
		return "the content of " + thing
	case e.Edits != "" && mine.Writes != "" && (e.Edits == mine.Thing || schemas.Whole(theirReal) == myReal):
		if file, isFile := spec.(kinds.File); isFile && !file.Admits(thing, theirs.Absent) {
			return "the content of " + mine.Thing
		}
	}
	return ""
}

// declares reports whether a resource has a stake in a thing, whose entry may be nil.
func declares(e *entry, id string) bool {
	if e == nil {
		return false
	}
	_, held := e.Stakes[id]
	return held
}
