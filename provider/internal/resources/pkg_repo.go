package resources

import (
	"reflect"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

var repoDocs = catalog.Docs{"verify": "`false` keeps a change without asking the manager to read the repository first."}

type repo struct {
	declare.Base[kinds.PkgRepo, kinds.PkgRepoState, declare.NoMemo]
	Verify *bool `json:"verify" attr:"optional"`

	// file is where FromState has found it.
	file string
}

func (r *repo) ContentFile() string { return r.file }

func (r *repo) Identity() []string { return []string{string(r.Spec.Manager)} }

func (r *repo) ToSpec(on lifecycle.On[declare.NoMemo]) (kinds.PkgRepo, lifecycle.Need) {
	spec, need := r.Base.ToSpec(on)
	if r.IsAbsent() {
		return kinds.PkgRepo{Name: spec.Name, Ensure: schemas.Absent, Manager: spec.Manager}, need
	}
	spec.Unverified = r.Verify != nil && !*r.Verify
	return spec, need
}

// FromState leaves what the host agrees with as it was written.
func (r *repo) FromState(on lifecycle.On[declare.NoMemo], found kinds.PkgRepoState) {
	if on.Purpose == lifecycle.Import {
		r.Spec.Manager = kinds.RepoManager(found.Manager)
	}
	wanted, _ := r.ToSpec(on)
	r.file, r.Spec.Ensure = found.File, schemas.EnsureOf(found.Exists)
	if !found.Exists || field.Validate(kinds.PkgRepo{Name: wanted.Name, PkgSource: found.PkgSource}) != nil {
		return // The next refresh could not ask with it. The drift alone plans the repair.
	}
	for _, f := range wanted.Differences(found) {
		f.In(reflect.ValueOf(&r.Spec.PkgSource).Elem()).Set(f.In(reflect.ValueOf(found.PkgSource)))
	}
}
