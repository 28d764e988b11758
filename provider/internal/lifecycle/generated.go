package lifecycle

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/tfvalue"
)

// keepImportedJSON takes back what -generate-config-out does to text that is JSON.
// Both engines write it as a call of jsonencode, which loses its layout and its final newline.
func keepImportedJSON(config, imported tfvalue.Values) {
	for name, value := range config {
		if value.Type().Is(tftypes.String) && isReencoding(config.Text(name), imported.Text(name)) {
			config[name] = imported[name]
		}
	}
}

// isReencoding reports whether text is what jsonencode makes of the JSON in original.
func isReencoding(text, original string) bool {
	if text == original || !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") && text != "null" {
		return false
	}
	value, isJSON := decodeJSON(text)
	if encoded, err := json.Marshal(value); !isJSON || err != nil || string(encoded) != text {
		return false
	}
	originalValue, isJSON := decodeJSON(original)
	return isJSON && sameJSON(value, originalValue)
}

func decodeJSON(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid([]byte(text)) && decoder.Decode(&value) == nil
	return value, ok
}

func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, alike := b.(map[string]any)
		return alike && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, alike := b.([]any)
		return alike && slices.EqualFunc(a, b, sameJSON)
	case json.Number:
		const terraformPrecision = 512
		b, _ := b.(json.Number)
		x, xOK := new(big.Float).SetPrec(terraformPrecision).SetString(a.String())
		y, yOK := new(big.Float).SetPrec(terraformPrecision).SetString(b.String())
		return xOK && yOK && x.Cmp(y) == 0
	}
	return a == b
}
