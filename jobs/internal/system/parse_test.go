package system

import (
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas/kinds"
)

func TestLinkGroupsOfBothPrograms(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		want := linkGroup{manual: random.IntN(2) == 0, names: []string{"java"}, links: []string{"/usr/bin/java"}}
		text := map[bool]string{true: "manual", false: "auto"}[want.manual] + "\n/usr/bin/java\n"
		for i := range random.IntN(4) {
			name, link := fmt.Sprint("tool", i), fmt.Sprint("/usr/bin/a tool", i)
			want.names, want.links = append(want.names, name), append(want.links, link)
			text += name + "\n" + link + "\n"
		}
		text += "\n"
		for i := range random.IntN(4) {
			targets := []string{fmt.Sprint("/opt/java ", i)}
			// Red Hat's priority may come with a family and a service.
			text += targets[0] + "\n" + []string{"-100", "@java-17@1700 daemon"}[random.IntN(2)] + "\n"
			for range want.links[1:] {
				target := []string{"", "/opt/tool"}[random.IntN(2)]
				targets = append(targets, target)
				text += target + "\n"
			}
			want.choices = append(want.choices, targets)
		}
		text += strings.Repeat("\n", random.IntN(2)) // Only Debian's ends with a blank line.
		if got, ok := parseLinkGroup("java", text); !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gives %+v, %v", text, got, ok)
		}
	}
}

func TestDamagedLinkGroups(t *testing.T) {
	for _, text := range []string{"auto\n/a\n", "other\n/a\n\n", "auto\n/a\nb\n\n", "auto\n/a\n\n/x", "auto\n/a\nb\n/b\n\n/x\n1\n"} {
		if group, ok := parseLinkGroup("a", text); ok {
			t.Errorf("%q gives %+v", text, group)
		}
	}
}

func FuzzLinkGroup(f *testing.F) {
	f.Add("auto\n/usr/bin/pager\npager.1\n/man/pager.1\n\n/bin/more\n50\n\n/bin/less\n@family@77\n/man/less.1\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		group, ok := parseLinkGroup("pager", text)
		if ok && (len(group.links) == 0 || len(group.names) != len(group.links)) {
			t.Errorf("got %+v", group)
		}
		for _, targets := range group.choices {
			if len(targets) != len(group.links) || targets[0] == "" {
				t.Errorf("%q are no targets for %q", targets, group.links)
			}
		}
	})
}

func TestLinkedZones(t *testing.T) {
	for target, want := range map[string]kinds.ZoneName{
		"/usr/share/zoneinfo/Etc/GMT+5":                        "Etc/GMT+5",
		"../usr/share/zoneinfo/America/Argentina/Buenos_Aires": "America/Argentina/Buenos_Aires",
		"usr/share/zoneinfo/UTC":                               "",
		"/usr/share/zoneinfo/../UTC":                           "",
		"/usr/share/zoneinfo//UTC":                             "",
		"/usr/share/zoneinfo/-UTC":                             "",
		"/usr/share/zoneinfo/localtime":                        "",
	} {
		if got := linkedZone(target); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

func FuzzLinkedZone(f *testing.F) {
	f.Add("../usr/share/zoneinfo/Europe/Berlin")
	f.Fuzz(func(t *testing.T, target string) {
		if name := linkedZone(target); name != "" && path.Clean("/"+target) != kinds.ZoneFolder+string(name) {
			t.Errorf("%q does not lead to %q", target, name)
		}
	})
}
