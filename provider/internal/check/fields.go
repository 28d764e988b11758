package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// Fields validates a map of strings that stands for an object: it has only these names, and each accepts its value.
func Fields(accepts map[string]func(string) error) []validator.Map {
	return []validator.Map{fieldsCheck(accepts)}
}

type fieldsCheck map[string]func(string) error

func (fieldsCheck) Description(context.Context) string         { return "" }
func (fieldsCheck) MarkdownDescription(context.Context) string { return "" }

func (accepts fieldsCheck) ValidateMap(ctx context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	for name, element := range req.ConfigValue.Elements() {
		if accepts[name] == nil {
			resp.Diagnostics.Append(Invalid(req.Path, fmt.Errorf("has no attribute %q; it takes %s", name, strings.Join(slices.Sorted(maps.Keys(accepts)), ", "))))
			continue
		}
		var found validator.StringResponse
		stringCheck(accepts[name]).ValidateString(ctx, validator.StringRequest{Path: req.Path.AtName(name), ConfigValue: element.(types.String)}, &found)
		resp.Diagnostics.Append(found.Diagnostics...)
	}
}
