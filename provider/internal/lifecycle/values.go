package lifecycle

import (
	"maps"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// values are the top-level attributes of a configuration, a plan or a state.
// Working on them directly spares the framework's walk of the whole object for each one.
type values map[string]tftypes.Value

func valuesOf(object tftypes.Value) values {
	var attributes map[string]tftypes.Value
	_ = object.As(&attributes) // Terraform sends an object or null, which leaves none.
	return maps.Clone(attributes)
}

// object takes from v the attributes of a type.
func (v values) object(of tftypes.Type) tftypes.Value {
	attributeTypes := of.(tftypes.Object).AttributeTypes
	picked := make(map[string]tftypes.Value, len(attributeTypes))
	for name := range attributeTypes {
		picked[name] = v[name]
	}
	return tftypes.NewValue(of, picked)
}

// text is empty for a string that is null or unknown.
func (v values) text(name string) string { return as[string](v[name]) }

func (v values) texts(name string) []string {
	elements := as[[]tftypes.Value](v[name])
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = as[string](element)
	}
	return texts
}

func (v values) setText(name, text string) { v[name] = tftypes.NewValue(tftypes.String, text) }
func (v values) setNull(name string)       { v[name] = tftypes.NewValue(v[name].Type(), nil) }
func (v values) setUnknown(name string) {
	v[name] = tftypes.NewValue(v[name].Type(), tftypes.UnknownValue)
}

func (v values) nullNames() map[string]bool {
	names := map[string]bool{}
	for name, value := range v {
		if value.IsNull() {
			names[name] = true
		}
	}
	return names
}

func (v values) known() bool {
	for _, value := range v {
		if !value.IsFullyKnown() {
			return false
		}
	}
	return true
}

// as is the zero value for what is null or unknown.
func as[T any](value tftypes.Value) (converted T) {
	if value.IsKnown() {
		_ = value.As(&converted) // The schema fixes the type.
	}
	return converted
}

func listOf(texts []string) tftypes.Value {
	elements := make([]tftypes.Value, len(texts))
	for i, text := range texts {
		elements[i] = tftypes.NewValue(tftypes.String, text)
	}
	return tftypes.NewValue(tftypes.List{ElementType: tftypes.String}, elements)
}

func mapOf(texts map[string]string) tftypes.Value {
	elements := make(map[string]tftypes.Value, len(texts))
	for key, text := range texts {
		elements[key] = tftypes.NewValue(tftypes.String, text)
	}
	return tftypes.NewValue(tftypes.Map{ElementType: tftypes.String}, elements)
}

// nulls is an object whose attributes are all null.
func nulls(of tftypes.Type) values {
	v := values{}
	for name, attributeType := range of.(tftypes.Object).AttributeTypes {
		v[name] = tftypes.NewValue(attributeType, nil)
	}
	return v
}
