package account

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func FuzzAccountFiles(f *testing.F) {
	f.Add("# a comment\nwheel:x:10:a, b\n+\nshort", "wheel")
	f.Add("/etc/passwd:a:x:1:1::/:/bin/sh\n/etc/shadow:a:!:1:-5:x:::9999999\ngroup:a:x:1:\nhomeless", "a")
	f.Fuzz(func(t *testing.T, content, name string) {
		found, _ := parseRecords(content, name)
		if slices.ContainsFunc(found.users, func(u user) bool { return u.uid < 0 || u.gid < 0 }) {
			t.Fatalf("read %+v", found.users)
		}
		if err := field.Validate(kinds.User{Account: kinds.Account{Name: "a"}, Aging: found.describeUser(name).Aging}); err != nil {
			t.Fatalf("no undo could bring back what was read: %v", err)
		}
		if again := parseTable(content).String(); strings.TrimSuffix(again, "\n") != strings.TrimSuffix(content, "\n") {
			t.Fatalf("%q is written back as %q", content, again)
		}
		joined := parseTable(content).setMember(membership{group: name, user: "new"}, true)
		if i := joined.index(name); i >= 0 && !slices.Contains(splitMembers(joined[i][membersField]), "new") {
			t.Fatalf("after joining, the group is %q", joined[i])
		}
		if got, want := joined.remove(name).String(), parseTable(content).remove(name).String(); got != want {
			t.Fatalf("the other entries went from %q to %q", want, got)
		}
	})
}
