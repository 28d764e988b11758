package settings

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/lists"
)

var limitHosts = []string{"web1", "deploy@web2:2222", "web10", "db", "[::1]:22"}

func limited(typed string) (*Settings, error) {
	s := &Settings{groups: map[string][]string{"web": limitHosts[:3], "all": {"@web", "db", "[::1]:22"}}}
	return s, s.SetLimit(typed, func() []string { return []string{"literal"} })
}

func TestWhatALimitReaches(t *testing.T) {
	for typed, want := range map[string][]string{
		"":                limitHosts,
		"web1":            {"web1"},
		"web2, db\r\n":    {"deploy@web2:2222", "db"},
		"web?":            limitHosts[:2],
		"@all,!@web":      limitHosts[3:],
		"!web1*":          {"deploy@web2:2222", "db", "[::1]:22"},
		"[::1]:22":        {"[::1]:22"},
		"web[2-9],liter*": {"deploy@web2:2222"},
	} {
		s, err := limited(typed)
		if got := lists.Filter(limitHosts, s.Reaches); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q reaches %q (%v), want %q", typed, got, err, want)
		}
	}
	for _, typed := range []string{"web", "web1,wbe2", "@wbe", "web1,!web1", "!wbe", ",", "web["} {
		if _, err := limited(typed); err == nil || !strings.Contains(err.Error(), "matches no host") {
			t.Errorf("%q gave %v", typed, err)
		}
	}
}

func TestALimitAndItsNegationDivideTheHosts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chosen := rapid.SliceOfNDistinct(rapid.SampledFrom(limitHosts), 1, len(limitHosts)-1, rapid.ID).Draw(t, "chosen")
		inside, err := limited(strings.Join(chosen, ","))
		outside, negationErr := limited("!" + strings.Join(chosen, " !"))
		for _, host := range limitHosts {
			if want := slices.Contains(chosen, host); err != nil || negationErr != nil || inside.Reaches(host) != want || outside.Reaches(host) == want {
				t.Fatalf("%s is on the wrong side (%v, %v)", host, err, negationErr)
			}
		}
	})
}

func FuzzLimit(f *testing.F) {
	for _, seed := range []string{"", "web*,!web1", "@all", "[", "!", "@", "\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		s, err := limited(typed)
		if err == nil && !slices.ContainsFunc(append(limitHosts, "literal"), s.Reaches) {
			t.Errorf("%q reaches no host, and is no error", typed)
		}
	})
}
