package ini

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/lists"
)

// HasSection is always true of the nameless one, which is what comes before any header.
func (f *File) HasSection(section string) bool {
	return section == "" || slices.ContainsFunc(f.items, func(it item) bool { return it.section == section })
}

// IsUnterminated reports whether the last line has no ending.
func (f *File) IsUnterminated() bool {
	return len(f.items) > 0 && !strings.HasSuffix(f.items[len(f.items)-1].text, "\n")
}

// Keys lists those of a section that have a value, once each.
func (f *File) Keys(section string) (keys []string) {
	for _, it := range f.items {
		if it.kind == setting && it.section == section && it.separator != "" {
			keys = append(keys, it.key)
		}
	}
	return lists.Unique(keys)
}

// Values lists the different values of a key, in all sections of that name.
func (f *File) Values(section, key string) []string {
	return lists.Unique(lists.Map(f.settings(section, key), func(at int) string { return f.items[at].value }))
}

// copies has the index of each line of a key.
func (f *File) copies(section, key string) (indexes []int) {
	for at, it := range f.items {
		if it.kind == setting && it.section == section && it.key == key {
			indexes = append(indexes, at)
		}
	}
	return indexes
}

// settings is copies without one that resets.
func (f *File) settings(section, key string) []int {
	indexes := f.copies(section, key)
	if f.Resets && len(indexes) > 1 && f.items[indexes[0]].value == "" {
		return indexes[1:]
	}
	return indexes
}

// Holds reports whether a key has a value wherever it stands. For nil it must stand nowhere.
func (f *File) Holds(section, key string, value *string) bool {
	indexes := f.settings(section, key)
	if value == nil {
		return indexes == nil
	}
	return indexes != nil && !slices.ContainsFunc(indexes, func(at int) bool {
		it := f.items[at]
		if f.Separator == "" || f.isSpaced() {
			return it.value != *value || it.separator == "" && !f.isSpaced()
		}
		return it.separator+it.value != strings.TrimRight(f.Separator+*value, spaces)
	})
}

var spellings = strings.NewReplacer("_", "-", " ", "", "\t", "")

// fold is the same for the names that some programs take for one: most ignore case, MySQL takes _ for -, and Samba ignores spaces.
func fold(name string) string { return spellings.Replace(strings.ToLower(name)) }

// Doubt says why programs would differ on whether a section has these values once they are set, and names the way out.
// It is empty if they would not, and quotes nothing.
func (f *File) Doubt(section string, values map[string]*string) string {
	folded := map[string][]string{}
	for _, key := range lists.Keys(values) {
		folded[fold(key)] = append(folded[fold(key)], key)
	}
	exists, foldedSection := f.HasSection(section), fold(section)
	for _, it := range f.items {
		if it.kind == blank || it.kind == comment || fold(it.section) != foldedSection {
			continue
		}
		_, named := values[it.key]
		isRival := func(key string) bool { return values[key] != nil && *values[key] != it.value }
		isLookalike := func(key string) bool { return values[key] == nil || isRival(key) || f.copies(section, key) == nil }
		switch alike := folded[fold(it.key)]; {
		case it.section != section && !exists:
			return fmt.Sprintf("line %d spells the section otherwise, and only some programs take both for one; spell it as the file does", it.line)
		case it.kind == header:
		case it.section != section && slices.ContainsFunc(alike, isRival):
			return fmt.Sprintf("line %d sets one of the keys in a section that is spelt otherwise, and only some programs take both for one; remove it there", it.line)
		case it.section != section:
		case named && it.joinedAt > 0:
			return fmt.Sprintf("only some programs take line %d for a part of the value before it; "+
				"indent both alike, and after a value that ends in a backslash leave a blank line", it.joinedAt)
		case !named && slices.ContainsFunc(alike, isLookalike):
			return fmt.Sprintf("line %d spells one of the keys otherwise, and only some programs take both for one; "+
				"spell it as the file does, or put that spelling in values too, with null to remove it", it.line)
		}
	}
	return ""
}

// ReadsAs reports whether both have the same sections, keys and values.
func (f *File) ReadsAs(other *File) bool {
	return slices.EqualFunc(f.items, other.items, func(a, b item) bool { return a.section == b.section && a.key == b.key && a.value == b.value })
}

// IsKey reports whether a line that sets a key is read as one that does.
func (s Syntax) IsKey(key string) bool {
	read := s.read(key + cmp.Or(s.Separator, defaultSeparator) + "value")
	return key != "" && key[0] != '[' && read.kind == setting && read.key == key
}
