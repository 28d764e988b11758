package lists

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEachLeavesItsArgumentAlone(t *testing.T) {
	all := []string{"c", "a", "b", "a"}
	isA := func(name string) bool { return name == "a" }
	for _, c := range []struct{ got, want any }{
		{Filter(all, isA), []string{"a", "a"}},
		{Except(all, isA), []string{"c", "b"}},
		{Without(all, []string{"b", "x"}), []string{"c", "a"}},
		{Without(all, all), []string(nil)},
		{Unique(all), []string{"c", "a", "b"}},
		{Sorted(all), []string{"a", "b", "c"}},
		{Keys(Set(all)), []string{"a", "b", "c"}},
		{Map(all, strings.ToUpper), []string{"C", "A", "B", "A"}},
		{Abbreviate(all, ", ", 4), "c, a, b, a"},
		{Abbreviate(all, " ", 3), "c a b and 1 more"},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %#v, want %#v", c.got, c.want)
		}
	}
	if !slices.Equal(all, []string{"c", "a", "b", "a"}) {
		t.Errorf("the list has become %q", all)
	}
}
