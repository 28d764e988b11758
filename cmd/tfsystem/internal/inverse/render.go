package inverse

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/schemas/lists"
)

// source keeps to one line in a file from Windows, where a heredoc would put a CR into the value.
func (w *walk) source(value cty.Value, indent string, write func(cty.Value, string) string) string {
	if indent == oneLine || w.file.isCRLF() {
		return hcltext.Inline(value)
	}
	return write(value, indent)
}

// assignment pads the name to width where it has a line of its own.
func (w *walk) assignment(name string, width int, value cty.Value) func(indent string) string {
	return func(indent string) string {
		if indent == oneLine {
			return name + " = " + hcltext.Inline(value)
		}
		return fmt.Sprintf("%-*s = %s", max(width, 0), name, w.source(value, indent, hcltext.Value))
	}
}

func (w *walk) blockSource(name string, as *shape, object cty.Value, indent string) string {
	inner, fields := indent+hcltext.Step, object.AsValueMap()
	var attributes []hcltext.Attribute
	var nested string
	for _, name := range lists.Keys(fields) {
		switch field, value := as.child(name), fields[name]; {
		case field.zeroIsUnset && isZero(value):
		case !field.isBlock:
			attributes = append(attributes, hcltext.Attribute{Name: name, Source: w.source(value, inner, hcltext.Value)})
		case field.element == nil:
			nested += inner + w.blockSource(name, field, value, inner) + "\n"
		default:
			for _, element := range elementsOf(value) {
				nested += inner + w.blockSource(name, field.element, element, inner) + "\n"
			}
		}
	}
	if len(attributes) == 0 && nested == "" {
		return name + " {}"
	}
	return name + " {\n" + hcltext.Attributes(attributes, inner) + nested + indent + "}"
}
