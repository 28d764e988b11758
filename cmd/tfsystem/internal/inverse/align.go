package inverse

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
)

// none is the index of an element that has no counterpart.
const none = -1

// equals gives each planned element the index of a found one that is the same. In a list they keep their order.
func (p pair) equals(planned, found []cty.Value) []int {
	matches, taken, next := make([]int, len(planned)), make([]bool, len(found)), 0
	for i := range planned {
		matches[i] = none
		for j := next; j < len(found) && matches[i] == none; j++ {
			if !taken[j] && !(pair{shape: p.shape.child(""), planned: planned[i], found: found[j]}).differs() {
				matches[i], taken[j] = j, true
			}
		}
		if !p.shape.unordered {
			next = max(next, matches[i]+1)
		}
		for next < len(found) && taken[next] {
			next++
		}
	}
	return matches
}

// align is equals, with the elements that are left over paired off, so that as much of the source stays as can.
func (p pair) align(planned, found []cty.Value) []int {
	matches := p.equals(planned, found)
	taken := make([]bool, len(found))
	for _, j := range matches {
		if j != none {
			taken[j] = true
		}
	}
	for i := range planned {
		if matches[i] != none {
			continue
		}
		from, to := p.candidates(matches, i, len(found))
		best := -1
		for j := from; j < to; j++ {
			if alike := p.element(i, planned[i], found[j]).similarity(); !taken[j] && alike > best {
				matches[i], best = j, alike
			}
		}
		if matches[i] != none {
			taken[matches[i]] = true
		}
	}
	return matches
}

// candidates is the range of found elements that the planned one at i may take without changing the order of a list.
func (p pair) candidates(matches []int, i, found int) (from, to int) {
	if p.shape.unordered {
		return 0, found
	}
	to = found
	if later := slices.IndexFunc(matches[i:], func(j int) bool { return j != none }); later >= 0 {
		to = matches[i+later]
	}
	return slices.Max(matches[:i+1]) + 1, to
}

// similarity is the number of fields that agree.
func (p pair) similarity() int { return len(slices.DeleteFunc(p.names(), p.differsIn)) }

// inSourceOrder sorts the planned elements of a set as its source has them. It fails if the literals do not tell.
func inSourceOrder(planned []cty.Value, written []cty.Value) (sorted []cty.Value, matched bool) {
	sorted, taken := make([]cty.Value, len(written)), make([]bool, len(planned))
	for left := len(written); left > 0; {
		before := left
		for i, literals := range written {
			if sorted[i] != cty.NilVal {
				continue
			}
			var fitting []int
			for j := range planned {
				if !taken[j] && fits(literals, planned[j]) {
					fitting = append(fitting, j)
				}
			}
			if len(fitting) == 1 {
				sorted[i], taken[fitting[0]] = planned[fitting[0]], true
				left--
			}
		}
		if left == before {
			return nil, false
		}
	}
	return sorted, true
}

// literalsOf is the plain value of an expression, or an object of those that it has. The rest is unknown.
func literalsOf(expression hclsyntax.Expression) cty.Value {
	if object, isObject := expression.(*hclsyntax.ObjectConsExpr); isObject {
		fields := map[string]cty.Value{}
		for _, item := range object.Items {
			if name, isLiteral := keyOf(item); isLiteral {
				fields[name] = literalsOf(item.ValueExpr)
			}
		}
		return cty.ObjectVal(fields)
	}
	value, _ := module.Literal(expression)
	return value
}

func literalsIn(body *hclsyntax.Body) cty.Value {
	fields := map[string]cty.Value{}
	for name, attribute := range body.Attributes {
		fields[name] = literalsOf(attribute.Expr)
	}
	return cty.ObjectVal(fields)
}

// fits reports whether literals could have given a planned value, in whatever type the schema turns them into.
func fits(literals, planned cty.Value) bool {
	planned, _ = planned.Unmark()
	switch {
	case !literals.IsKnown() || literals.IsNull() || !planned.IsKnown():
		return true
	case literals.Type().IsObjectType():
		for name, literal := range literals.AsValueMap() {
			if !fits(literal, fieldOf(planned, name)) {
				return false
			}
		}
		return true
	case literals.Type().IsTupleType():
		elements := elementsOf(planned)
		return !slices.ContainsFunc(literals.AsValueSlice(), func(literal cty.Value) bool {
			return !slices.ContainsFunc(elements, func(element cty.Value) bool { return fits(literal, element) })
		})
	}
	converted, err := convert.Convert(literals, planned.Type())
	return err == nil && converted.RawEquals(planned)
}

func keyOf(item hclsyntax.ObjectConsItem) (name string, isLiteral bool) {
	key, problems := item.KeyExpr.Value(nil)
	if problems.HasErrors() || key.IsNull() {
		return "", false
	}
	if key, err := convert.Convert(key, cty.String); err == nil && key.IsKnown() {
		return key.AsString(), true
	}
	return "", false
}
