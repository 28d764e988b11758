package record

import (
	"cmp"
	"maps"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Origin is where a job comes from.
type Origin struct {
	Place
	Run, Job string
	// Resource is nil for a job that no resource stands behind, such as one of a replay.
	Resource *schemas.Resource
}

// id is empty for a job without a resource.
func (o Origin) id() string {
	if o.Resource == nil {
		return ""
	}
	return o.Resource.ID
}

// intentOf is what the job's plan does with another resource. It is empty if that is not in the state, or the plan is not known.
func (o Origin) intentOf(id string) schemas.Intent { return o.Resource.Peers[id] }

func (o Origin) knowsPlan() bool { return o.Resource.Peers != nil }

// isSameProject reports whether another resource is of the job's project, and was on this very machine.
func (o Origin) isSameProject(other *resource) bool {
	return other.ID != o.id() && other.Project == o.Resource.Project && other.Seen.sameMachine(o.Place)
}

// seemsLost reports whether nothing says that the job's state has another resource.
func (o Origin) seemsLost(other *resource) bool {
	return o.isSameProject(other) && !o.Resource.Replays && !other.Withdrawn && other.Came != o.Run && other.Run != o.Run && o.intentOf(other.ID) == ""
}

// isRival reports whether another resource goes on wanting what the record says.
func (o Origin) isRival(other *resource) bool {
	switch {
	case o.Resource == nil || other == nil || other.ID == o.id() || other.Withdrawn || !other.Seen.sameMachine(o.Place):
		return false
	case other.Project != o.Resource.Project || other.Run == o.Run:
		return true
	case o.knowsPlan():
		return o.intentOf(other.ID) == schemas.Stays
	}
	return !o.Resource.Arriving && other.Doubt == doubt{} // It may be the one that this resource replaces.
}

// predecessor is the resource whose work the job's continues: under another name, or after a create that did not finish.
func (o Origin) predecessor(d *draft) (found *resource) {
	for _, other := range d.resources() {
		gone := other.Withdrawn && cmp.Or(other.KeptFor, o.Run) == o.Run || o.seemsLost(other) || o.intentOf(other.ID) == schemas.Leaves
		if !gone || !o.isSameProject(other) || other.Succeeded || other.Signature != o.Resource.Signature || other.Seen.Host != o.Host {
			continue
		}
		// A replacement that failed has taken over from the resource that it ousted, so its work is the one to continue.
		if found == nil || cmp.Or(cmp.Compare(other.OustedBy, found.OustedBy), cmp.Compare(other.ID, found.ID)) < 0 {
			found = other
		}
	}
	return found
}

// own is the job's resource as the record has it, or as it would be entered.
func (o Origin) own(d *draft) (r resource, known bool) {
	if recorded := d.resource(o.id()); recorded != nil {
		// The record of a clone speaks of the original. So does that of a machine which was reached by another name.
		r = *recorded
		if o.Resource.Arriving && (r.Seen.Host != o.Host || !r.Seen.sameMachine(o.Place)) {
			r.Occasion, r.Drained = "", false
		}
		if r.Seen.Host != o.Host {
			r.Occasion = "" // A resource may have several names of one machine, and acts for each.
		}
		return r, true
	}
	r = resource{Came: o.Run, Lineage: o.Resource.Lineage}
	former := o.predecessor(d)
	if former == nil || !o.Resource.Arriving {
		return r, false
	}
	// Without the plan it may be a twin that is still there, and then this resource has its own work to do.
	r.Drained = former.Drained
	if former.Withdrawn || o.knowsPlan() {
		r.Lineage, r.Stamp, r.Occasion = former.Lineage, former.Stamp, former.Occasion
	}
	return r, true
}

// enter puts the job's resource in the record, and reports whether that knew of it.
func (o Origin) enter(d *draft) (_ *resource, known bool) {
	own, known := o.own(d)
	if former := o.predecessor(d); former != nil && d.resource(o.id()) == nil {
		edited := d.editResource(former.ID)
		edited.Succeeded, edited.Drained = true, edited.Drained && !o.Resource.Arriving
		o.markIfLost(d, former.ID)
	}
	own.ResourceName, own.Signature, own.Selectors = o.Resource.ResourceName, o.Resource.Signature, o.Resource.Selectors
	own.Probe = o.Resource.Probe
	if ouster := d.resource(own.OustedBy); ouster != nil && o.seemsLost(ouster) {
		d.editResource(ouster.ID).Succeeded = true // This one goes on in its place.
		o.markIfLost(d, ouster.ID)
	}
	own.Refused, own.OustedBy = false, ""
	own.Seen, own.Withdrawn, own.KeptFor, own.Succeeded, own.Doubt = o.Place, false, "", false, doubt{}
	if !o.Resource.Arriving {
		own.Lineage = cmp.Or(o.Resource.Lineage, own.Lineage)
	}
	if o.Resource.Occasion == "" { // Otherwise it holds only once the job has acted.
		own.Cause = o.Resource.Cause
	}
	r := d.editResource(o.id())
	*r = own
	o.dropLost(d)
	return r, known
}

// tellReplaced tells the resources that the job's is to replace what it has begun. If Terraform is killed, the state has only those.
func (o Origin) tellReplaced(d *draft, tell func(*resource)) {
	for id, other := range d.resources() {
		replaced := o.Resource.Arriving && o.intentOf(id) == schemas.Replaced && o.isSameProject(other) && other.Signature == o.Resource.Signature
		if !other.Withdrawn && (replaced || other.OustedBy == o.id()) {
			d.editResource(id).OustedBy = o.id()
			tell(d.editResource(id))
		}
	}
}

// countForPeers counts a change for the resources that the same apply has yet to send to make it. What they trigger is then due too.
func (o Origin) countForPeers(d *draft, declarations []declaration) {
	for id, other := range d.resources() {
		differs := func(decl declaration) bool { return !decl.Incidental && !wantsAlike(d.entry(decl.Thing), id, decl) }
		if o.intentOf(id) == schemas.Changes && o.isSameProject(other) && other.Run != o.Run && other.Signature == o.Resource.Signature &&
			!slices.ContainsFunc(declarations, differs) {
			d.editResource(id).Stamp++
		}
	}
}

// wantsAlike overlooks other content where the change writes that, since the other resource is then changing too.
func wantsAlike(e *entry, id string, decl declaration) bool {
	if !declares(e, id) {
		return false
	}
	theirs := e.Stakes[id].Wants
	if decl.Writes != "" && theirs[kinds.WantsContent] != "" {
		return true
	}
	return maps.Equal(theirs, decl.Wants)
}

// markIfLost doubts a resource that the job meets at one of its things, if it seems lost.
func (o Origin) markIfLost(d *draft, id string) {
	other := d.resource(id)
	if other == nil || !o.seemsLost(other) || other.Doubt.By == o.id() || !o.knowsPlan() && other.Signature != o.Resource.Signature {
		return
	}
	d.editResource(id).Doubt = doubt{By: o.id(), Run: o.Run, Blind: !o.knowsPlan()}
	for _, earlier := range d.resources() {
		if earlier.Doubt.By == id && earlier.ID != o.id() {
			d.editResource(earlier.ID).Doubt.By = o.id()
		}
	}
}

// dropLost withdraws the resources that the job's has doubted before, and that this plan lacks again.
func (o Origin) dropLost(d *draft) {
	for id, other := range d.resources() {
		if other.Doubt.By != o.id() || other.Doubt.Run == o.Run || !o.knowsPlan() || !o.seemsLost(other) {
			continue
		}
		for thing, e := range d.entries() {
			if _, held := e.Stakes[id]; held {
				release(d, thing, id, o.Resource.ResourceName)
			}
		}
		d.removeResource(id)
	}
}

// acted reports whether an earlier job has acted on this one's occasion.
func (o Origin) acted(r resource) bool {
	return o.Resource.Occasion != "" && r.Occasion == o.Resource.Occasion && r.ActedIn != o.Job
}

// causes are those of the resources of the job's kind and project that came to this host in earlier runs.
func (o Origin) causes(d *draft) (causes []schemas.Cause) {
	for _, other := range d.resources() {
		earlier := o.isSameProject(other) && other.Came != o.Run && other.Seen.Host == o.Host && !other.Withdrawn
		if earlier && other.Kind == o.Resource.Kind && other.Cause != nil {
			causes = append(causes, *other.Cause)
		}
	}
	return causes
}

// standing is the part of a Standing that says how the resource is recorded.
func (o Origin) standing(d *draft, s *schemas.Standing) {
	own, known := o.own(d)
	s.Known, s.Lineage, s.Stamp, s.Drained = known && !own.Withdrawn, own.Lineage, own.Stamp, own.Drained
	s.Doubted = own.Doubt != doubt{} && !own.Doubt.Blind
	s.Replacing, s.Receipt = own.OustedBy != "", own.Receipt
	s.Unsettled = own.Refused || s.Replacing
}

// undoable reports whether the resource has anything to take back.
func (o Origin) undoable(d *draft) bool {
	for _, e := range d.entries() {
		if _, held := e.Stakes[o.id()]; e.Undo != nil && (held || e.released() && e.Last.ID == o.id()) {
			return true
		}
	}
	return false
}
