package resources

import (
	"testing"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/kinds"
)

// What release 0.1.0 applied has an empty memo.
func TestAMarkIsDriftOnlyOnceTheResourceHasSetIt(t *testing.T) {
	kind := declare.Custom(new(pkg), pkgDocs, pkgOverrides)
	values := tfvalue.Nulls(schemaOf(t, kind).Type().TerraformType(t.Context()))
	values.SetText("name", "lib")
	lib := new(pkg)
	lib.Bind(kind, lib)
	lib.Load(values)
	found := kinds.PkgState{Manager: kinds.Apt, Found: map[string]kinds.PkgFound{"lib": {Version: "1", Dependency: true}}}
	drifts := func(on lifecycle.On[pkgMemo]) bool {
		spec, _ := lib.ToSpec(on)
		return len(spec.Drift(found)) > 0
	}
	apply := lifecycle.On[pkgMemo]{Purpose: lifecycle.Apply}
	applied, _ := lib.ToSpec(apply)
	memo := lib.Remember(apply, lifecycle.Done[kinds.Pkg, kinds.PkgState]{Spec: applied, Before: found})
	before, after := drifts(lifecycle.On[pkgMemo]{Purpose: lifecycle.Refresh}), drifts(lifecycle.On[pkgMemo]{Purpose: lifecycle.Refresh, Memo: memo})
	if before || !drifts(apply) || !after {
		t.Errorf("drift before an apply: %v, in it: %v, after it: %v", before, drifts(apply), after)
	}
}
