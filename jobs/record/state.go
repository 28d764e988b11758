// Package record keeps, on each host, one private record of what is managed there: what was found, what we wrote,
// which resources declare it, and what was begun. It decides what an undo may take back, and when.
//
// The record is a log that jobs append to without a lock or a program; see log.go. A job writes its entry
// before it changes the thing, with the thing's lock held.
package record

import (
	"cmp"
	"iter"
	"maps"
	"reflect"

	"terraform.local/tfsystem/schemas"
)

// entry is what the record knows of one thing.
type entry struct {
	// Name is as in schemas.Declaration. Real is the thing's name without links, where that differs.
	Name string `json:"name,omitempty"`
	Real string `json:"real,omitempty"`
	// Order is higher for things that came later.
	Order int `json:"order"`
	// Stakes has the resources that declare the thing, by id. Without any it is released.
	Stakes map[string]stake `json:"stakes,omitempty"`

	Undo *schemas.UndoStep `json:"undo,omitempty"`
	// Wrote has the fingerprints of what we may have left there. Without any, the undo does not ask.
	Wrote []string `json:"wrote,omitempty"`
	// These are as in schemas.Declaration.
	Edits      string `json:"edits,omitempty"`
	Incidental bool   `json:"incidental,omitempty"`
	Retry      bool   `json:"retry,omitempty"`

	// Last released the thing, and Needs were that resource's.
	Last  schemas.ResourceName `json:"last,omitzero"`
	Needs []string             `json:"needs,omitempty"`
	// Purge stands for Undo during the run PurgeIn.
	Purge   *schemas.UndoStep `json:"purge,omitempty"`
	PurgeIn string            `json:"purge_in,omitempty"`
	// SparedIn is the run whose plan declared the thing again.
	SparedIn string `json:"spared_in,omitempty"`
	// Stuck marks a Retry whose undo has left the thing.
	Stuck bool `json:"stuck,omitempty"`
}

// stake is what one resource declares of a thing.
type stake struct {
	Absent bool              `json:"absent,omitempty"`
	Listed bool              `json:"listed,omitempty"`
	Wants  map[string]string `json:"wants,omitempty"`
	Needs  []string          `json:"needs,omitempty"`
	Only   schemas.Range     `json:"only,omitzero"`
}

// clone is nil for nil.
func (e *entry) clone() *entry {
	if e == nil {
		return nil
	}
	copied := *e
	copied.Stakes = maps.Clone(e.Stakes)
	return &copied
}

func (e *entry) released() bool { return len(e.Stakes) == 0 }

// pending reports whether the thing only waits for its undo.
func (e *entry) pending() bool { return e.released() && e.Undo != nil }

// resource is what the record knows of one Terraform resource.
type resource struct {
	schemas.ResourceName
	// These are as in schemas.Resource.
	Signature string         `json:"signature,omitempty"`
	Selectors string         `json:"selectors,omitempty"`
	Lineage   string         `json:"lineage,omitempty"`
	Probe     *schemas.Probe `json:"probe,omitempty"`
	Seen      Place          `json:"seen"`
	// Came is the run that entered the resource, and Run the last in which it declared anything.
	Came string `json:"came,omitempty"`
	Run  string `json:"run,omitempty"`

	Stamp int `json:"stamp,omitempty"`
	// Occasion was last acted on, by the job ActedIn.
	Occasion string           `json:"occasion,omitempty"`
	ActedIn  string           `json:"acted_in,omitempty"`
	Drained  bool             `json:"drained,omitempty"`
	Receipt  *schemas.Receipt `json:"receipt,omitempty"`
	// Cause is that of the last job that succeeded.
	Cause *schemas.Cause `json:"cause,omitempty"`
	// Refused says that its stakes have what it wanted, which the host did not get.
	Refused bool `json:"refused,omitempty"`
	// OustedBy is the replacement that has begun while this one is still there.
	OustedBy string `json:"ousted_by,omitempty"`

	// Withdrawn marks one that has left, and whose undo or successor is still to come.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// KeptFor is the run that may bring a successor, for one whose things others still declare.
	KeptFor string `json:"kept_for,omitempty"`
	// Succeeded marks one that has handed on its Stamp and Occasion.
	Succeeded bool  `json:"succeeded,omitempty"`
	Doubt     doubt `json:"doubt,omitzero"`
}

// doubt marks a resource that seems to be in no state: Terraform was killed before it had stored the create.
// A plan can overlook a resource, so it is dropped only if the plan of a later run lacks it too.
type doubt struct {
	By  string `json:"by"`
	Run string `json:"run"`
	// Blind says that there was no plan to go by, so the resource need not hear of it.
	Blind bool `json:"blind,omitempty"`
}

// Place is how a job reached the host. It tells a clone's copy of the record from the original.
type Place struct {
	Host       string `json:"host"`
	HostKey    string `json:"host_key,omitempty"`
	InstanceID string `json:"instance_id,omitempty"`
}

func (p Place) sameMachine(other Place) bool {
	return p.HostKey == other.HostKey && (p.InstanceID == other.InstanceID || p.InstanceID == "" || other.InstanceID == "")
}

// contents is a whole record or, with nil for what goes, a change to one.
type contents struct {
	Entries   map[string]*entry    `json:"entries,omitempty"`
	Resources map[string]*resource `json:"resources,omitempty"`
}

func newContents() contents {
	return contents{Entries: map[string]*entry{}, Resources: map[string]*resource{}}
}

func (c contents) size() int { return len(c.Entries) + len(c.Resources) }

// draft is a change in the making. What it reads of its base must not be modified: edit gives a copy.
type draft struct {
	base, change contents
	// order is that of the things that this change enters.
	order int
}

func read[T any](base, change map[string]*T, key string) *T {
	if changed, is := change[key]; is {
		return changed
	}
	return base[key]
}

// all yields a snapshot, so the loop may edit.
func all[T any](base, change map[string]*T) iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		changed := maps.Clone(change)
		for key, value := range base {
			if _, is := changed[key]; !is && !yield(key, value) {
				return
			}
		}
		for key, value := range changed {
			if value != nil && !yield(key, value) {
				return
			}
		}
	}
}

func (d *draft) entry(thing string) *entry          { return read(d.base.Entries, d.change.Entries, thing) }
func (d *draft) resource(id string) *resource       { return read(d.base.Resources, d.change.Resources, id) }
func (d *draft) entries() iter.Seq2[string, *entry] { return all(d.base.Entries, d.change.Entries) }
func (d *draft) resources() iter.Seq2[string, *resource] {
	return all(d.base.Resources, d.change.Resources)
}

// edit enters the thing if need be.
func (d *draft) edit(thing string) *entry {
	if e := d.change.Entries[thing]; e != nil {
		return e
	}
	e := cmp.Or(d.entry(thing).clone(), &entry{Order: d.order})
	d.change.Entries[thing] = e
	return e
}

func (d *draft) editResource(id string) *resource {
	if r := d.change.Resources[id]; r != nil {
		return r
	}
	r := &resource{}
	if old := d.resource(id); old != nil {
		*r = *old
	}
	d.change.Resources[id] = r
	return r
}

func (d *draft) remove(thing string)      { d.change.Entries[thing] = nil }
func (d *draft) removeResource(id string) { d.change.Resources[id] = nil }

// trim leaves only what differs from the base.
func (d *draft) trim() {
	maps.DeleteFunc(d.change.Entries, func(thing string, e *entry) bool { return reflect.DeepEqual(e, d.base.Entries[thing]) })
	maps.DeleteFunc(d.change.Resources, func(id string, r *resource) bool { return reflect.DeepEqual(r, d.base.Resources[id]) })
}
