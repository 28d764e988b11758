package schemas

import (
	"path"
	"strings"
)

// A thing is whatever a spec leaves on a host. It is named by its path, or as SORT:NAME.
// One that is a part of another follows that after two slashes, which no clean path has.

var (
	escapeSlashes   = strings.NewReplacer("%", "%25", "/", "%2F")
	unescapeSlashes = strings.NewReplacer("%25", "%", "%2F", "/")
)

// ThingIn names a part of a holder, or with no holder a part of the host.
func ThingIn[Holder, Name ~string](holder Holder, sort string, name Name) string {
	thing := sort + ":" + escapeSlashes.Replace(string(name))
	if holder == "" {
		return thing
	}
	return path.Clean(string(holder)) + "//" + thing
}

// CutThing is the inverse of ThingIn, for a thing that has a holder.
func CutThing(thing, sort string) (holder, name string, found bool) {
	holder, name, found = strings.Cut(thing, "//"+sort+":")
	return holder, unescapeSlashes.Replace(name), found
}

// Above lists the things that a thing's name says it needs, the nearest first.
func Above(thing string) (above []string) {
	for at := strings.LastIndexByte(thing, '/'); at > 0; at = strings.LastIndexByte(thing, '/') {
		thing = strings.TrimSuffix(thing[:at], "/")
		above = append(above, thing)
	}
	return above
}

// Whole is the file, account or service of which a thing is a part, or else the thing itself.
func Whole(thing string) string {
	whole, _, _ := strings.Cut(thing, "//")
	return whole
}

// KeyFilter chooses things by their key. An empty one chooses all. A path also chooses the named parts of its file, such as
// blocks and sections, whose keys are PATH:NAME.
type KeyFilter string

// Clean is the key that is chosen as a whole.
func (f KeyFilter) Clean() string {
	if path.IsAbs(string(f)) {
		return path.Clean(string(f))
	}
	return string(f)
}

// Has reports whether a key is chosen.
func (f KeyFilter) Has(key string) bool {
	if f == "" || key == string(f) {
		return true
	}
	rest, begins := strings.CutPrefix(key, f.Clean())
	return begins && (rest == "" || rest[0] == ':' && path.IsAbs(key))
}

// DescribeThing names a thing for people.
func DescribeThing(thing string) string {
	parts := strings.Split(thing, "//")
	for i, part := range parts {
		if sort, name, _ := strings.Cut(part, ":"); !path.IsAbs(part) {
			if sort == "line" || sort == "cmd" || sort == "keys" || sort == "key" {
				name = name[:min(len(name), 8)]
			}
			parts[i] = strings.TrimSpace(sort + " " + unescapeSlashes.Replace(name))
		}
	}
	return strings.Join(parts, ", ")
}
