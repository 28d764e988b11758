package resources

import (
	"maps"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/text/unicode/norm"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

type attributes = map[string]schema.Attribute

func merged(sets ...attributes) attributes {
	all := attributes{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

func required(description string, accept func(string) error) schema.Attribute {
	return schema.StringAttribute{Required: true, MarkdownDescription: description, Validators: check.String(accept)}
}

func optional(description string, accept func(string) error, more ...validator.String) schema.Attribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: check.String(accept, more...)}
}

// importable is optional, and filled in by an import.
func importable(description string, accept func(string) error, more ...validator.String) schema.Attribute {
	return schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: description, Validators: check.String(accept, more...)}
}

func flag(description string) schema.Attribute {
	return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
}

func computedText(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func computedNumber(description string) schema.Attribute {
	return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
}

func computedFlag(description string) schema.Attribute {
	return schema.BoolAttribute{Computed: true, MarkdownDescription: description}
}

func computedTexts(description string) schema.Attribute {
	return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
}

func conflictsWith(names ...string) validator.String {
	return stringvalidator.ConflictsWith(check.Siblings(names...)...)
}

// ensureAttribute gets its default from package lifecycle.
var ensureAttribute = schema.StringAttribute{
	Optional: true, Computed: true, MarkdownDescription: "`present` (the default) or `absent`.",
	Validators: []validator.String{stringvalidator.OneOf(string(schemas.Present), string(schemas.Absent))},
}

func ensureOf(value types.String) schemas.Ensure { return schemas.Ensure(value.ValueString()) }

func presence(exists bool) types.String {
	if exists {
		return types.StringValue(string(schemas.Present))
	}
	return types.StringValue(string(schemas.Absent))
}

// orDigest lets a generated configuration hold the digest that an import has shown.
func orDigest(accept func(string) error) func(string) error {
	return func(text string) error {
		if schemas.IsPrivateDigest(text) {
			return nil
		}
		return accept(text)
	}
}

func isDigest(value types.String) bool { return schemas.IsPrivateDigest(value.ValueString()) }

func inlineSize(text string) error { return kinds.CheckInlineSize(len(text)) }

// isText reports whether Terraform keeps content byte for byte as a string.
func isText(content []byte) bool { return utf8.Valid(content) && norm.NFC.IsNormal(content) }

func textOrNull(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

func isKnown(value attr.Value) bool { return !value.IsNull() && !value.IsUnknown() }

// texts is nil for a null list.
func texts(list types.List) []string {
	if list.IsNull() {
		return nil
	}
	all := make([]string, 0, len(list.Elements()))
	for _, element := range list.Elements() {
		all = append(all, element.(types.String).ValueString())
	}
	return all
}

// textsByKey leaves out null values, as Terraform treats null as unset.
func textsByKey(elements types.Map) map[string]string {
	all := map[string]string{}
	for key, element := range elements.Elements() {
		if !element.IsNull() {
			all[key] = element.(types.String).ValueString()
		}
	}
	return all
}

func textList(texts []string) types.List {
	elements := make([]attr.Value, len(texts))
	for i, text := range texts {
		elements[i] = types.StringValue(text)
	}
	return types.ListValueMust(types.StringType, elements)
}

func textMap(texts map[string]string) types.Map {
	elements := make(map[string]attr.Value, len(texts))
	for key, text := range texts {
		elements[key] = types.StringValue(text)
	}
	return types.MapValueMust(types.StringType, elements)
}

// noMemo is the memo of a kind that needs none.
type noMemo struct{}
