package account

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestNextPassword(t *testing.T) {
	const old, fresh = "$6$a$old", "$6$a$new"
	lock, unlock := new(true), new(false)
	for _, c := range []struct {
		current, hash string
		locked        *bool
		want          string
	}{
		{old, "", nil, old},
		{"", "", nil, ""},
		{old, "", lock, "!" + old},
		{"!!" + old, "", lock, "!!" + old},
		{"!!" + old, "", unlock, old},
		{"!", "", unlock, "*"},
		{"!!", "", unlock, "*"},
		{"*", "", lock, "!*"},
		{"!", fresh, nil, fresh},
		{"!*", fresh, nil, fresh},
		{"!" + old, fresh, nil, "!" + fresh},
		{"!" + old, fresh, unlock, fresh},
		{old, fresh, lock, "!" + fresh},
	} {
		if got := nextPassword(kinds.User{PasswordHash: kinds.PasswordHash(c.hash), Locked: c.locked}, c.current); got != c.want {
			t.Errorf("%q with the hash %q became %q, want %q", c.current, c.hash, got, c.want)
		}
	}
}

func TestParseRecords(t *testing.T) {
	printed := "/etc/passwd:nobody:x:-2:-2:Nobody:/:/bin/false\n/etc/group:# a comment\n/etc/group:+:::\n/etc/group:\n" +
		"/etc/group:nogroup:x:4294967294\n/etc/group:b:x:7:a, nobody\r\n/etc/group:a:x:8:nobody2\n/etc/shadow:nobody:!:1::::::\n"
	found, err := parseRecords(printed, "nobody")
	want := kinds.UserState{
		Exists: true, Name: "nobody", UID: 4294967294, GID: 4294967294, GroupNames: []string{"nogroup"}, Groups: []string{"b"},
		Home: "/", Shell: "/bin/false", Comment: "Nobody", Locked: new(true),
		Aging: kinds.Aging{Expires: "never", PasswordMaxDays: new(kinds.NoLimit), PasswordMinDays: new(kinds.NoLimit)},
	}
	if got := found.describeUser("nobody"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parseRecords("/etc/passwd:nobody:x:two:2::/:\n", "nobody"); err == nil {
		t.Error("a broken entry was read as an absent user")
	}
}

func TestTableEditsKeepOtherLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.StringMatching(`[ab#+:, \r]{0,12}`)).Draw(t, "lines")
		content := strings.Join(append(lines, "last:x:1:"), "\n")
		m := membership{user: "u", group: "new"}
		edited := parseTable(content).put("new", "x", "7").setMember(m, true).setMember(m, true).String()
		if strings.Replace(edited, "new:x:7:u\n", "", 1) != content+"\n" {
			t.Fatalf("the entry was added as %q", edited)
		}
		if back := parseTable(edited).setMember(m, false).remove("new").String(); back != content+"\n" {
			t.Fatalf("the entry was removed as %q", back)
		}
	})
}

func TestFreeID(t *testing.T) {
	for _, c := range []struct {
		taken  []int64
		system bool
		want   int64
	}{
		{[]int64{0, 999, 65534}, false, 1000},
		{[]int64{1005, 1000}, false, 1006},
		{[]int64{1000, 60000, 1002}, false, 1001},
		{[]int64{999, 997, 1000}, true, 998},
	} {
		if got, err := freeID(c.taken, c.system); got != c.want || err != nil {
			t.Errorf("beside %v, got %d, %v; want %d", c.taken, got, err, c.want)
		}
	}
	var all []int64
	for id := int64(100); id < 1000; id++ {
		all = append(all, id)
	}
	if got, err := freeID(all, true); err == nil {
		t.Errorf("got %d from a full range", got)
	}
}
