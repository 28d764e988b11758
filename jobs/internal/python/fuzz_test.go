package python

import (
	"testing"

	"terraform.local/tfsystem/schemas/pypkg"
)

func FuzzMetadata(f *testing.F) {
	f.Add("virtualenv sound\npackage\nName: A_b\r\nVersion: 1.0\nRequires-Dist: c[d] (>1); extra == 'e'\npackage\nName: c\nRequires-Dist: a-b\n")
	f.Fuzz(func(t *testing.T, printed string) {
		state, seen := parseState(printed), map[string]bool{}
		for _, installed := range state.Environment {
			// These names go on to pip's command line.
			if seen[installed.Name] || pypkg.CheckRequirement(installed.Name) != nil {
				t.Fatalf("%q is listed twice, or is no name", installed.Name)
			}
			seen[installed.Name] = true
		}
	})
}
