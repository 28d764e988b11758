package kinds

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// undos plays a spec's change as a record does, and returns the undo of each thing.
func undos(spec schemas.Spec, before, after any) map[string]*schemas.UndoStep {
	steps := map[string]*schemas.UndoStep{}
	earlier := func(thing string) *schemas.UndoStep { return steps[thing] }
	for _, decl := range catalog.Declare(spec, catalog.Change[any]{Before: before, Undos: earlier}) {
		steps[decl.Thing] = decl.Undo
	}
	for _, decl := range catalog.Declare(spec, catalog.Change[any]{Before: before, After: after, Undos: earlier}) {
		if decl.Amends {
			steps[decl.Thing] = decl.Undo
		}
	}
	return steps
}

func TestPkgUndoesOnlyItsOwnWork(t *testing.T) {
	before := PkgState{Manager: Apk, Found: map[string]PkgFound{"found": {Version: "1"}}}
	after := PkgState{Manager: Apk, Found: map[string]PkgFound{
		"found": {Version: "2"}, "added": {Version: "2"}, "virtual": {Version: "2", Provider: "real"},
	}}
	steps := undos(Pkg{Names: []string{"added", "found", "virtual"}, Version: "2"}, before, after)
	for name, want := range map[string][]string{"added": {"added"}, "found": nil, "virtual": {"real"}} {
		undo := catalog.SpecIn[Pkg](steps["apk:"+name])
		if !slices.Equal(undo.Release, want) || undo.Names != nil || !slices.Contains(undo.Unpin, name) {
			t.Errorf("%s: got %+v", name, undo)
		}
	}
}

func pythonHolding(names ...string) PythonState {
	state := PythonState{Virtualenv: VirtualenvReady}
	for _, name := range names {
		state.Environment = append(state.Environment, PythonDistribution{Name: name})
	}
	return state
}

func TestPythonUndoesOnlyItsOwnWork(t *testing.T) {
	const venv = "/venv//virtualenv"
	spec, after := PythonPackages{Names: []string{"Old", "New"}, Virtualenv: "/venv"}, pythonHolding("old", "new", "dependency")
	steps := undos(spec, pythonHolding("old"), after)
	if undo := catalog.SpecIn[PythonPackages](steps[venv+"//python:new"]); steps[venv] != nil || steps[venv+"//python:old"] != nil || !slices.Equal(undo.Release, []string{"new"}) {
		t.Errorf("in a virtualenv that was there: got %+v among %v", undo, steps)
	}
	steps = undos(spec, PythonState{Virtualenv: VirtualenvMissing, MissingFrom: "/venv"}, after)
	if undo := catalog.SpecIn[PythonPackages](steps[venv]); !undo.Dismantle || !slices.Contains(undo.Dependencies, "dependency") {
		t.Errorf("in a new one: got %+v", undo)
	}
}

// A name's text must not make one thing seem a part of another.
func FuzzThingNames(f *testing.F) {
	f.Add("a//b")
	f.Add("%2F/%25")
	f.Fuzz(func(t *testing.T, name string) {
		thing := schemas.ThingIn("/etc/file", "block", name)
		if above := schemas.Above(thing); schemas.Whole(thing) != "/etc/file" || !slices.Equal(above, []string{"/etc/file", "/etc"}) {
			t.Fatalf("%q is within %q", thing, above)
		}
		if got := schemas.DescribeThing(thing); got != "/etc/file, "+strings.TrimSpace("block "+name) {
			t.Fatalf("%q is described as %q", name, got)
		}
	})
}
