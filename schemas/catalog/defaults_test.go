package catalog_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// volume is a kind that overrides nothing.
type volume struct {
	schemas.NoLocks
	catalog.Base
	Name    string         `json:"name" attr:"required,key"`
	Ensure  schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	Path    field.Path     `json:"path,omitempty" attr:"needed"`
	Size    *int64         `json:"size,omitempty" attr:"importable"`
	Options []string       `json:"options,omitempty" attr:"optional"`
	Secret  string         `json:"secret_wo,omitempty" secret:"write-only" attr:"optional"`
}

type volumeState struct {
	Exists  bool     `json:"exists"`
	Path    string   `json:"path,omitempty"`
	Bytes   int64    `json:"bytes" attr:"reports=size"`
	Options []string `json:"options,omitempty"`
	Secret  string   `json:"secret" secret:"reply" attr:"reports=secret_wo"`
}

func (volume) Kind() string { return "volume" }

func (v volume) Key() string { return v.Name }

var (
	_     = catalog.Register[volume, volumeState](catalog.Resource{})
	found = volumeState{Exists: true, Path: "/old", Bytes: 5, Options: []string{"ro"}, Secret: "hunter2"}
	undo  = catalog.Base{Undo: true}
)

func TestDefaultDrift(t *testing.T) {
	for name, c := range map[string]struct {
		spec  volume
		found volumeState
		want  []schemas.Drift
	}{
		"another spelling, and the rest unset": {volume{Path: "//old/"}, found, nil},
		"all differ":                           {volume{Path: "/new", Size: new(int64(0)), Options: []string{"rw"}, Secret: "x"}, found, []schemas.Drift{"path", "size", "options", "secret_wo"}},
		"missing":                              {volume{Path: "/new"}, volumeState{}, []schemas.Drift{schemas.DriftMissing}},
		"unwanted":                             {volume{Ensure: schemas.Absent}, found, []schemas.Drift{schemas.DriftPresent}},
		"as found":                             {volume{Base: catalog.Base{AsFound: true}, Path: "/new"}, found, nil},
		"the undo of what has gone":            {volume{Base: undo, Path: "/old"}, volumeState{}, nil},
	} {
		if got := catalog.Drift(c.spec, c.found); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func declare(spec volume, before volumeState, earlier *schemas.UndoStep) schemas.Declaration {
	return catalog.Declare(spec, catalog.Change[any]{Before: before, Undos: func(string) *schemas.UndoStep { return earlier }})[0]
}

func TestDefaultUndo(t *testing.T) {
	expect := func(name string, got schemas.Declaration, want volume, amends bool) {
		t.Helper()
		if spec := catalog.SpecIn[volume](got.Undo); !reflect.DeepEqual(spec, want) || got.Amends != amends || got.Thing != "volume:v" {
			t.Errorf("%s: got %+v in %+v", name, spec, got)
		}
	}
	moved, resized := volume{Name: "v", Path: "/new", Secret: "x"}, volume{Name: "v", Path: "/newer", Size: new(int64(9))}
	removal := volume{Base: undo, Name: "v", Ensure: schemas.Absent}
	created, changed := declare(moved, volumeState{}, nil), declare(moved, found, nil)
	expect("created", created, removal, false)
	expect("created, then changed", declare(resized, found, created.Undo), removal, false)
	expect("found as wanted", declare(volume{Name: "v", Path: "/old"}, found, nil), volume{}, false)
	expect("changed", changed, volume{Base: undo, Name: "v", Path: "/old"}, false)
	expect("changed twice", declare(resized, volumeState{Exists: true, Path: "/new", Bytes: 5}, changed.Undo),
		volume{Base: undo, Name: "v", Path: "/old", Size: new(int64(5))}, true)
	expect("found with what no job could set", declare(moved, volumeState{Exists: true, Path: "relative"}, nil), volume{}, false)

	if got := slices.Sorted(maps.Keys(changed.Wants)); !slices.Equal(got, []string{"path"}) || strings.Contains(string(changed.Undo.Spec), found.Secret) {
		t.Errorf("the record hears of %v and %s", got, changed.Undo.Spec)
	}
	if other := declare(volume{Name: "v", Path: "/new/"}, found, nil); !maps.Equal(other.Wants, changed.Wants) {
		t.Error("two spellings of a path would dispute")
	}
}

func TestDefaultEffects(t *testing.T) {
	for _, c := range []struct {
		spec volume
		want schemas.Effect
	}{
		{volume{Name: "v", Path: "/new"}, schemas.Effect{Verb: schemas.Sets, Thing: "volume:v", Leaves: []string{"size"}}},
		{volume{Name: "v", Ensure: schemas.Absent}, schemas.Effect{Verb: schemas.Removes, Thing: "volume:v"}},
		{volume{Base: undo, Name: "v", Path: "/old"}, schemas.Effect{Verb: schemas.Releases, Thing: "volume:v"}},
	} {
		if got := catalog.Effects(c.spec, found, schemas.Digest); !reflect.DeepEqual(got, []schemas.Effect{c.want}) {
			t.Errorf("%+v: got %+v", c.spec, got)
		}
	}
}

type mistyped struct{ volume }

func (mistyped) Drift(volumeState) []string { return nil }

func TestADriftWithTheWrongSignatureIsNotPassedOver(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("the default took its place")
		}
	}()
	catalog.Drift(mistyped{}, found)
}
