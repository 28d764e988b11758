package kmod

import (
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestOptionsAreReadAsTheyWereWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := kinds.ModuleOptions(rapid.MapOf(rapid.StringMatching(`[a-c](-x)?`), rapid.StringMatching(`true|[a0 =,'$#]{0,6}`)).Draw(t, "options"))
		if _, read := parseStep(optionsText("name", options)); len(read) != len(options) || len(differing(options, read, false)) > 0 {
			t.Fatalf("%q was read as %q", optionsText("name", options), read)
		}
	})
}

func TestWhatCountsAsBlocked(t *testing.T) {
	for printed, want := range map[string]bool{
		"asked install /bin/true \n":                                     true,
		"asked insmod /lib/dep.ko.xz \nasked install /usr/bin/false \n":  true,
		"asked install /sbin/modprobe --ignore-install a-b\n":            false,
		"asked install /bin/false \nasked insmod /lib/a-b.ko.zst x=1 \n": false,
		"plain builtin a_b\nasked install /bin/false \n":                 false,
	} {
		if got := parseModule("a_b", printed).refused; got != want {
			t.Errorf("%q: got %v", printed, got)
		}
	}
}

func FuzzModule(f *testing.F) {
	f.Add("plain insmod /lib/a.ko x=\"1 2\"\nlisted a\r /etc/modules\nparameter x 1\nloaded\nuse it is in use\n")
	f.Fuzz(func(t *testing.T, printed string) {
		if m := parseModule("a", printed); m.exists && m.aliasOf != "" || m.builtIn && m.refused {
			t.Fatalf("got %+v", m)
		}
	})
}
