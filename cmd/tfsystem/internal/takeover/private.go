package takeover

import (
	"context"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

const unmanagedRemark = "Its content is not managed, since not everyone on the host may read it. To manage it, set content_wo."

var errPrivate = errors.New("not everyone on the host may read it; --show-private includes it")

func holdsDigest(value cty.Value) bool {
	if value.CanIterateElements() {
		return slices.ContainsFunc(value.AsValueSlice(), holdsDigest)
	}
	return value.Type() == cty.String && schemas.IsPrivateDigest(value.AsString())
}

// isConcealed reports whether the provider has put a digest in place of something that the block needs.
func (r *reading) isConcealed() bool {
	return schemas.IsPrivateDigest(r.digest) || holdsDigest(cty.ObjectVal(r.attributes))
}

// leavePrivateContent makes the block one that manages all but the content, if the kind can do without. Anything in its place would be applied.
func (r *reading) leavePrivateContent() error {
	for _, f := range r.kind().Attributes {
		if value, has := r.attributes[f.Name]; has && holdsDigest(value) {
			if !f.Has(field.Importable) {
				return errPrivate
			}
			delete(r.attributes, f.Name)
		}
	}
	r.digest = ""
	if r.fetched() != "" {
		r.remarks = append(slices.Clone(r.remarks), unmanagedRemark)
	}
	return nil
}

func (w *writer) isPrivate(ctx context.Context, t Thing, path string) (bool, error) {
	var found kinds.FileState
	err := w.provider.Observe(ctx, w.recipient(t), broker.Request{Spec: kinds.File{Path: field.FilePath(path), Report: kinds.FileReport{Readers: true}}}, &found)
	return !found.Public, err
}
