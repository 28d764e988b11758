// Package hcltext writes values as HCL source that evaluates to exactly those values, laid out as
// terraform fmt would. The source holds no control character but newlines and tabs.
package hcltext

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Step is one level of indentation.
const Step = "  "

// listWidth is the length up to which a list of plain values stays on one line.
const listWidth = 80

// Attribute is a name, and the source of its expression.
type Attribute struct{ Name, Source string }

// Value writes a known value for an attribute whose line starts with indent. Text of several
// lines becomes a heredoc where one can hold it, so a newline must follow the result.
func Value(value cty.Value, indent string) string {
	switch kind := value.Type(); {
	case value.IsNull():
	case kind == cty.String:
		if text := value.AsString(); strings.Count(text, "\n") > 1 {
			if heredoc, exact := (Heredoc{Marker: "EOT", Indent: indent + Step, MarkerIndent: indent}).Write(text); exact {
				return heredoc
			}
		}
	case kind.IsPrimitiveType() || value.LengthInt() == 0:
	case kind.IsObjectType() || kind.IsMapType():
		var attributes []Attribute
		for key, element := range value.Elements() {
			attributes = append(attributes, Attribute{Key(key.AsString()), Value(element, indent+Step)})
		}
		return "{\n" + Attributes(attributes, indent+Step) + indent + "}"
	default:
		return list(value, indent)
	}
	return Inline(value)
}

// Element is Value for a place where more follows on the line, such as a comma.
func Element(value cty.Value, indent string) string {
	if value.Type() == cty.String {
		return Inline(value)
	}
	return Value(value, indent)
}

func list(value cty.Value, indent string) string {
	var lines strings.Builder
	for _, element := range value.Elements() {
		lines.WriteString(indent + Step + Element(element, indent+Step) + ",\n")
	}
	if plain := strings.Count(lines.String(), "\n") == value.LengthInt(); plain {
		if inline := Inline(value); len(inline) <= listWidth {
			return inline
		}
	}
	return "[\n" + lines.String() + indent + "]"
}

// Inline writes a known value on one line.
func Inline(value cty.Value) string {
	kind := value.Type()
	if value.IsNull() || kind.IsPrimitiveType() {
		return string(hclwrite.TokensForValue(value).Bytes())
	}
	keyed := kind.IsObjectType() || kind.IsMapType()
	var parts []string
	for key, element := range value.Elements() {
		part := Inline(element)
		if keyed {
			part = Key(key.AsString()) + " = " + part
		}
		parts = append(parts, part)
	}
	switch {
	case !keyed:
		return "[" + strings.Join(parts, ", ") + "]"
	case len(parts) == 0:
		return "{}"
	}
	return "{ " + strings.Join(parts, ", ") + " }"
}

// Key writes a key of an object, bare if it can be.
func Key(name string) string {
	if hclsyntax.ValidIdentifier(name) && name != "for" && !strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return name
	}
	return Quote(name)
}

// Attributes writes a line for each attribute, with the equals signs of neighbours aligned.
func Attributes(attributes []Attribute, indent string) string {
	var lines strings.Builder
	for len(attributes) > 0 {
		run, width := 0, 0
		for ; run < len(attributes) && !opensBracket(attributes[run].Source); run++ {
			width = max(width, utf8.RuneCountInString(attributes[run].Name))
		}
		run = max(run, 1)
		for _, attribute := range attributes[:run] {
			padding := strings.Repeat(" ", max(0, width-utf8.RuneCountInString(attribute.Name)))
			lines.WriteString(indent + attribute.Name + padding + " = " + attribute.Source + "\n")
		}
		attributes = attributes[run:]
	}
	return lines.String()
}

// opensBracket reports whether the source goes on past its line, other than as a heredoc.
func opensBracket(source string) bool {
	return strings.Contains(source, "\n") && !strings.HasPrefix(source, "<<")
}
