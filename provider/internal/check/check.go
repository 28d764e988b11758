// Package check turns plain functions into validators of Terraform attributes.
package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/schemas"
)

// String validates a known string with accept, whose error reads on from the attribute's name.
func String(accept func(string) error, more ...validator.String) []validator.String {
	return append([]validator.String{stringCheck(accept)}, more...)
}

// Each validates the known elements of a list of strings, and refuses null ones.
func Each(accept func(string) error, more ...validator.List) []validator.List {
	return append([]validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(stringCheck(accept))}, more...)
}

// Invalid is the error about an attribute's value.
func Invalid(at path.Path, problem error) diag.Diagnostic {
	return diag.NewAttributeErrorDiagnostic(at, "Invalid "+at.String(), fmt.Sprintf("%s: %v.", at, problem))
}

// Siblings names other top-level attributes, for the framework's validators.
func Siblings(names ...string) []path.Expression {
	expressions := make([]path.Expression, len(names))
	for i, name := range names {
		expressions[i] = path.MatchRoot(name)
	}
	return expressions
}

type stringCheck func(string) error

func (stringCheck) Description(context.Context) string         { return "" }
func (stringCheck) MarkdownDescription(context.Context) string { return "" }

func (accept stringCheck) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if err := accept(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.Append(Invalid(req.Path, err))
	}
}

// Duration accepts a positive length of time.
func Duration(text string) error {
	if duration, err := time.ParseDuration(text); err != nil || duration <= 0 {
		return fmt.Errorf(`must be a positive time with its unit, such as "30s" or "5m", not %q`, text)
	}
	return nil
}

// Host accepts [user@]name[:port].
func Host(text string) error {
	if text != "" && text[0] == '@' {
		return fmt.Errorf("%q is a group, which only a list of hosts can name", text)
	}
	_, err := schemas.ParseEndpoint(text)
	return err
}

// HostOrGroup accepts a host or "@group".
func HostOrGroup(text string) error {
	if len(text) > 1 && text[0] == '@' {
		return nil
	}
	_, err := schemas.ParseEndpoint(text)
	return err
}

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
