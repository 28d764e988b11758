package render

import (
	"errors"
	"math/big"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/boolvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/lists"
)

// Attributes are those that give a template its variables.
func Attributes() map[string]schema.Attribute {
	files := func(description string) schema.Attribute {
		return schema.ListAttribute{Optional: true, ElementType: types.StringType, Validators: check.Each(checkPath), MarkdownDescription: description}
	}
	return map[string]schema.Attribute{
		"vars": schema.DynamicAttribute{
			Optional: true, MarkdownDescription: "An object of variables for the template, which beat those of the inventory. Its strings are data, and are not rendered.",
		},
		"vars_files":     files("YAML files of variables, such as a role's `vars/main.yml`. They beat the inventory, and yield to `vars`. The last wins."),
		"defaults_files": files("YAML files of variables that yield to all others, such as a role's `defaults/main.yml`. The last wins."),
	}
}

func checkPath(path string) error {
	if path == "" {
		return errors.New("must not be empty")
	}
	return nil
}

// Switch is the attribute render, which makes a template of another.
func Switch(rendered string) schema.Attribute {
	return schema.BoolAttribute{
		Optional: true, Validators: []validator.Bool{boolvalidator.AlsoRequires(check.Siblings(rendered)...)},
		MarkdownDescription: "Takes the text of `" + rendered + "` as a [Jinja template](../guides/templates.md), and renders it for each host.",
	}
}

var (
	variables = lists.Keys(Attributes())
	// inputs are the attributes that a text may follow from, beside the one that it is for.
	inputs = append([]string{"template", "render"}, variables...)
)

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
	if !has {
		return nil
	}
	if given.IsKnown() && !given.IsNull() && !given.Type().Is(tftypes.Object{}) && !given.Type().Is(tftypes.Map{}) {
		return report.Invalid("vars", errors.New("must be an object, such as { port = 80 }"))
	}
	needed := "render"
	if _, has := values["template"]; has {
		needed = "template"
	}
	for _, name := range variables {
		if values[name].IsKnown() && !values[name].IsNull() && values[needed].IsNull() {
			return report.Invalid(name, errors.New("needs "+needed))
		}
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
