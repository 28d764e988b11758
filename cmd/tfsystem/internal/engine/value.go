package engine

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Data is a part of a plan's or a state's values, beside the same part of the trees that mark what is unknown and sensitive.
type Data struct{ Value, Unknown, Sensitive any }

// Field is an attribute of an object, or an element of a map.
func (d Data) Field(name string) Data {
	return d.child(func(tree any) any {
		fields, _ := tree.(map[string]any)
		return fields[name]
	})
}

// Keys are those of an object or a map, sorted.
func (d Data) Keys() []string {
	fields, _ := d.Value.(map[string]any)
	return slices.Sorted(maps.Keys(fields))
}

// Elements are those of a list or a set.
func (d Data) Elements() (all []Data) {
	values, _ := d.Value.([]any)
	for i := range values {
		all = append(all, d.child(func(tree any) any {
			if elements, _ := tree.([]any); i < len(elements) {
				return elements[i]
			}
			return nil
		}))
	}
	return all
}

func (d Data) child(pick func(tree any) any) Data {
	child := Data{pick(d.Value), pick(d.Unknown), pick(d.Sensitive)}
	if d.Sensitive == true {
		child.Sensitive = true
	}
	return child
}

// HasSensitive reports whether any part is sensitive.
func (d Data) HasSensitive() bool {
	marks := Data{Value: d.Sensitive, Sensitive: d.Sensitive}
	return d.Sensitive == true || slices.ContainsFunc(marks.Elements(), Data.HasSensitive) ||
		slices.ContainsFunc(marks.Keys(), func(key string) bool { return marks.Field(key).HasSensitive() })
}

// Value converts a value of a plan or a state. As in HCL's own literals, every
// sequence becomes a tuple and every mapping an object.
func Value(decoded any) cty.Value {
	switch decoded := decoded.(type) {
	case string:
		return cty.StringVal(decoded)
	case bool:
		return cty.BoolVal(decoded)
	case float64:
		return cty.NumberFloatVal(decoded)
	case json.Number:
		if number, err := cty.ParseNumberVal(decoded.String()); err == nil {
			return number
		}
		return cty.StringVal(decoded.String()) // its exponent is out of range
	case []any:
		elements := make([]cty.Value, len(decoded))
		for i, element := range decoded {
			elements[i] = Value(element)
		}
		return cty.TupleVal(elements)
	case map[string]any:
		attributes := make(map[string]cty.Value, len(decoded))
		for name, attribute := range decoded {
			attributes[name] = Value(attribute)
		}
		return cty.ObjectVal(attributes)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}
