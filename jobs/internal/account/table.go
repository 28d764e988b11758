package account

import (
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/lists"
)

// table is an account file, split into lines and fields. What is not edited keeps every byte.
type table [][]string

// The fields that are edited, counted from the name.
const (
	passwordField = 1
	idField       = 2 // passwd and group
	changedField  = 2 // shadow
	gidField      = 3 // passwd
	membersField  = 3 // group and gshadow
	minDaysField  = 3 // shadow
	maxDaysField  = 4 // shadow
	expiresField  = 7 // shadow
)

func parseTable(content string) (t table) {
	for line := range strings.Lines(content) {
		t = append(t, strings.Split(strings.TrimSuffix(line, "\n"), ":"))
	}
	return t
}

func (t table) String() string {
	return strings.Join(lists.Map(t, func(fields []string) string { return strings.Join(fields, ":") + "\n" }), "")
}

func (t table) index(name string) int {
	return slices.IndexFunc(t, func(fields []string) bool { return fields[0] == name })
}

// put replaces what an interrupted attempt left of an entry. A new one goes before the lines that bring in NIS.
func (t table) put(fields ...string) table {
	t = t.remove(fields[0])
	if nis := slices.IndexFunc(t, func(line []string) bool { return strings.HasPrefix(line[0], "+") }); nis >= 0 {
		return slices.Insert(t, nis, fields)
	}
	return append(t, fields)
}

func (t table) remove(name string) table {
	return slices.DeleteFunc(t, func(fields []string) bool { return fields[0] == name })
}

// set overwrites the fields of an entry from one on, if there is such an entry.
func (t table) set(name string, from int, values ...string) table {
	if i := t.index(name); i >= 0 {
		t[i] = append(t[i], make([]string, max(0, from+len(values)-len(t[i])))...)
		copy(t[i][from:], values)
	}
	return t
}

// setMember adds a user to a group, or takes it out.
func (t table) setMember(m membership, isMember bool) table {
	i := t.index(m.group)
	if i < 0 {
		return t
	}
	var members []string
	if len(t[i]) > membersField {
		members = splitMembers(t[i][membersField])
	}
	switch {
	case slices.Contains(members, m.user) == isMember:
		return t
	case isMember:
		members = append(members, m.user)
	default:
		members = slices.DeleteFunc(members, func(name string) bool { return name == m.user })
	}
	return t.set(m.group, membersField, strings.Join(members, ","))
}
