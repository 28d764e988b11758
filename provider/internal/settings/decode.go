package settings

import (
	"encoding/json"
	"math/big"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// decode fills target through its JSON tags, leaving out what is null or unknown.
// It calls unknown with the attribute names and map keys that lead to each unknown value.
func decode(config tftypes.Value, target *block, unknown func(steps []string)) error {
	encoded, err := json.Marshal(plain(config, nil, unknown))
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, target)
}

// Plain converts a known value to what JSON decodes into, with json.Number. Objects lose their null attributes.
func Plain(value tftypes.Value) any { return plain(value, nil, func([]string) {}) }

func plain(value tftypes.Value, steps []string, unknown func([]string)) any {
	if !value.IsKnown() {
		unknown(steps)
		return nil
	}
	if value.IsNull() {
		return nil
	}
	var (
		text     string
		flag     bool
		number   big.Float
		elements []tftypes.Value
		fields   map[string]tftypes.Value
	)
	switch {
	case value.As(&text) == nil:
		return text
	case value.As(&fields) == nil:
		object := make(map[string]any, len(fields))
		for name, field := range fields {
			if converted := plain(field, append(steps, name), unknown); converted != nil {
				object[name] = converted
			}
		}
		return object
	case value.As(&elements) == nil:
		list := make([]any, len(elements))
		for i, element := range elements {
			list[i] = plain(element, steps, unknown)
		}
		return list
	case value.As(&flag) == nil:
		return flag
	case value.As(&number) == nil:
		return json.Number(number.Text('f', -1))
	}
	return nil
}
