package jinja

import (
	"fmt"
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/filters"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
)

func (r *renderer) evaluate(f *frame, expression syntax.Expression) python.Value {
	r.Step(1)
	switch node := expression.(type) {
	case *syntax.Constant:
		return node.Value
	case *syntax.Name:
		r.Place.At.Line = node.Line
		value, has := r.lookup(f, node.Name)
		return r.orUndefined(node, value, has)
	case *syntax.Attribute:
		value, has := r.Attribute(r.evaluate(f, node.Of), node.Name)
		return r.Read(r.orUndefined(node, value, has))
	case *syntax.Item:
		value, has := r.Item(r.evaluate(f, node.Of), r.evaluate(f, node.Key))
		return r.Read(r.orUndefined(node, value, has))
	case *syntax.Slice:
		return r.Slice(r.evaluate(f, node.Of), r.evaluate(f, node.Start), r.evaluate(f, node.Stop), r.evaluate(f, node.Step))
	case *syntax.List:
		return r.NewList(r.evaluateAll(f, nil, node.Items)...)
	case *syntax.Tuple:
		r.AllocateItems(2 + len(node.Items))
		return python.Tuple(r.evaluateAll(f, nil, node.Items))
	case *syntax.Dict:
		dict := r.NewDict(python.Plain)
		for i, key := range node.Keys {
			dict.Set(r.evaluate(f, key), r.evaluate(f, node.Values[i]))
		}
		return dict
	case *syntax.Unary:
		return r.unary(node.Operator, r.evaluate(f, node.Operand))
	case *syntax.Binary:
		return r.binary(f, node)
	case *syntax.Comparison:
		return r.comparison(f, node)
	case *syntax.Conditional:
		if r.Truth(r.evaluate(f, node.Condition)) {
			return r.evaluate(f, node.Then)
		}
		if node.Else == nil {
			return python.Blank{}
		}
		return r.evaluate(f, node.Else)
	case *syntax.Call:
		return r.call(f, node)
	case *syntax.Apply:
		return r.apply(f, node)
	case *syntax.Capture:
		inner := r.enter(f, node.Body)
		inner.muted = false
		inner.set(syntax.Captured, r.capture(func() { r.execute(inner, node.Body.Statements) }))
		return r.evaluate(inner, node.Result)
	case *syntax.Macro:
		r.AllocateItems(8 + 3*len(f.bindings)) // with the frame that it keeps alive
		return &macro{node, f, r}
	}
	panic(fmt.Sprintf("unknown expression %T", expression))
}

func (r *renderer) evaluateAll(f *frame, values []python.Value, expressions []syntax.Expression) []python.Value {
	values = slices.Grow(values, len(expressions))
	for _, expression := range expressions {
		values = append(values, r.evaluate(f, expression))
	}
	return values
}

func (r *renderer) orUndefined(node syntax.Expression, value python.Value, has bool) python.Value {
	if !has {
		return r.Undefined(r.Made(describe(node)))
	}
	return value
}

// describe names an expression for an error. A key that is computed may be secret.
func describe(expression syntax.Expression) string {
	switch node := expression.(type) {
	case *syntax.Name:
		return node.Name
	case *syntax.Attribute:
		return describe(node.Of) + "." + node.Name
	case *syntax.Item:
		if key, is := node.Key.(*syntax.Constant); is {
			return fmt.Sprintf("%s[%#v]", describe(node.Of), key.Value)
		}
		return describe(node.Of) + "[" + describe(node.Key) + "]"
	}
	return "(...)"
}

func (r *renderer) unary(operator string, operand python.Value) python.Value {
	switch operator {
	case "not":
		return !r.Truth(operand)
	case "-":
		return r.Negate(operand)
	}
	return r.Negate(r.Negate(operand))
}

func (r *renderer) binary(f *frame, node *syntax.Binary) python.Value {
	left := r.evaluate(f, node.Left)
	switch node.Operator {
	case "and", "or":
		if r.Truth(left) == (node.Operator == "or") {
			return left
		}
		return r.evaluate(f, node.Right)
	case "~":
		return r.Concat(r.Str(left), r.Str(r.evaluate(f, node.Right)))
	}
	return r.Arithmetic(node.Operator, left, r.evaluate(f, node.Right))
}

func (r *renderer) comparison(f *frame, node *syntax.Comparison) bool {
	left := r.evaluate(f, node.Operands[0])
	for i, operator := range node.Operators {
		right := r.evaluate(f, node.Operands[i+1])
		if !r.Compare(operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

// arguments evaluates those of a call, after the ones that are given.
func (r *renderer) arguments(f *frame, name string, given []python.Value, node syntax.Arguments) *python.Call {
	c := &python.Call{Runtime: r.Runtime, Name: name, Positional: r.evaluateAll(f, given, node.Positional)}
	if node.Star != nil {
		c.Positional = append(c.Positional, r.Items(r.evaluate(f, node.Star))...)
	}
	for _, keyword := range node.Keywords {
		c.Keywords = append(c.Keywords, python.Keyword{Name: keyword.Name, Value: r.evaluate(f, keyword.Value)})
	}
	if node.DoubleStar != nil {
		for key, value := range r.Dict(r.evaluate(f, node.DoubleStar)).All() {
			if slices.ContainsFunc(node.Keywords, func(keyword syntax.Keyword) bool { return r.Equal(keyword.Name, key) }) {
				r.Fail("%s gets an argument twice", name)
			}
			c.Keywords = append(c.Keywords, python.Keyword{Name: r.Text(key), Value: value})
		}
	}
	return c
}

func (r *renderer) call(f *frame, node *syntax.Call) python.Value {
	function, name := r.evaluate(f, node.Function), "the function"
	switch callee := node.Function.(type) {
	case *syntax.Name:
		name = callee.Name
	case *syntax.Attribute:
		name = callee.Name
	}
	c := r.arguments(f, name, nil, node.Arguments)
	switch function := function.(type) {
	case *python.Undefined:
		return function
	case python.Function:
		return c.Invoke(function, 0)
	case *macro:
		return c.Invoke(function.Call, python.UndefinedArguments|python.UndefinedItems)
	case python.Callable:
		return c.Invoke(function.Call, 0)
	}
	r.Fail("%s has the type %s, which cannot be called", name, python.TypeName(function))
	return nil
}

func (r *renderer) apply(f *frame, node *syntax.Apply) python.Value {
	c := r.arguments(f, node.Name, []python.Value{r.evaluate(f, node.Input)}, node.Arguments)
	r.Place.At.Line, r.Newline = node.Line, f.program.options.Newline
	return filters.Apply(c, node.IsTest)
}
