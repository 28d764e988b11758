package pkg

import (
	"strings"
	"testing"
)

func FuzzListings(f *testing.F) {
	f.Add("ii |dpkg|amd64|1.21|\niU |a|all|1:1-1|b (= 1), c\n")
	f.Add("P:a\nV:1-r0\np:b=1 c\nf:s\n\n")
	f.Add("a|/opt/homebrew/Cellar/a/1_1|broken\na|x86_64|0:1-1|b c\n")
	f.Add("a:\n  Installed: 1\n  Candidate: 2\n *** 1 500\n        500 file:/r ./ Packages\n")
	f.Fuzz(func(t *testing.T, listing string) {
		for name, manager := range managers {
			for _, e := range manager.parseInstalled(listing) {
				if len(e.names) == 0 || strings.Contains(e.version, "\n") {
					t.Fatalf("%s lists %+v", name, e)
				}
			}
		}
		for name := range parsePolicy(listing) {
			if strings.ContainsAny(name, " \n") {
				t.Fatalf("apt offers %q", name)
			}
		}
	})
}
