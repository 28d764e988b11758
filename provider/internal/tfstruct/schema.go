package tfstruct

import (
	"context"
	"encoding"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Schema has attributes by name.
type Schema = map[string]schema.Attribute

// Described returns the fields of a struct that have a description.
func Described(whole reflect.Type, docs catalog.Docs) field.Fields {
	return field.Of(whole).Where(func(f field.Field) bool { return docs[f.Name] != "" })
}

// Attributes has the role and the validators that each field's tag and type give it.
func Attributes(fields field.Fields, docs catalog.Docs) Schema {
	all := Schema{}
	for _, f := range fields {
		all[f.Name] = attribute(f, f.Name, docs, traits{
			required: f.Has(field.Required), optional: f.Has(field.Optional, field.Needed, field.Importable, field.Default),
			computed: f.Has(field.Importable, field.Default, field.Computed, field.Output), writeOnly: f.WriteOnly, validators: validatorsOf(f, fields),
		})
	}
	return all
}

// Outputs makes every field computed.
func Outputs(fields field.Fields, docs catalog.Docs) Schema { return outputs(fields, "", docs) }

func outputs(fields field.Fields, prefix string, docs catalog.Docs) Schema {
	all := Schema{}
	for _, f := range fields {
		all[f.Name] = attribute(f, prefix+f.Name, docs, traits{computed: true})
	}
	return all
}

type traits struct {
	required, optional, computed, writeOnly bool
	validators                              []validator.Describer
}

// attribute takes the field's name in docs. A struct can only be an output.
func attribute(f field.Field, name string, docs catalog.Docs, t traits) schema.Attribute {
	doc, sensitive := docs[name], t.writeOnly || f.Has(field.Sensitive)
	switch of := f.Type; {
	case doc == "":
		panic("the attribute " + name + " has no description")
	case of == dynamicType:
		return schema.DynamicAttribute{Required: t.required, Optional: t.optional, MarkdownDescription: doc}
	case of.Kind() == reflect.Struct:
		return schema.SingleNestedAttribute{Computed: true, Attributes: outputs(field.Of(of), name+".", docs), MarkdownDescription: doc}
	case of.Kind() == reflect.Slice && of.Elem().Kind() == reflect.Struct:
		element := schema.NestedAttributeObject{Attributes: outputs(field.Of(of.Elem()), name+".", docs)}
		return schema.ListNestedAttribute{Computed: true, NestedObject: element, MarkdownDescription: doc}
	}
	switch of := typeOf(f.Type).(type) {
	case types.ListType:
		return schema.ListAttribute{
			Required: t.required, Optional: t.optional, Computed: t.computed, WriteOnly: t.writeOnly, Sensitive: sensitive,
			MarkdownDescription: doc, Validators: as[validator.List](t.validators), ElementType: of.ElemType,
		}
	case types.MapType:
		return schema.MapAttribute{
			Required: t.required, Optional: t.optional, Computed: t.computed, WriteOnly: t.writeOnly, Sensitive: sensitive,
			MarkdownDescription: doc, Validators: as[validator.Map](t.validators), ElementType: of.ElemType,
		}
	case basetypes.BoolType:
		return schema.BoolAttribute{
			Required: t.required, Optional: t.optional, Computed: t.computed, WriteOnly: t.writeOnly, Sensitive: sensitive,
			MarkdownDescription: doc, Validators: as[validator.Bool](t.validators),
		}
	case basetypes.Int64Type:
		return schema.Int64Attribute{
			Required: t.required, Optional: t.optional, Computed: t.computed, WriteOnly: t.writeOnly, Sensitive: sensitive,
			MarkdownDescription: doc, Validators: as[validator.Int64](t.validators),
		}
	}
	return schema.StringAttribute{
		Required: t.required, Optional: t.optional, Computed: t.computed, WriteOnly: t.writeOnly, Sensitive: sensitive,
		MarkdownDescription: doc, Validators: as[validator.String](t.validators),
	}
}

func typeOf(of reflect.Type) attr.Type {
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		return typeOf(of.Elem())
	case kind == reflect.String || isBytes(of) || of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return types.StringType
	case kind == reflect.Bool:
		return types.BoolType
	case kind == reflect.Int || kind == reflect.Int64:
		return types.Int64Type
	case kind == reflect.Slice:
		return types.ListType{ElemType: typeOf(of.Elem())}
	case kind == reflect.Map:
		return types.MapType{ElemType: typeOf(of.Elem())}
	}
	panic("no attribute can hold a " + of.String())
}

// as picks the validators that serve one type of attribute. Those of the library that relate attributes serve them all.
func as[V any](all []validator.Describer) (picked []V) {
	for _, one := range all {
		if v, serves := one.(V); serves {
			picked = append(picked, v)
		}
	}
	return picked
}

func validatorsOf(f field.Field, siblings field.Fields) []validator.Describer {
	all := []validator.Describer{fieldCheck{f}}
	if !f.Has(field.Nullable) {
		all = append(all, listvalidator.NoNullValues())
	}
	if f.Has(field.ByHost) {
		all = append(all, mapvalidator.NoNullValues())
	}
	relate := func(option field.Option, relation func(...path.Expression) validator.String) {
		others := siblings.Where(func(other field.Field) bool { return slices.Contains(f.Args(option), other.Name) })
		if len(others) > 0 {
			all = append(all, relation(check.Siblings(others.Names()...)...))
		}
	}
	relate(field.Conflicts, stringvalidator.ConflictsWith)
	relate(field.OneOf, stringvalidator.ExactlyOneOf)
	relate(field.Requires, stringvalidator.AlsoRequires)
	return all
}

// fieldCheck has a field's type validate what is known of its attribute.
type fieldCheck struct{ field.Field }

func (fieldCheck) Description(context.Context) string         { return "" }
func (fieldCheck) MarkdownDescription(context.Context) string { return "" }

func (c fieldCheck) ValidateString(ctx context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if c.Has(field.Rendered) {
		var render types.Bool
		if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("render"), &render)...); render.IsUnknown() || render.ValueBool() {
			return // The rules are for what it gives.
		}
	}
	c.validate(ctx, req.Path, req.ConfigValue, &resp.Diagnostics)
}

func (c fieldCheck) ValidateInt64(ctx context.Context, req validator.Int64Request, resp *validator.Int64Response) {
	c.validate(ctx, req.Path, req.ConfigValue, &resp.Diagnostics)
}

func (c fieldCheck) ValidateList(ctx context.Context, req validator.ListRequest, resp *validator.ListResponse) {
	for i, element := range req.ConfigValue.Elements() {
		if !element.IsNull() && !element.IsUnknown() {
			c.validate(ctx, req.Path.AtListIndex(i), types.ListValueMust(element.Type(ctx), []attr.Value{element}), &resp.Diagnostics)
		}
	}
}

func (c fieldCheck) ValidateMap(ctx context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	for key, element := range req.ConfigValue.Elements() {
		if !element.IsNull() && !element.IsUnknown() {
			c.validate(ctx, req.Path.AtMapKey(key), types.MapValueMust(element.Type(ctx), map[string]attr.Value{key: element}), &resp.Diagnostics)
		}
	}
}

func (c fieldCheck) validate(ctx context.Context, at path.Path, value attr.Value, diagnostics *diag.Diagnostics) {
	if value.IsNull() || value.IsUnknown() {
		return
	}
	raw, _ := value.ToTerraformValue(ctx) // It came from one.
	decoded := reflect.New(c.Type).Elem()
	err := decodeField(c.Field, raw, decoded)
	if err == nil {
		err = c.CheckConfig(decoded)
	}
	if err == nil {
		return
	}
	problem := check.Invalid(at, err)
	if c.Has(field.Credentials) {
		problem = diag.NewErrorDiagnostic(problem.Summary(), problem.Detail()) // With a path, Terraform would quote the source.
	}
	diagnostics.Append(problem)
}
