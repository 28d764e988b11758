package kinds

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/acl"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// maxACLEntries is about what ext4 has room for.
const maxACLEntries = 500

// ACL is some entries of the access control list of a file or a directory.
type ACL struct {
	Path    field.Path           `json:"path" attr:"required,key"`
	Ensure  schemas.Ensure       `json:"ensure,omitempty" attr:"importable"`
	Entries field.List[ACLEntry] `json:"entries,omitempty" attr:"required"`
	Default bool                 `json:"default,omitempty" attr:"optional,replace,setting"`
	// AsFound accepts whatever the list holds and asks for all of it, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
	// Undo stands in the place of Entries. It is by their tags, as they were written.
	Undo map[string]acl.Original `json:"undo,omitempty"`
}

// ACLState is what a path holds of an ACL.
type ACLState struct {
	// Obstacle says why the list cannot be as it is wanted yet, and what a person can do about it.
	Obstacle *schemas.Failure `json:"obstacle,omitempty"`
	// Entries are those of the spec that the list has. One with the wanted rights is spelt as in the spec.
	Entries []string `json:"entries,omitempty"`
	// Differs is about them. Masked says that the mask takes from one of them.
	Differs bool `json:"differs,omitempty"`
	Masked  bool `json:"masked,omitempty"`
	// Originals has, for the worker alone, the entries that the spec would change or give effect.
	Originals map[acl.Tag]acl.Original `json:"-"`
	// Survey passes the details from a worker's look to its change.
	Survey any `json:"-"`
}

var _ = catalog.Register[ACL, ACLState](catalog.Resource{
	Doc: "Some entries of the POSIX access control list of one file or directory on Linux, which needs the package `acl`. " +
		"Other entries stay as they are, so several resources can share a path. A link is followed.\n\n" +
		"The mask is raised just so far that the entries take effect, and one that takes from them is drift. If that would give more to an entry " +
		"that is not named here, the apply fails, lists it, and changes nothing.\n\n" +
		"The mask is also the group's digit of the mode. So where another resource sets `mode` for the path, that digit must have every right of these " +
		"entries, such as `0660` for `user:ann:rw-`; otherwise the apply fails and says so. To give the owning group less than that, add an entry such as `group::r--`.\n\n" +
		"Destroy puts each entry back as it was found, and so does an update for one that leaves `entries`. The mask loses what only they have needed. " +
		"It does not bring back entries that `ensure = \"absent\"` removed. A change of `path` or `default` replaces the resource. " +
		"An import reads the entries of all named users and groups; for the default list, start its id with `default=true` and a space.",
	ImportKey: "PATH",
	Attributes: catalog.Docs{
		"path": "The absolute path of a file or a directory, which must exist. Nothing beneath it is changed.",
		"entries": "Up to 500 entries as `setfacl` takes them, such as `user:ann:rw-`, `g:33:rX` or `group::r--`. `X` is `x` for a directory, and for a file " +
			"that its owner may execute. A default list may also have `user::` and `other::`. With `ensure = \"absent\"` they need no rights.",
		"default": "Manage a directory's default list, which what is then created in it inherits. A new one gives the owner, the group and others " +
			"what the directory gives them.",
	},
})

var _ interface {
	catalog.Custom[ACLState]
	catalog.StateReader[ACLState]
	schemas.CrossChecker
	schemas.Merger
} = ACL{}

func (ACL) Kind() string { return "acl" }

func (a ACL) Key() string { return string(a.Path) }

func (a ACL) Locks() []string { return []string{a.Path.Clean()} }

// Parsed has the entries in their order. One that is not valid is the zero value.
func (a ACL) Parsed() []acl.Entry {
	entries := make([]acl.Entry, len(a.Entries))
	for n, text := range a.Entries {
		entries[n], _ = acl.ParseEntry(text)
	}
	return entries
}

func (a ACL) CrossCheck() error {
	if len(a.Entries) > maxACLEntries {
		return schemas.Invalidf("entries", "has %d, and the limit is %d; name a group in place of its members", len(a.Entries), maxACLEntries)
	}
	seen := map[acl.Tag]bool{}
	for _, entry := range a.Parsed() {
		switch tag := entry.Tag; {
		case tag == "":
		case seen[tag]:
			return schemas.Invalidf("entries", "has %s twice; keep one", tag)
		case a.Ensure == schemas.Absent && !tag.IsNamed():
			return schemas.Invalidf("entries", "has %s:, which every list must have; only named users and groups can be absent", tag)
		case a.Ensure != schemas.Absent && entry.Bare:
			return schemas.Invalidf("entries", "gives %s no rights; add them, as in %[1]s:r--, or %[1]s:--- to deny all", tag)
		case !a.Default && (tag == acl.Owner || tag == acl.Other):
			return schemas.Invalidf("entries", "has %s:, which is a digit of the mode; set mode on system_file or system_dir", tag)
		}
		seen[entry.Tag] = true
	}
	return nil
}

func (a ACL) Drift(found ACLState) []schemas.Drift {
	var drift drifts
	drift.note(found.Obstacle != nil || a.AsFound && found.Entries == nil, schemas.DriftMissing)
	drift.note(found.Differs, "entries")
	drift.note(found.Masked, "mask")
	return drift
}

func (a ACL) FromState(found ACLState) schemas.Spec {
	a.Ensure = cmp.Or(a.Ensure, schemas.Present)
	if a.Ensure != schemas.Absent && (found.Differs || a.Entries == nil) {
		a.Entries = append(field.List[ACLEntry]{}, found.Entries...) // Empty, not null.
	}
	return a
}

func (a ACL) thing(tag acl.Tag) string {
	if a.Default {
		return schemas.ThingIn(a.Path, "acl", "default:"+tag)
	}
	return schemas.ThingIn(a.Path, "acl", tag)
}

func (a ACL) undo(tag acl.Tag, original acl.Original) *schemas.UndoStep {
	return schemas.StepOf(ACL{Path: a.Path, Default: a.Default, Undo: map[string]acl.Original{string(tag): original}})
}

func (a ACL) Declare(change catalog.Change[ACLState]) (all []schemas.Declaration) {
	for _, entry := range a.Parsed() {
		decl := schemas.Declaration{Thing: a.thing(entry.Tag), Absent: a.Ensure == schemas.Absent, Listed: true}
		if !decl.Absent {
			decl.Wants, decl.Needs = map[string]string{"rights": entry.Rights.String()}, accountsOf(entry.Tag)
		}
		if !decl.Absent && entry.Tag.IsNamed() {
			decl.Removal = schemas.StepOf(ACL{Path: a.Path, Default: a.Default, Ensure: schemas.Absent, Entries: []string{string(entry.Tag)}})
		}
		if original, changes := change.Before.Originals[entry.Tag]; changes {
			decl.Undo = a.undo(entry.Tag, original)
		}
		all = append(all, decl)
	}
	return all
}

// accountsOf has the user or group that a tag names, which must outlast the entry: its id could go to somebody else.
func accountsOf(tag acl.Tag) []string {
	class, name := tag.Cut()
	switch account := field.AccountName(name); {
	case account.Check() != nil:
		return nil
	case class == "user":
		return []string{userThing(account)}
	default:
		return []string{groupThing(account)}
	}
}

func (a ACL) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(ACL)
	if !alike || a.Undo == nil || more.Undo == nil || more.Path != a.Path || more.Default != a.Default {
		return nil, false
	}
	a.Undo = maps.Clone(a.Undo)
	maps.Copy(a.Undo, more.Undo)
	return a, true
}

func (a ACL) Effects(ACLState, catalog.Digester) (effects []schemas.Effect) {
	for _, tag := range slices.Sorted(maps.Keys(a.Undo)) {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: a.thing(acl.Tag(tag))})
	}
	for n, entry := range a.Parsed() {
		own, _ := json.Marshal(a.Entries[n : n+1]) // Text always encodes.
		effects = append(effects, schemas.Effect{Verb: a.Ensure.Verb(), Thing: a.thing(entry.Tag), List: "entries", Own: schemas.Fields{"entries": own}})
	}
	return effects
}

// ACLEntry is the text of an acl.Entry.
type ACLEntry string

func (e ACLEntry) Check() error {
	entry, err := acl.ParseEntry(string(e))
	_, name := entry.Tag.Cut()
	switch id, notNumber := strconv.ParseInt(name, 10, 64); {
	case err != nil:
		return err
	case entry.Tag == acl.Mask:
		return errors.New("must not have the mask, which is raised as far as the entries need")
	case name == "":
		return nil
	case notNumber == nil:
		return field.ID(id).Check()
	}
	return field.AccountName(name).Check()
}
