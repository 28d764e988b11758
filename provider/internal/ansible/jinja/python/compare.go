package python

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// unordered is the order of nan and a number.
const unordered = 2

// Compare applies a comparison operator, or in.
func (r *Runtime) Compare(operator string, a, b Value) bool {
	switch operator {
	case "==":
		return r.Equal(a, b)
	case "!=":
		return !r.Equal(a, b)
	case "in":
		return r.Contains(b, a)
	case "not in":
		return !r.Contains(b, a)
	}
	return Satisfies(r.order(a, b), operator)
}

// Satisfies tells whether an order of -1, 0 or 1 is what one of <, <=, ==, !=, >= and > asks for.
func Satisfies(order int, operator string) bool {
	if operator == "!=" {
		return order != 0
	}
	return order != unordered && strings.Contains(operator, "<=>"[order+1:order+2])
}

// Equal is a == b.
func (r *Runtime) Equal(a, b Value) bool {
	r.Step(1)
	r.touchAll(Use(a))
	r.touchAll(Use(b))
	switch a := a.(type) {
	case string, Markup:
		text, is := AsText(b)
		return is && r.Text(a) == text
	case bool, int64, float64:
		_, is := AsFloat(b)
		return is && orderNumbers(a, b) == 0
	case *List:
		other, is := b.(*List)
		return is && r.equalItems(r.Items(a), r.Items(other))
	case Tuple, Group:
		other, is := AsTuple(b)
		return is && r.equalItems(r.Items(a), other)
	case Range:
		other, is := b.(Range)
		return is && r.equalItems(r.Items(a), r.Items(other))
	case *Dict:
		other, is := b.(*Dict)
		return is && r.equalDicts(a, other)
	case Function:
		if _, is := b.(Function); is {
			r.Fail("functions cannot be compared")
		}
		return false
	}
	return a == b
}

func (r *Runtime) equalItems(a, b []Value) bool {
	r.Enter()
	equal := slices.EqualFunc(a, b, r.Equal)
	r.Leave()
	return equal
}

func (r *Runtime) equalDicts(a, b *Dict) bool {
	if a.Len() != b.Len() {
		return false
	}
	r.Enter()
	defer r.Leave()
	for key, value := range a.All() {
		if other, has := b.Get(key); !has || !r.Equal(value, other) {
			return false
		}
	}
	return true
}

func (r *Runtime) order(a, b Value) int {
	r.Step(1)
	Use(a)
	Use(b)
	switch a.(type) {
	case string, Markup:
		if text, is := AsText(b); is {
			return strings.Compare(r.Text(a), text)
		}
	case bool, int64, float64:
		if _, is := AsFloat(b); is {
			return orderNumbers(a, b)
		}
	case *List:
		if _, is := b.(*List); is {
			return r.orderItems(r.Items(a), r.Items(b))
		}
	case Tuple, Group:
		if other, is := AsTuple(b); is {
			tuple, _ := AsTuple(a)
			return r.orderItems(tuple, other)
		}
	}
	r.Fail("%s and %s have no order; convert one with a filter such as int", TypeName(a), TypeName(b))
	return 0
}

func (r *Runtime) orderItems(a, b []Value) int {
	r.Enter()
	defer r.Leave()
	for i := range min(len(a), len(b)) {
		if !r.Equal(a[i], b[i]) {
			return r.order(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

func orderNumbers(a, b Value) int {
	x, xIsInt := AsInt(a)
	y, yIsInt := AsInt(b)
	if xIsInt && yIsInt {
		return cmp.Compare(x, y)
	}
	if isNaN(a) || isNaN(b) {
		return unordered
	}
	return exact(a).Cmp(exact(b))
}

func isNaN(number Value) bool {
	float, _ := number.(float64)
	return math.IsNaN(float)
}

func exact(number Value) *big.Float {
	if integer, is := AsInt(number); is {
		return new(big.Float).SetInt64(integer)
	}
	return big.NewFloat(number.(float64))
}

// Contains is item in container.
func (r *Runtime) Contains(container, item Value) bool {
	switch container := container.(type) {
	case string, Markup:
		part, is := AsText(item)
		if !is {
			r.Fail("only a string can be in a string, not %s", TypeName(item))
		}
		return strings.Contains(r.Text(container), part)
	case *Dict:
		return container.Has(item)
	}
	return r.indexOf(container, item) >= 0
}

// indexOf is -1 for an item that is not there.
func (r *Runtime) indexOf(sequence, item Value) int {
	r.touchAll(sequence)
	list, isList := sequence.(*List)
	if text, isText := item.(string); isList && isText {
		// A template may look for each host of a fleet in a group, so strings cost little.
		r.Step(len(list.items) * (1 + len(text)/bytesPerStep) / bytesPerStep)
		return slices.IndexFunc(list.items, func(candidate Value) bool {
			if other, is := candidate.(string); is {
				return other == text
			}
			return r.Equal(candidate, item)
		})
	}
	at := 0
	for candidate := range r.Each(sequence) {
		if r.Equal(candidate, item) {
			return at
		}
		at++
	}
	return -1
}
