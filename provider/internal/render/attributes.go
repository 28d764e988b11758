package render

import (
	"errors"
	"math/big"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/boolvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/lists"
)

// VarsDoc describes the attribute vars.
const VarsDoc = "An object of variables for the template, which beat those of the inventory. Its strings are data, and are not rendered."

// Attributes are those of a kind that can render one of its own.
func Attributes(rendered string) map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"render": schema.BoolAttribute{
			Optional: true, Validators: []validator.Bool{boolvalidator.AlsoRequires(check.Siblings(rendered)...)},
			MarkdownDescription: "Takes the text of `" + rendered + "` as a [Jinja template](../guides/templates.md), and renders it for each host.",
		},
		"vars": schema.DynamicAttribute{Optional: true, MarkdownDescription: VarsDoc},
	}
}

// inputs are the attributes that a text may follow from, beside the one that it is for.
var inputs = []string{"template", "render", "vars", "vars_files", "defaults_files"}

// IsSet reports whether a resource has a template, or may turn out to.
func IsSet(values tfvalue.Values) bool {
	if template, has := values["template"]; has {
		return !template.IsNull()
	}
	render, has := values["render"]
	return has && (!render.IsKnown() || tfvalue.As[bool](render))
}

// IsKnown reports whether all of the attributes that go into the text are.
func IsKnown(values tfvalue.Values, rendered string) bool {
	for _, name := range append([]string{rendered}, inputs...) {
		if value, has := values[name]; has && !value.IsFullyKnown() {
			return false
		}
	}
	return true
}

// Settle makes the attributes those of a resource that has one host's text, and no template.
func Settle(values tfvalue.Values, rendered, text string) {
	for _, name := range inputs {
		if _, has := values[name]; has {
			values.SetNull(name)
		}
	}
	values.SetText(rendered, text)
}

// Check refuses variables that nothing would read.
func Check(values tfvalue.Values) diag.Diagnostics {
	given, has := values["vars"]
	_, isFile := values["template"]
	switch {
	case !has || given.IsNull() || !given.IsKnown():
	case !given.Type().Is(tftypes.Object{}) && !given.Type().Is(tftypes.Map{}):
		return report.Invalid("vars", errors.New("must be an object, such as { port = 80 }"))
	case !isFile && values["render"].IsNull():
		return report.Invalid("vars", errors.New("needs render = true"))
	}
	return nil
}

// IsPath tells the two forms of the attribute template apart.
func IsPath(template string) bool {
	isJinja := strings.Contains(template, "{{") || strings.Contains(template, "{%") || strings.Contains(template, "{#")
	return template != "" && !isJinja && !strings.Contains(template, "\n")
}

// valueOf converts a known value. Terraform's objects have no order, so their keys are sorted.
func valueOf(value tftypes.Value) vars.Value {
	switch of := value.Type(); {
	case value.IsNull():
		return nil
	case of.Is(tftypes.String):
		return tfvalue.As[string](value)
	case of.Is(tftypes.Bool):
		return tfvalue.As[bool](value)
	case of.Is(tftypes.Number):
		number := tfvalue.As[big.Float](value)
		if whole, accuracy := number.Int64(); accuracy == big.Exact {
			return whole
		} else if number.IsInt() {
			return vars.Refused{Err: errors.New("a whole number in vars has more than 64 bits; pass it as a string")}
		}
		fraction, _ := number.Float64()
		return fraction
	case of.Is(tftypes.Object{}) || of.Is(tftypes.Map{}):
		dict, elements := &vars.Dict{}, tfvalue.Of(value)
		for _, key := range lists.Keys(elements) {
			dict.Set(key, valueOf(elements[key]))
		}
		return dict
	}
	list := []vars.Value{}
	for _, element := range tfvalue.As[[]tftypes.Value](value) {
		list = append(list, valueOf(element))
	}
	return list
}
