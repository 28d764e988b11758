package python

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pypkg"
)

func TestParseNeed(t *testing.T) {
	plain := pypkg.Requirement{Name: "a-b"}
	for text, want := range map[string]kinds.PythonNeed{
		"A_b (>=1,<2)":                            {Requirement: plain},
		"a.b [X, y]>=1":                           {Requirement: pypkg.Requirement{Name: "a-b", Extras: []string{"x", "y"}}},
		"a-b ; (extra == 'My_Extra')":             {Requirement: plain, Extra: "my-extra"},
		`a-b; os_name == "nt"`:                    {Requirement: plain, Conditional: true},
		`a-b; (os_name == "nt") and extra == "x"`: {Requirement: plain, Extra: "x", Conditional: true},
	} {
		if got, ok := parseNeed(text); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestParseStateReadsAnySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[fF]oo[-_.]{1,3}[bB]ar`).Draw(t, "name")
		ending := rapid.SampledFrom([]string{"\n", "\r\n", " \n"}).Draw(t, "ending")
		state := parseState("package\nName: " + name + ending + "version: 1.0" + ending + "package\nName: foo-bar\nVersion: 2\npackage\n")
		if want := []kinds.PythonDistribution{{Name: "foo-bar", Version: "1.0"}}; !reflect.DeepEqual(state.Environment, want) {
			t.Fatalf("got %+v", state.Environment)
		}
	})
}
