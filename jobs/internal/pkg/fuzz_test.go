package pkg

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func FuzzListings(f *testing.F) {
	f.Add("ii |dpkg|amd64|1.21||\niU |a|all|1:1-1|b (= 1), c|auto\n")
	f.Add("P:a\nV:1-r0\np:b=1 c\nf:s\n\n")
	f.Add("a|/opt/homebrew/Cellar/a/1_1|broken\na|x86_64|0:1-1|b c\n")
	f.Add("a:\n  Installed: 1\n  Candidate: 2\n *** 1 500\n        500 file:/r ./ Packages\n")
	f.Add("Installing:\n a\n    noarch 1-1 r\n     replacing  b.noarch 1-1\nRemoving:\n c noarch 1-1 @r\n")
	f.Add(" a : Depends: b (<< 2) but 2 is to be installed\n")
	f.Add("a:i386 0:1.0-1\n")
	f.Fuzz(func(t *testing.T, listing string) {
		for name, manager := range managers {
			for _, e := range manager.parseInstalled(listing) {
				if len(e.names) == 0 || strings.Contains(e.version, "\n") {
					t.Fatalf("%s lists %+v", name, e)
				}
			}
		}
		if holds, valid := parseIdentity(listing); valid && (holds.Name[0] == '-' || strings.ContainsAny(string(holds.Name)+string(holds.Version), " \n")) {
			t.Fatalf("a file holds %+v", holds)
		}
		bounds := versionBounds{}
		if bounds.learn([]byte(listing), nil); bounds.learn([]byte(listing), nil) {
			t.Fatal("an install would be tried for ever")
		}
		for _, name := range parseRemovals(listing) {
			if !strings.Contains(listing, name) {
				t.Fatalf("dnf removes %q", name)
			}
		}
		for name := range parsePolicy(listing) {
			if strings.ContainsAny(name, " \n") {
				t.Fatalf("apt offers %q", name)
			}
		}
	})
}

func TestRemovalsInTheTableOfDnf(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-z][a-z0-9+-]{0,6}`), 4, 4, rapid.ID).Draw(t, "names")
		arriving, kernel, obsolete, erased := names[0], names[1], names[2], names[3]
		row := func(name string) string {
			return " " + name + rapid.SampledFrom([]string{"  ", "\n      "}).Draw(t, "gap") + "noarch 1-1 repo 5 k\n"
		}
		table := " Package Arch\nInstalling:\n" + row(arriving) + "     replacing  " + obsolete + ".noarch 1-1\n" + row(kernel) +
			"Removing:\n" + row(kernel) + "Removing dependent packages:\n" + row(erased) + "\nTransaction Summary\n"
		if got := parseRemovals(table); !slices.Equal(got, []string{obsolete, erased}) {
			t.Fatalf("%s: got %q", table, got)
		}
	})
}
