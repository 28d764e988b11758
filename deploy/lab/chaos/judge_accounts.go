package main

import (
	"maps"
	"slices"
	"strings"
)

// accounts has the text of a host's account files.
type accounts struct{ passwd, shadow, group, gshadow string }

// The fields of their entries.
const idField, groupField, membersField = 2, 3, 3

func (h *host) accounts() accounts {
	return accounts{h.read("/etc/passwd"), h.read("/etc/shadow"), h.read("/etc/group"), h.read("/etc/gshadow")}
}

// column returns one field of each entry. An entry that is too short gives an empty one.
func column(file string, field int) (values []string) {
	for line := range strings.Lines(file) {
		values = append(values, fieldOf(line, field))
	}
	return values
}

func fieldOf(entry string, field int) string {
	if fields := strings.Split(strings.TrimSuffix(entry, "\n"), ":"); field < len(fields) {
		return fields[field]
	}
	return ""
}

func entryOf(file, name string) string {
	for line := range strings.Lines(file) {
		if fieldOf(line, 0) == name {
			return line
		}
	}
	return ""
}

func membersOf(file, group string) []string {
	return strings.FieldsFunc(fieldOf(entryOf(file, group), membersField), func(r rune) bool { return r == ',' })
}

// judgeAccount may be called while other accounts change.
func (v *verdict) judgeAccount(h *host, name string, now accounts) {
	user, group := entryOf(now.passwd, name), entryOf(now.group, name)
	whole := user != "" && entryOf(now.shadow, name) != "" && fieldOf(user, groupField) == fieldOf(group, idField)
	v.expect(soundAccounts, whole && slices.Contains(membersOf(now.group, crew), name),
		"%s: %s was acknowledged, but the host has the user %q, the group %q and %q", h, name, user, group, entryOf(now.group, crew))
}

// judgeAccounts expects the files to hold what they did at first, and the added accounts once each.
func (v *verdict) judgeAccounts(h *host, first, now accounts, added []string) {
	expectSame := func(what string, got, want []string) {
		got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
		v.expect(soundAccounts, slices.Equal(got, want), "%s: %s are %q, and should be %q", h, what, got, want)
	}
	for file, text := range map[string]struct{ first, now string }{
		"passwd": {first.passwd, now.passwd}, "shadow": {first.shadow, now.shadow},
		"group": {first.group, now.group}, "gshadow": {first.gshadow, now.gshadow},
	} {
		expectSame("the names in "+file, column(text.now, 0), append(column(text.first, 0), added...))
		for entry := range strings.Lines(text.first) {
			if name := fieldOf(entry, 0); name != crew && entryOf(text.now, name) != entry {
				v.expect(soundAccounts, false, "%s: the entry of %s in %s has changed", h, name, file)
			}
		}
	}
	expectSame("the members of "+crew, membersOf(now.group, crew), added)
	expectSame("the members of "+crew+" in gshadow", membersOf(now.gshadow, crew), added)
	for _, file := range []string{now.passwd, now.group} {
		ids := column(file, idField)
		expectSame("the ids", ids, slices.Collect(maps.Keys(tally(ids))))
	}
}
