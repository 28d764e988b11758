package resources

import (
	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

type replace struct {
	declare.Base[kinds.Replace, kinds.ReplaceState, declare.NoMemo]
}

func (r *replace) Identity() []string {
	return []string{string(r.Spec.Match), string(r.Spec.After), string(r.Spec.Before)}
}

func (r *replace) Plan(plan *lifecycle.Planning) {
	r.Base.Plan(plan)
	if plan.Prior == nil || r.Stays(plan, "replace") {
		return
	}
	// Unless the new text takes the old one's place, the old one must go first.
	old := r.Spec
	old.Replace = kinds.Replacement(plan.Prior.Text("replace"))
	if !old.FindsItsOutput() {
		plan.Replace("replace")
	}
}
