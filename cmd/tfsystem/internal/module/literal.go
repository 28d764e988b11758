package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Literal returns the value of an expression that is written out: it refers to nothing, and computes nothing.
func Literal(expression hclsyntax.Expression) (value cty.Value, isLiteral bool) {
	if !isWrittenOut(expression) {
		return cty.DynamicVal, false
	}
	value, problems := expression.Value(nil)
	return value, !problems.HasErrors()
}

func isWrittenOut(expression hclsyntax.Expression) bool {
	switch e := expression.(type) {
	case *hclsyntax.LiteralValueExpr:
		return true
	case *hclsyntax.UnaryOpExpr:
		return e.Op == hclsyntax.OpNegate && isWrittenOut(e.Val)
	case *hclsyntax.ParenthesesExpr:
		return isWrittenOut(e.Expression)
	case *hclsyntax.TemplateExpr:
		return !slices.ContainsFunc(e.Parts, func(part hclsyntax.Expression) bool {
			_, isText := part.(*hclsyntax.LiteralValueExpr)
			return !isText
		})
	case *hclsyntax.TupleConsExpr:
		return !slices.ContainsFunc(e.Exprs, func(element hclsyntax.Expression) bool { return !isWrittenOut(element) })
	case *hclsyntax.ObjectConsExpr:
		return !slices.ContainsFunc(e.Items, func(item hclsyntax.ObjectConsItem) bool { return !isWrittenOut(item.ValueExpr) })
	}
	return false
}
