package blocks

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/schemas/lists"
)

// builder makes the nodes of one instance.
type builder struct {
	name  string
	names Names
}

func (b builder) body(schema *tfjson.SchemaBlock, d engine.Data, indent string) []*node {
	nodes := b.attributes(schema.Attributes, d, indent)
	for _, name := range lists.Keys(schema.NestedBlocks) {
		kind, value := schema.NestedBlocks[name], d.Field(name)
		if value.Value == nil || kind.Block.Deprecated && kind.MinItems == 0 {
			continue
		}
		add := func(label string, one engine.Data) {
			children := b.body(kind.Block, one, indent+hcltext.Step)
			nodes = append(nodes, &node{
				name: name, head: name + label + " {", children: children, tail: "}",
				isBlock: true, optional: kind.MinItems == 0, empty: len(children) == 0,
			})
		}
		switch kind.NestingMode {
		case tfjson.SchemaNestingModeList, tfjson.SchemaNestingModeSet:
			for _, element := range value.Elements() {
				add("", element)
			}
		case tfjson.SchemaNestingModeMap:
			for _, key := range value.Keys() {
				add(" "+hcltext.Quote(key), value.Field(key))
			}
		default:
			add("", value)
		}
	}
	return nodes
}

// attributes puts first what is required, and last what takes several lines.
func (b builder) attributes(schemas map[string]*tfjson.SchemaAttribute, d engine.Data, indent string) []*node {
	var required, optional, long []*node
	for _, name := range lists.Keys(schemas) {
		schema, value := schemas[name], d.Field(name)
		isOwnID := name == "id" && indent == hcltext.Step && schema.Computed
		if !schema.Required && (!schema.Optional || schema.Deprecated || schema.WriteOnly || isOwnID || value.Value == nil) {
			continue
		}
		switch n := b.attribute(name, schema, value, indent); {
		case n.tail != "" || strings.Contains(n.head, "\n"):
			long = append(long, n)
		case schema.Required:
			required = append(required, n)
		default:
			optional = append(optional, n)
		}
	}
	return slices.Concat(required, optional, long)
}

func (b builder) attribute(name string, schema *tfjson.SchemaAttribute, d engine.Data, indent string) *node {
	n := &node{name: name, optional: !schema.Required, computed: schema.Computed}
	nested := schema.AttributeNestedType
	switch {
	case schema.Sensitive && schema.Computed:
		return &node{head: "# " + name + " is sensitive. Unset, the provider chooses it."}
	case schema.Sensitive || schema.WriteOnly || d.Sensitive == true || nested == nil && d.HasSensitive():
		variable := b.names.Take("var", b.name+"_"+name)
		n.head, n.variable = name+" = var."+variable, declare(variable, schema)
		n.empty = d.Value == ""
	case nested != nil && d.Value != nil:
		b.nest(n, name+" = ", nested, d, indent)
	default:
		source := hcltext.Value(engine.Value(d.Value), indent)
		n.head, n.empty = name+" = "+source, slices.Contains([]string{`""`, "0", "false", "[]", "{}"}, source)
	}
	return n
}

func (b builder) nest(n *node, lead string, schema *tfjson.SchemaNestedAttributeType, d engine.Data, indent string) {
	inner := indent + hcltext.Step
	object := func(lead, end string, one engine.Data) *node {
		if one.Value == nil {
			return &node{head: lead + "null" + end}
		}
		return &node{head: lead + "{", children: b.attributes(schema.Attributes, one, inner+hcltext.Step), tail: "}" + end}
	}
	brackets := "{}"
	switch schema.NestingMode {
	case tfjson.SchemaNestingModeList, tfjson.SchemaNestingModeSet:
		brackets = "[]"
		for _, element := range d.Elements() {
			n.children = append(n.children, object("", ",", element))
		}
	case tfjson.SchemaNestingModeMap:
		for _, key := range d.Keys() {
			n.children = append(n.children, object(hcltext.Key(key)+" = ", "", d.Field(key)))
		}
	default:
		n.children = b.attributes(schema.Attributes, d, inner)
	}
	n.empty = len(n.children) == 0
	if n.empty {
		n.head = lead + brackets
	} else {
		n.head, n.tail = lead+brackets[:1], brackets[1:]
	}
}

func declare(variable string, schema *tfjson.SchemaAttribute) string {
	kind := "any"
	if schema.AttributeType != cty.NilType {
		kind = typeexpr.TypeString(schema.AttributeType)
	}
	lines := []string{"variable " + hcltext.Quote(variable) + " {", "type = " + kind, "sensitive = true"}
	if schema.WriteOnly {
		lines = append(lines, "ephemeral = true")
	}
	return strings.Join(append(lines, "}"), "\n")
}
