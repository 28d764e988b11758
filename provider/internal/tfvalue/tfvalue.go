// Package tfvalue reads and writes the attributes of a Terraform object directly.
// The framework's own accessors walk the whole object for each one, which is slow with a long list of hosts.
package tfvalue

import (
	"maps"
	"strconv"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Values are the attributes of a configuration, a plan, a state or an object in one.
type Values map[string]tftypes.Value

// Of copies the attributes of an object, or the elements of a map.
func Of(object tftypes.Value) Values { return maps.Clone(As[map[string]tftypes.Value](object)) }

// Nulls has a null for each attribute of an object type.
func Nulls(of tftypes.Type) Values {
	v := Values{}
	for name, attributeType := range of.(tftypes.Object).AttributeTypes {
		v[name] = tftypes.NewValue(attributeType, nil)
	}
	return v
}

// Object picks the attributes of an object type.
func (v Values) Object(of tftypes.Type) tftypes.Value {
	attributeTypes := of.(tftypes.Object).AttributeTypes
	picked := make(map[string]tftypes.Value, len(attributeTypes))
	for name := range attributeTypes {
		picked[name] = v[name]
	}
	return tftypes.NewValue(of, picked)
}

// Text is empty for a string that is null or unknown.
func (v Values) Text(name string) string { return As[string](v[name]) }

// SetText sets a string.
func (v Values) SetText(name, text string) { v[name] = tftypes.NewValue(tftypes.String, text) }

// SetNull keeps the attribute's type.
func (v Values) SetNull(name string) { v[name] = tftypes.NewValue(v[name].Type(), nil) }

// SetUnknown keeps the attribute's type.
func (v Values) SetUnknown(name string) {
	v[name] = tftypes.NewValue(v[name].Type(), tftypes.UnknownValue)
}

// NullNames is true for each attribute that is null.
func (v Values) NullNames() map[string]bool {
	names := map[string]bool{}
	for name, value := range v {
		if value.IsNull() {
			names[name] = true
		}
	}
	return names
}

// As converts a value whose type the schema fixes. It returns the zero value for what is null or unknown.
func As[T any](value tftypes.Value) (converted T) {
	if value.IsKnown() {
		_ = value.As(&converted)
	}
	return converted
}

// List makes a list of strings.
func List(texts []string) tftypes.Value {
	elements := make([]tftypes.Value, len(texts))
	for i, text := range texts {
		elements[i] = tftypes.NewValue(tftypes.String, text)
	}
	return tftypes.NewValue(tftypes.List{ElementType: tftypes.String}, elements)
}

// Map makes a map of strings.
func Map(texts map[string]string) tftypes.Value {
	elements := make(map[string]tftypes.Value, len(texts))
	for key, text := range texts {
		elements[key] = tftypes.NewValue(tftypes.String, text)
	}
	return tftypes.NewValue(tftypes.Map{ElementType: tftypes.String}, elements)
}

// Texts reads a map of strings. It is nil if that is null or unknown.
func Texts(value tftypes.Value) map[string]string {
	if !value.IsKnown() || value.IsNull() {
		return nil
	}
	texts := map[string]string{}
	for key, element := range As[map[string]tftypes.Value](value) {
		texts[key] = As[string](element)
	}
	return texts
}

// Parse reads a string, a bool or a whole number.
func Parse(of tftypes.Type, text string) (_ tftypes.Value, err error) {
	var value any = text
	switch {
	case of.Is(tftypes.Bool):
		value, err = strconv.ParseBool(text)
	case of.Is(tftypes.Number):
		value, err = strconv.ParseInt(text, 10, 64)
	}
	return tftypes.NewValue(of, value), err
}
