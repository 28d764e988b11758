package kinds

import (
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

func TestPkgUndoesOnlyItsOwnWork(t *testing.T) {
	before := schemas.PkgState{Manager: schemas.Apk, Found: map[string]schemas.PkgFound{"found": {Version: "1"}}}
	after := schemas.PkgState{Manager: schemas.Apk, Found: map[string]schemas.PkgFound{
		"found": {Version: "2"}, "added": {Version: "2"}, "virtual": {Version: "2", Provider: "real"},
	}}
	model := &pkg{packageSet: packageSet{Name: types.StringValue("added")}}
	memo := model.Remember(lifecycle.On[pkgMemo]{}, lifecycle.Done[schemas.Pkg, schemas.PkgState]{
		Spec: schemas.Pkg{Names: []string{"added", "found", "virtual"}, Version: "2"}, Before: before, After: after,
	})
	if undo, _ := model.Undo(memo, false); !slices.Equal(undo.Release, []string{"added", "real"}) || !slices.Contains(undo.Unpin, "found") {
		t.Errorf("destroy: got %+v", undo)
	}

	// Two names leave the list, and the version goes.
	for policy, want := range map[string][]string{"": {"real"}, "keep": nil, "remove": {"found", "real"}} {
		on := lifecycle.On[pkgMemo]{Memo: memo, OnDestroy: policy}
		spec, _ := model.Want(on)
		if !slices.Equal(spec.Release, want) || !slices.Contains(spec.Unpin, "added") {
			t.Errorf("on_destroy = %q: got %+v", policy, spec)
		}
		for _, failed := range []bool{false, true} {
			on.Memo = model.Remember(lifecycle.On[pkgMemo]{Memo: memo}, lifecycle.Done[schemas.Pkg, schemas.PkgState]{
				Spec: spec, Before: after, After: after, Failed: failed,
			})
			if again, _ := model.Want(on); again.Forced() != failed {
				t.Errorf("on_destroy = %q, failed: %v: the next apply has %+v", policy, failed, again)
			}
		}
	}
}
