package kinds

import (
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

func pythonHolding(names ...string) schemas.PythonState {
	state := schemas.PythonState{Virtualenv: schemas.VirtualenvReady}
	for _, name := range names {
		state.Environment = append(state.Environment, schemas.PythonDistribution{Name: name})
	}
	return state
}

func TestPythonUndoesOnlyItsOwnDoing(t *testing.T) {
	type done = lifecycle.Done[schemas.PythonPackages, schemas.PythonState]
	p := &python{Virtualenv: types.StringValue("/venv")}
	p.importNames("Old,New")
	all := pythonHolding("old", "new", "dependency")
	memo := pythonMemo{}.after(done{Spec: p.spec(), Before: pythonHolding("old"), After: all})
	// A repair takes nothing new into the resource's care, even from nothing.
	memo = memo.after(done{Spec: p.spec(), Before: schemas.PythonState{Virtualenv: schemas.VirtualenvMissing}, After: all})
	if undo, due := p.Undo(memo, false); !due || undo.Dismantle || undo.Names != nil || !slices.Equal(undo.Release, []string{"new"}) {
		t.Errorf("got the undo %+v", undo)
	}

	p.importNames("other")
	for policy, want := range map[string][]string{"": {"new"}, "keep": nil, "remove": {"new", "old"}} {
		if spec, _ := p.Want(lifecycle.On[pythonMemo]{Memo: memo, OnDestroy: policy}); !slices.Equal(spec.Release, want) {
			t.Errorf("on_destroy %q: a change of names releases %q, want %q", policy, spec.Release, want)
		}
	}

	memo = pythonMemo{}.after(done{
		Spec: p.spec(), Before: schemas.PythonState{Virtualenv: schemas.VirtualenvMissing, MissingFrom: "/venv"}, After: pythonHolding("other", "dependency"),
	})
	if undo, _ := p.Undo(memo, false); !undo.Dismantle || undo.PruneTo != "/venv" || !slices.Equal(undo.Dependencies, []string{"dependency"}) {
		t.Errorf("got the undo %+v", undo)
	}
}
