package ini

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

const defaultSeparator = " = "

// Set gives a key a value in its first place, and drops its other copies. For nil it drops all.
func (f *File) Set(section, key string, value *string) {
	indexes := f.settings(section, key)
	switch {
	case f.Holds(section, key, value):
	case value == nil:
		f.remove(f.copies(section, key))
	case indexes == nil:
		f.insert(section, key, *value)
	default:
		old := f.items[indexes[0]]
		f.items[indexes[0]] = f.newSetting(old, key, *value, old.text[len(strings.TrimRight(old.text, "\r\n")):])
		f.remove(indexes[1:])
	}
}

func (f *File) remove(indexes []int) {
	for _, at := range slices.Backward(indexes) {
		f.items = slices.Delete(f.items, at, at+1)
	}
}

// newSetting has the section, the indentation and if need be the separator of a model.
func (f *File) newSetting(model item, key, value, ending string) item {
	separator := cmp.Or(f.Separator, model.separator, f.usualSeparator())
	endedItsLine := model.separator != "" && (model.value == "" || model.value[0] == '\n')
	if f.Separator == "" && endedItsLine && separator != "=" {
		separator += " "
	}
	if f.read(key+separator+value).key != key {
		separator = defaultSeparator // The model's was a colon, which the key or the value has too.
	}
	made := f.read(model.indent + strings.TrimRight(key+separator+value, spaces) + ending)
	made.section = model.section
	return made
}

// usualSeparator is that of the first setting, without any padding that lines up its value.
func (f *File) usualSeparator() string {
	at := slices.IndexFunc(f.items, func(it item) bool { return it.separator != "" && it.value != "" })
	switch {
	case at < 0:
		return defaultSeparator
	case strings.Contains(f.items[at].separator, ":"):
		return ": "
	case f.items[at].separator == "=":
		return "="
	}
	return defaultSeparator
}

// insert adds a key after its default, if a comment shows that, and otherwise after the section's last.
func (f *File) insert(section, key, value string) {
	if !f.HasSection(section) {
		if len(f.items) > 0 {
			f.items = append(f.items, item{kind: blank, text: f.ending, section: f.items[len(f.items)-1].section})
		}
		f.items = append(f.items, item{kind: header, text: "[" + section + "]" + f.ending, section: section})
	}
	at := f.place(section, key)
	// With less indentation than the next key, it would take that for more of its value.
	model := item{section: section}
	isNeighbour := func(it item) bool { return it.kind == setting && it.section == section }
	if next := slices.IndexFunc(f.items[at:], isNeighbour); next >= 0 {
		model.indent = f.items[at+next].indent
	} else if last := f.lastIndex(isNeighbour); last >= 0 {
		model.indent = f.items[last].indent
	}
	f.items = slices.Insert(f.items, at, f.newSetting(model, key, value, f.ending))
}

func (f *File) place(section, key string) int {
	isDefault := func(it item) bool {
		if it.kind != comment || it.section != section {
			return false
		}
		shown := f.read(strings.TrimLeft(it.text, "#; \t"))
		return shown.key == key && shown.separator != ""
	}
	at := f.lastIndex(isDefault)
	if at < 0 {
		at = f.lastIndex(func(it item) bool { return (it.kind == setting || it.kind == header) && it.section == section })
	}
	if at >= 0 {
		return f.pastBackslash(at)
	}
	first := slices.IndexFunc(f.items, func(it item) bool { return it.kind == header })
	if first < 0 {
		return len(f.items)
	}
	// The comments just above the first header are its own, unless they open the file.
	for at = first; at > 0; at-- {
		if f.items[at-1].kind == blank {
			return at - 1
		}
	}
	return first
}

// pastBackslash is the index after an item, unless a line there would continue a value. It is then that of the value's own line.
func (f *File) pastBackslash(at int) int {
	place := at + 1
	for ; at >= 0 && f.items[at].kind != blank && f.items[at].kind != header; at-- {
		if f.items[at].kind == comment {
			continue
		}
		if !strings.HasSuffix(f.items[at].value, `\`) {
			break
		}
		place = at
	}
	return place
}

func (f *File) lastIndex(is func(item) bool) int {
	for at, it := range slices.Backward(f.items) {
		if is(it) {
			return at
		}
	}
	return -1
}

// Original is a copy of a key as it was found.
type Original struct {
	Text []byte `json:"text"`
	// Offset counts the items before it in its section, and After is the fingerprint of the last of them.
	Offset int    `json:"offset"`
	After  string `json:"after,omitempty"`
}

// identity does not change with a setting's value.
func (it item) identity() string {
	return schemas.FingerprintOf(cmp.Or(it.key, strings.Trim(it.text, spaces)))[:16]
}

// within has the index of each item of a section.
func (f *File) within(section string) (indexes []int) {
	for at, it := range f.items {
		if it.section == section {
			indexes = append(indexes, at)
		}
	}
	return indexes
}

// Originals are the copies that Set would change for a value.
func (f *File) Originals(section, key string, value *string) (originals []Original) {
	indexes, within := f.settings(section, key), f.within(section)
	if value == nil {
		indexes = f.copies(section, key)
	}
	for _, at := range indexes {
		original := Original{Text: []byte(f.items[at].text)}
		if original.Offset, _ = slices.BinarySearch(within, at); original.Offset > 0 {
			original.After = f.items[within[original.Offset-1]].identity()
		}
		originals = append(originals, original)
	}
	return originals
}

// Restore puts originals in the place of keys. The text is then to be parsed anew.
func (f *File) Restore(section string, byKey map[string][]Original) {
	type homeless struct {
		Original
		item item
	}
	var pending []homeless
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		indexes := f.settings(section, key)
		for n, original := range byKey[key] {
			restored := item{kind: setting, text: string(original.Text), section: section, key: key}
			if n == 0 && indexes != nil {
				f.items[indexes[0]], indexes = restored, indexes[1:]
			} else {
				pending = append(pending, homeless{original, restored})
			}
		}
		f.remove(indexes)
	}
	if !f.HasSection(section) {
		return
	}
	slices.SortStableFunc(pending, func(a, b homeless) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, h := range pending {
		f.items = slices.Insert(f.items, f.formerPlace(section, h.Original), h.item)
	}
}

// formerPlace is after the nearest item like the one that an original followed, or else at its offset.
func (f *File) formerPlace(section string, original Original) int {
	within := f.within(section)
	if len(within) == 0 || section == "" && original.Offset <= 0 {
		return 0
	}
	expected := min(max(original.Offset, 1), len(within)) - 1
	for distance := range within {
		for _, n := range []int{expected - distance, expected + distance} {
			if n >= 0 && n < len(within) && f.items[within[n]].identity() == original.After {
				return within[n] + 1
			}
		}
	}
	return within[expected] + 1
}

// RemoveIfEmpty takes out a section that has only its header and blank lines, with the blank line that Set puts before one.
func (f *File) RemoveIfEmpty(section string) {
	lines := slices.DeleteFunc(f.within(section), func(at int) bool { return f.items[at].kind == blank })
	if len(lines) != 1 || f.items[lines[0]].kind != header {
		return
	}
	if at := lines[0]; at > 0 && f.items[at-1].kind == blank {
		lines = []int{at - 1, at}
	}
	f.remove(lines)
}
