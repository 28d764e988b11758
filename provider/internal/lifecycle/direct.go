package lifecycle

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

func (m *managed) self() *managed { return m }

// Import returns the state that Terraform would get for an id. What a host has to say comes as a *schemas.Failure.
// With reveal, private content is in it and not its digest.
func (s *Session) Import(ctx context.Context, r resource.Resource, id string, reveal bool) (tftypes.Value, error) {
	m := &managed{kind: r.(interface{ self() *managed }).self().kind, session: s}
	i, diagnostics := m.beginImport(id, func(i *instance) error { return i.readImportID(id) })
	if !diagnostics.HasError() {
		diagnostics = i.finishImport(ctx)
		if failure := i.Host(i.SingleHost()).Observed.Problem; failure != nil {
			return tftypes.Value{}, failure
		}
	}
	if diagnostics.HasError() {
		return tftypes.Value{}, errors.New(diagnostics.Errors()[0].Summary())
	}
	if !reveal {
		i.concealPrivate(ctx, nil)
	}
	return i.object(), nil
}
