package mount

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestAnEntryIsReadAsItWasWritten(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`a \040#,"=é`+"\u00a0")), 1, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		e := entry{
			device: text.Filter(func(s string) bool { return kinds.MountDevice(s).Check() == nil }).Draw(t, "device"),
			point:  "/" + text.Draw(t, "point"), fsType: "ext4", pass: 2,
			options: rapid.SliceOfN(text.Filter(func(s string) bool { return kinds.MountOptions{s}.Check() == nil }), 1, 3).Draw(t, "options"),
		}
		if read, ok := parseEntry(e.String()); !ok || !reflect.DeepEqual(read, e) {
			t.Fatalf("%q was read as %#v", e, read)
		}
	})
}

func TestSettingsThatAreNotInEffect(t *testing.T) {
	live := parseMounts("1 2 0:3 / /tmp rw,nosuid shared:1 - tmpfs  rw,seclabel,size=102400k\n", "")[0]
	for options, want := range map[string][]string{
		"defaults,nosuid,strictatime,size=100M,mode=1777": nil,
		"size=104857599":    nil,
		"size=10%":          nil,
		"size=1g":           {"size=1g"},
		"ro,rw,relatime":    {"relatime"},
		"user,exec,noatime": {"noatime", "nodev"},
	} {
		if got := live.settings.lacks(settingsOf("tmpfs", splitOptions(options))); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", options, got, want)
		}
	}
}

func TestOptionsThatAreRefused(t *testing.T) {
	for _, options := range []kinds.MountOptions{{}, {""}, {"ro,nodev"}, {"a\nb"}, {"password=Mk7"}, {"remount"}, {`context="a`}} {
		if err := options.Check(); err == nil || strings.Contains(err.Error(), "Mk7") {
			t.Errorf("%q: %v", options, err)
		}
	}
}

func FuzzTables(f *testing.F) {
	f.Add("\uFEFF# c\r\nUUID=1\t/ ext4 defaults 0 1\r\n\n/dev/b /srv/in xfs")
	f.Add("1 2 0:3 / /srv rw - tmpfs x rw,size=1k\n/swap file 1 0 -2\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range parseMounts(text, text) {
			if lacking := m.settings.lacks(m.settings); lacking != nil {
				t.Fatalf("a mount lacks its own %v", lacking)
			}
		}
		chosen, line := func(e entry) bool { return e.point == "/srv" }, "x /srv y z 0 0\n"
		edited := replaceLines(text, chosen, line)
		if got := linesOf(edited, chosen); got != line {
			t.Fatalf("%q has %q", edited, got)
		}
		others := func(text string) []entry { return slices.DeleteFunc(entriesIn(text), chosen) }
		if !slices.EqualFunc(others(edited), others(text), func(a, b entry) bool { return a.String() == b.String() }) {
			t.Fatalf("other entries have changed in %q", edited)
		}
	})
}
