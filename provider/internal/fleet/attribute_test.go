package fleet

import (
	"fmt"
	"maps"
	"testing"
)

func TestCondense(t *testing.T) {
	drift := map[string]string{}
	for n := range DriftEntries {
		host := fmt.Sprintf("h%02d", n)
		drift[host] = "owner " + host
	}
	if got := condense(maps.Clone(drift)); !maps.Equal(got, drift) {
		t.Errorf("at the limit: got %q", got)
	}
	want := maps.Clone(drift)
	delete(want, "h49")
	want["x, y"], want["h49, z"] = "type", "various"
	drift["x"], drift["y"], drift["z"] = "type", "type", "owner z"
	if got := condense(drift); !maps.Equal(got, want) {
		t.Errorf("past the limit: got %q, want %q", got, want)
	}
}
