package lifecycle

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Outline is what a program that writes configuration must know of a kind.
type Outline struct {
	Name string
	// ImportKey is as in Definition, and empty if the kind cannot be imported.
	ImportKey  string
	Attributes map[string]Trait
}

// Trait is what a block can do with an attribute.
type Trait struct {
	Configurable, Computed bool
}

func (m *managed) self() *managed { return m }

func kindOf(r resource.Resource) *kind { return r.(interface{ self() *managed }).self().kind }

// OutlineOf describes what Resource has made.
func OutlineOf(r resource.Resource) Outline {
	k := kindOf(r)
	outline := Outline{Name: k.Name, Attributes: map[string]Trait{}}
	if _, imports := k.newAdapter().model().(Importer); imports {
		outline.ImportKey = k.ImportKey
	}
	for name, a := range k.whole.Attributes {
		outline.Attributes[name] = Trait{Configurable: a.IsRequired() || a.IsOptional(), Computed: a.IsComputed()}
	}
	return outline
}

// Import returns the state that Terraform would get for an id. What a host has to say comes as a *schemas.Failure.
// With reveal, private content is in it and not its digest.
func (s *Session) Import(ctx context.Context, r resource.Resource, id string, reveal bool) (tftypes.Value, error) {
	m := &managed{kind: kindOf(r), session: s}
	i, diagnostics := m.beginImport(ctx, id, func(i *instance) error { return i.readImportID(ctx, id) })
	if !diagnostics.HasError() {
		diagnostics = i.finishImport(ctx)
		if failure := i.Host(i.SingleHost()).Observed.Problem; failure != nil {
			return tftypes.Value{}, failure
		}
		diagnostics.Append(i.modelToValues(ctx)...)
	}
	if diagnostics.HasError() {
		return tftypes.Value{}, errors.New(diagnostics.Errors()[0].Summary())
	}
	if !reveal {
		i.concealPrivate(ctx, nil)
	}
	return i.object(), nil
}
