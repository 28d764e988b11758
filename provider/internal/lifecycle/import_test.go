package lifecycle

import (
	"strconv"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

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

func FuzzImportSetting(f *testing.F) {
	for _, text := range []string{"", "visudo -cf %s", `a "b" \`, "x:y z=1 \n\xff"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const rest = `web1:/a b="c" d`
		id := "validate=" + strconv.Quote(text) + " " + rest
		parts := importSetting.FindStringSubmatch(id)
		if parts == nil || id[len(parts[0]):] != rest || importSetting.MatchString(rest) {
			t.Fatalf("%s was read as %q", id, parts)
		}
		if got, err := settingValue(tftypes.String, parts[2]); err != nil || !got.Equal(tftypes.NewValue(tftypes.String, text)) {
			t.Errorf("%s gave %v, %v", id, got, err)
		}
	})
}
