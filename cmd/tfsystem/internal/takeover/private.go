package takeover

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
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
	if r.Kind != (kinds.File{}).Kind() && r.Kind != (kinds.Download{}).Kind() {
		return errPrivate
	}
	maps.DeleteFunc(r.attributes, func(_ string, value cty.Value) bool { return holdsDigest(value) })
	if r.digest = ""; r.Kind == (kinds.File{}).Kind() {
		r.remarks = append(slices.Clone(r.remarks), unmanagedRemark)
	}
	return nil
}

func (w *Writer) isPrivate(ctx context.Context, t Thing, path string) (bool, error) {
	var found kinds.FileState
	err := w.Provider.Observe(ctx, w.recipient(t), broker.Request{Spec: kinds.File{Path: path, Report: kinds.FileReport{Readers: true}}}, &found)
	return !found.Public, err
}
