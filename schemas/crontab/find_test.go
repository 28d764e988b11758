package crontab

import (
	"slices"
	"strings"
	"testing"
)

func TestEntriesOfAnsible(t *testing.T) {
	entry := Entry{Name: "a b", Schedule: "0 1 * * *", Command: "date +%F"}
	const named = "#Ansible: a b\n"
	for name, c := range map[string]struct {
		table, want string
		same        bool
	}{
		"the same":           {named + "0  1 * * *\tdate +\\%F\r\nz\n", "NEW\nz\n", true},
		"cut off at the %":   {named + "0 1 * * * date +%F\n", "NEW\n", false},
		"beside ours":        {"@daily x # tfsystem[a b]\nz\n" + named + "@daily x\n", "NEW\nz\n", false},
		"another name":       {"#Ansible: a b c\n@daily x\n", "#Ansible: a b c\n@daily x\nNEW\n", false},
		"disabled":           {named + "#@daily x\n", named + "#@daily x\nNEW\n", false},
		"above a setting":    {named + "PATH=/bin\n", named + "PATH=/bin\nNEW\n", false},
		"above another's":    {named + "@daily x # tfsystem[c]\n", named + "@daily x # tfsystem[c]\nNEW\n", false},
		"above another name": {named + "#Ansible: c\n@daily x\n", named + "#Ansible: c\n@daily x\nNEW\n", false},
	} {
		copies := entry.Find(slices.Collect(strings.Lines(c.table)))
		same := len(copies) == 1 && copies[0].Line == entry.Line(Vixie)
		if got := entry.Replace(c.table, "NEW\n"); got != c.want || same != c.same {
			t.Errorf("%s: got %q of %+v, want %q", name, got, copies, c.want)
		}
	}
}
