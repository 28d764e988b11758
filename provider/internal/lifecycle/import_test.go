package lifecycle

import "testing"

func TestImportID(t *testing.T) {
	for _, want := range [][2]string{
		{"web1", "/etc/motd"},
		{"web1", "1000"},
		{"web1", "/etc/aliases:root: me@example.com"},
		{"web1", "getty@tty1:x"},
		{"web1", "/a\nb"},
		{"deploy@web1:2222", "/a:22:b"},
		{"me@example.com@web1", "/a"},
		{"root@[2001:db8::1]:22", "/a"},
		{"[::1]", "/a"},
	} {
		if got := importID.FindStringSubmatch(want[0] + ":" + want[1]); got == nil || [2]string(got[1:]) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, id := range []string{"", "web1", "web1:", ":/a", "/etc/hosts:a line"} {
		if got := importID.FindStringSubmatch(id); got != nil {
			t.Errorf("%q was read as %q", id, got[1:])
		}
	}
}
