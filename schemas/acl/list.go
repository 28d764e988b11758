package acl

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// List has ids in its tags.
type List map[Tag]Rights

// Lists are those of one path. Default is empty if it has none.
type Lists struct{ Access, Default List }

// Parse reads what getfacl -nE prints of one path.
func Parse(printed string) (Lists, error) {
	lists := Lists{List{}, List{}}
	for line := range strings.Lines(printed) {
		line, isDefault := strings.CutPrefix(strings.TrimSpace(line), "default:")
		if line == "" || line[0] == '#' {
			continue
		}
		entry, err := ParseEntry(line)
		if err != nil {
			return lists, fmt.Errorf("%q is no entry", line)
		}
		lists.Of(isDefault)[entry.Tag] = entry.Rights
	}
	if _, has := lists.Access[Owner]; !has {
		return lists, fmt.Errorf("it has no entry %s", Owner)
	}
	return lists, nil
}

// Of returns one of the two.
func (l Lists) Of(isDefault bool) List {
	if isDefault {
		return l.Default
	}
	return l.Access
}

// Start is what an edit of a list starts from. A new default list gives the owner, the group and others what the directory gives them.
func (l Lists) Start(isDefault bool) List {
	if isDefault && len(l.Default) == 0 {
		return l.Access.base()
	}
	return l.Of(isDefault)
}

func (l List) base() List {
	return List{Owner: l[Owner], OwningGroup: l[OwningGroup] & l.GroupBits(), Other: l[Other]}
}

// Tags are sorted.
func (l List) Tags() []Tag { return slices.Sorted(maps.Keys(l)) }

// Has reports whether there is an entry.
func (l List) Has(tag Tag) bool {
	_, has := l[tag]
	return has
}

func (l List) hasNamed() bool { return slices.ContainsFunc(l.Tags(), Tag.IsNamed) }

// GroupBits are the middle digit of the mode: the mask, if there is one.
func (l List) GroupBits() Rights {
	if l.Has(Mask) {
		return l[Mask]
	}
	return l[OwningGroup]
}

// With returns the list with these entries, and with the least mask that has the old one and gives them effect.
// Widened has the other entries that would gain by it, with the rights that they have now.
func (l List) With(wanted List) (changed List, widened []Entry) {
	changed = maps.Clone(l)
	maps.Copy(changed, wanted)
	if !changed.Has(Mask) && !changed.hasNamed() {
		return changed, nil
	}
	old := l.GroupBits()
	mask := old
	for tag, rights := range wanted {
		if tag.IsMasked() {
			mask |= rights
		}
	}
	if mask == 0 && wanted.hasNamed() {
		mask = changed[Other] // Linux passes over a list whose mask is empty, so those whom it denies would count among the others.
	}
	changed[Mask] = mask
	for _, tag := range l.Tags() {
		if tag.IsMasked() && !wanted.Has(tag) && l[tag]&mask != l[tag]&old {
			widened = append(widened, Entry{Tag: tag, Rights: l[tag] & old})
		}
	}
	return changed, widened
}

// Original is an entry as it was found, with what its undo must know of the list.
type Original struct {
	Tag Tag `json:"tag"`
	// Rights is nil if there was none.
	Rights    *Rights `json:"rights,omitempty"`
	GroupBits Rights  `json:"group_bits"`
	// KeepMask and KeepList say that these were there though no named entry needed them.
	KeepMask bool `json:"keep_mask,omitempty"`
	KeepList bool `json:"keep_list,omitempty"`
}

// Original notes an entry before it is changed.
func (l Lists) Original(isDefault bool, tag Tag) Original {
	list := l.Start(isDefault)
	original := Original{Tag: tag, GroupBits: list.GroupBits()}
	if !list.hasNamed() {
		original.KeepMask, original.KeepList = list.Has(Mask), len(l.Of(isDefault)) > 0
	}
	if list.Has(tag) {
		original.Rights = new(list[tag])
	}
	return original
}

// Restored returns a list with entries as they were found. Its mask loses what only they have needed, and never gains.
func (l Lists) Restored(isDefault bool, originals []Original) List {
	list := maps.Clone(l.Of(isDefault))
	found, needed := Read|Write|Execute, maps.Clone(list)
	keepMask, keepList := false, !isDefault
	for _, original := range originals {
		found &= original.GroupBits
		keepMask, keepList = keepMask || original.KeepMask, keepList || original.KeepList
		delete(needed, original.Tag)
	}
	mask := found
	for tag, rights := range needed {
		if tag.IsMasked() {
			mask |= rights
		}
	}
	if mask &= list.GroupBits(); mask == 0 && needed.hasNamed() {
		mask = list.GroupBits() & list[Other] // As in With.
	}
	for _, original := range originals {
		switch {
		case original.Rights == nil:
			delete(list, original.Tag)
		case list.Has(Mask) && list.Has(original.Tag) && original.Tag.IsMasked():
			list[original.Tag] = *original.Rights &^ (mask &^ original.GroupBits) // What the mask had withheld stays withheld.
		case list.Has(original.Tag):
			list[original.Tag] = *original.Rights
		}
	}
	if list.Has(Mask) {
		list[Mask] = mask
	}
	if list.hasNamed() || keepMask || len(list) == 0 {
		return list
	}
	if list = list.base(); !keepList && maps.Equal(list, l.Access.base()) {
		return List{}
	}
	return list
}
