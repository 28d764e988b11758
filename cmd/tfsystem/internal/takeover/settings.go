package takeover

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
)

// Evaluator returns as JSON the value of an expression of one line.
type Evaluator func(ctx context.Context, expression string) ([]byte, error)

// Settings returns the attributes of the module's provider block that has no alias. Only those that are not literals cost a run of the engine.
// If attributes are named, the others of those are left out.
func Settings(ctx context.Context, root *module.Module, evaluate Evaluator, only ...string) (map[string]any, error) {
	literals, computed := map[string]cty.Value{}, map[string]string{}
	blocks := slices.Clone(root.Blocks("provider", "system"))
	slices.SortStableFunc(blocks, func(a, b module.Block) int { return rank(a) - rank(b) })
	for _, block := range blocks {
		if block.Body.Attributes["alias"] != nil {
			continue
		}
		for name, attribute := range block.Body.Attributes {
			delete(computed, name)
			if value, isLiteral := module.Literal(attribute.Expr); isLiteral {
				literals[name] = value
			} else if only == nil || slices.Contains(only, name) {
				computed[name] = name + " = " + oneLine(block.File, attribute.Expr)
			}
		}
	}
	settings := map[string]any{}
	encoded, err := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(literals)}.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(encoded, &settings)
	}
	if err != nil || len(computed) == 0 {
		return settings, err
	}
	if encoded, err = evaluate(ctx, "{ "+strings.Join(slices.Sorted(maps.Values(computed)), ", ")+" }"); err != nil {
		return nil, fmt.Errorf("the provider's %s: %w", strings.Join(slices.Sorted(maps.Keys(computed)), ", "), err)
	}
	return settings, json.Unmarshal(encoded, &settings)
}

func rank(block module.Block) int {
	if block.File.IsOverride() {
		return 1
	}
	return 0
}

// oneLine writes an expression without its comments and line breaks, as the engine's console needs it.
func oneLine(file *module.File, expression hclsyntax.Expression) string {
	var line strings.Builder
	at := expression.Range().Start.Byte
	copyUpTo := func(end int) {
		line.WriteString(joinLines(file.Source[at:end]))
	}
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
		copyUpTo(span.Start.Byte)
		line.WriteString(text)
		at = span.End.Byte
		return nil
	})
	copyUpTo(expression.Range().End.Byte)
	return line.String()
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
