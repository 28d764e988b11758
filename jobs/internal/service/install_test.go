package service

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
}

func TestOnlyTheUnitsOwnInstallSectionsCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines, want []string
		for _, file := range []string{"a@.service", "service.d/all.conf", "a@.service.d/template.conf", "a@b.service.d/own.conf"} {
			section := rapid.SampledFrom([]string{"[Install]", "[Unit]"}).Draw(t, "section")
			targets := rapid.SliceOfN(rapid.SampledFrom([]string{"x.target", "%p-%i.target"}), 0, 2).Draw(t, "targets")
			equals := rapid.SampledFrom([]string{"=", " = ", "\t="}).Draw(t, "equals")
			lines = append(lines, "# /etc/systemd/system/"+file, section, "WantedBy"+equals+strings.Join(targets, "  "))
			if section != "[Install]" || file == "service.d/all.conf" {
				continue
			}
			if len(targets) == 0 {
				want = nil
			}
			for _, target := range targets {
				want = append(want, strings.Replace(target, "%p-%i", "a-b", 1)+".wants")
			}
		}
		if got, certain := installFolders("a@b.service", lines); !certain || !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, want %q", lines, got, want)
		}
	})
}

func TestLinksStayIfATargetCannotBeTold(t *testing.T) {
	found := properties{
		"Id": {"a.service"}, "install": {"[Install]", "WantedBy=new.target on-%H.target"},
		"admin": {"/etc/systemd/system"}, "link": {"/etc/systemd/system/on-web.target.wants/a.service"},
	}
	if missing, old := found.compareLinks(); !missing || old != nil {
		t.Errorf("got %v, %q", missing, old)
	}
}

func FuzzInstallSections(f *testing.F) {
	f.Add("# /lib/a.service\n[Install]\nWantedBy=a.target %i.target\nRequiredBy=")
	f.Fuzz(func(t *testing.T, text string) {
		folders, _ := installFolders("a@b.service", strings.Split(text, "\n"))
		for _, folder := range folders {
			if strings.ContainsAny(folder, "/% ") {
				t.Fatalf("%q is no folder of links", folder)
			}
		}
	})
}
