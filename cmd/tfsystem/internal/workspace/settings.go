package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
)

// settings returns the attributes of the module's provider block that has no alias. Only those that are not literals cost a run of the engine.
// If attributes are named, the others of those are left out.
func (o Options) settings(ctx context.Context, root *module.Module, only []string) (map[string]any, error) {
	settings, computed := map[string]any{}, map[string]string{}
	for _, block := range root.Blocks("provider", "system") {
		if block.Body.Attributes["alias"] != nil {
			continue
		}
		for name, attribute := range block.Body.Attributes {
			delete(computed, name)
			switch value, isLiteral := module.Literal(attribute.Expr); {
			case isLiteral && value.IsNull():
				delete(settings, name)
			case isLiteral:
				settings[name] = ctyjson.SimpleJSONValue{Value: value}
			case only == nil || slices.Contains(only, name):
				computed[name] = name + " = " + oneLine(block.File, attribute.Expr)
			}
		}
	}
	if len(computed) == 0 {
		return settings, nil
	}
	e, err := o.Engine.Find()
	if err == nil {
		err = e.Evaluate(ctx, "{ "+strings.Join(slices.Sorted(maps.Values(computed)), ", ")+" }", &settings)
	}
	if err != nil {
		return nil, fmt.Errorf("the provider's %s: %w", strings.Join(slices.Sorted(maps.Keys(computed)), ", "), err)
	}
	return settings, nil
}

// oneLine writes an expression without its comments and line breaks, as the engine's console needs it.
func oneLine(file *module.File, expression hclsyntax.Expression) string {
	var line strings.Builder
	at := expression.Range().Start.Byte
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics { // The visitor reports nothing.
		span := node.Range()
		if span.Start.Byte < at {
			return nil
		}
		var text string
		switch node := node.(type) {
		case *hclsyntax.ObjectConsExpr: // Its line breaks stand for commas.
			var items []string
			for _, item := range node.Items {
				items = append(items, file.Text(item.KeyExpr.Range())+" = "+oneLine(file, item.ValueExpr))
			}
			text = "{ " + strings.Join(items, ", ") + " }"
		case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
			text = file.Text(span)
			if value, isLiteral := module.Literal(node.(hclsyntax.Expression)); isLiteral {
				text = hcltext.Inline(value)
			}
		default:
			return nil
		}
		line.WriteString(joinLines(file.Source[at:span.Start.Byte]) + text)
		at = span.End.Byte
		return nil
	})
	return line.String() + joinLines(file.Source[at:expression.Range().End.Byte])
}

// joinLines takes source that has no string in it.
func joinLines(source []byte) string {
	tokens, _ := hclsyntax.LexExpression(source, "", hcl.InitialPos) // It has parsed.
	var words []string
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenComment && token.Type != hclsyntax.TokenNewline {
			words = append(words, string(token.Bytes))
		}
	}
	return " " + strings.Join(words, " ")
}
