// Package declare derives a kind's Terraform resource from its declaration in package kinds.
//
// Most kinds need nothing more. One that does has a model: a struct that embeds [Base], has a tagged field for each attribute
// that is not simply a field of the spec, and overrides the methods of lifecycle.Model in which it differs.
package declare

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/tfstruct"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// EnsureDoc describes the attribute ensure of every kind.
const EnsureDoc = "`present` (the default) or `absent`."

// Resource is a kind as Terraform sees it.
type Resource struct {
	*catalog.Kind
	// Attributes are the kind's own, whichever struct has them.
	Attributes field.Fields
	New        func() resource.Resource

	// The attributes by where they are kept. A field of the model hides that of the spec.
	inSpec, inModel, inState field.Fields
	// The attributes of the spec by what their tags ask for, so that no call searches them all.
	keys, needed, adjusted, byHost field.Fields
	// rendered is lifecycle.Definition.Rendered.
	rendered string
}

// NoMemo is the memo of a kind that needs none.
type NoMemo struct{}

// Plain makes the resource of a kind that has no model.
func Plain(kind *catalog.Kind) *Resource {
	return build(kind, new(Base[schemas.Spec, any, NoMemo]), nil, nil)
}

// Custom makes the resource of a kind that has a model, of which it takes an empty one. docs describe the model's attributes,
// and overrides take the place of derived ones.
func Custom[Spec schemas.Spec, State, Memo any](empty model[Spec, State, Memo], docs catalog.Docs, overrides tfstruct.Schema) *Resource {
	var spec Spec
	return build(catalog.Lookup(spec.Kind()), empty, docs, overrides)
}

type model[Spec schemas.Spec, State, Memo any] interface {
	lifecycle.Model[Spec, State, Memo]
	Bind(kind *Resource, model any)
}

// Pacer is a model with a lifecycle.Definition.RollsOut.
type Pacer interface {
	Pace(attributes tfvalue.Values) tfvalue.Values
}

func build[Spec schemas.Spec, State, Memo any](kind *catalog.Kind, empty model[Spec, State, Memo], docs catalog.Docs, overrides tfstruct.Schema) *Resource {
	modelType := reflect.TypeOf(empty).Elem()
	r := &Resource{Kind: kind, inModel: field.Of(modelType).Attributes(), inState: field.Of(kind.State).With(field.Output)}
	r.inSpec = field.Of(kind.Spec).Attributes().Where(func(f field.Field) bool { return !slices.Contains(r.inModel.Names(), f.Name) })
	r.keys, r.needed, r.byHost = r.inSpec.With(field.Key), r.inSpec.With(field.Required, field.Needed), r.inSpec.With(field.ByHost)
	r.adjusted = r.inSpec.With(field.Cleaned, field.ApplyOnly, field.Filled, field.ByHost, field.Rendered)
	r.Attributes = slices.Concat(r.inSpec, r.inModel, r.inState)
	for _, f := range r.byHost {
		r.Attributes = append(r.Attributes, f.PerHost())
	}

	derived := r.Attributes.Where(func(f field.Field) bool { return overrides[f.Name] == nil })
	attributes := tfstruct.Attributes(derived, catalog.Docs{"ensure": EnsureDoc}.With(kind.Resource.Attributes).With(docs))
	maps.Copy(attributes, overrides)
	if rendered := r.inSpec.With(field.Rendered); len(rendered) > 0 {
		r.rendered = rendered[0].Name
		attributes["render"] = render.Switch(r.rendered)
	} else if attributes["template"] != nil {
		r.rendered = r.byHost[0].Name
	}
	if r.rendered != "" {
		maps.Copy(attributes, render.Attributes())
	}
	definition := lifecycle.Definition{
		Name: kind.Name, Description: kind.Resource.Doc, ImportKey: kind.Resource.ImportKey, RunsOnce: kind.Resource.RunsOnce,
		Attributes: attributes, Outputs: r.Attributes.With(field.Output).Names(), Contents: r.Attributes.With(field.Private).Names(),
		Secrets:  r.Attributes.Where(func(f field.Field) bool { return f.Secret }).Names(),
		Rendered: r.rendered, FilledByHost: len(r.Attributes.With(field.Filled)) > 0,
	}
	if paced, is := any(empty).(Pacer); is {
		definition.RollsOut = paced.Pace
	}
	r.New = lifecycle.Resource(definition, func() lifecycle.Model[Spec, State, Memo] {
		m := reflect.New(modelType).Interface().(model[Spec, State, Memo])
		m.Bind(r, m)
		return m
	})
	return r
}

// PrivateKey returns the attribute of the import key that is private content, if there is one.
func (r *Resource) PrivateKey() (field.Field, bool) {
	parts := strings.Split(strings.ToLower(r.Resource.ImportKey), ":")
	return r.Attributes.With(field.Private).Named(parts[len(parts)-1])
}
