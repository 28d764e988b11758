package engine

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"
)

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
