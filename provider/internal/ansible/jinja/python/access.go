package python

import (
	"slices"
	"strings"
)

// Attribute is value.name: a method if there is one, else the item.
func (r *Runtime) Attribute(value Value, name string) (attribute Value, has bool) {
	if attribute, has = r.OwnAttribute(value, name); has {
		return attribute, true
	}
	if dict, is := value.(*Dict); is {
		return dict.Get(name)
	}
	return nil, false
}

// Item is value[key]: the item if there is one, else the method.
func (r *Runtime) Item(value, key Value) (item Value, has bool) {
	if IsUndefined(value) {
		return value, true
	}
	if _, can := r.Hash(key); !can {
		r.Expected("a string or number as a subscript", key)
	}
	if dict, is := value.(*Dict); is {
		if item, has = dict.Get(key); has {
			return item, true
		}
	}
	if name, is := AsText(key); is {
		return r.OwnAttribute(value, name)
	}
	number, is := AsInt(key)
	if !is {
		return nil, false
	}
	return r.itemAt(value, number)
}

func (r *Runtime) itemAt(value Value, number int64) (item Value, has bool) {
	if _, is := value.(Blank); is {
		r.Expected("a list", value)
	}
	length, _ := r.Length(value)
	at, inside := index(number, length)
	if !inside {
		return nil, false
	}
	switch value := value.(type) {
	case *List:
		return force(&value.items[at]), true
	case Range:
		return value.Start + int64(at)*value.Step, true
	case string:
		return r.Chars(value)[at], true
	case Markup:
		return Markup(r.Chars(string(value))[at]), true
	}
	if tuple, is := AsTuple(value); is {
		return tuple[at], true
	}
	return nil, false
}

var (
	intAttributes   = strings.Fields("as_integer_ratio bit_count bit_length conjugate denominator from_bytes imag is_integer numerator real to_bytes __and__ __lshift__ __or__ __rshift__ __xor__")
	floatAttributes = strings.Fields("as_integer_ratio conjugate from_number fromhex hex imag is_integer real")
	rangeAttributes = strings.Fields("count index start step stop")
)

// OwnAttribute is getattr(value, name). What Python has and we lack is an error, as it must not pass for undefined.
func (r *Runtime) OwnAttribute(value Value, name string) (attribute Value, has bool) {
	var method Function
	lacking := false
	switch value := value.(type) {
	case *Undefined:
		return value, true
	case Object:
		return value.Attribute(name)
	case *Dict:
		method = dictMethod(value, name)
	case *List:
		method = listMethod(value, name)
	case string:
		method = stringMethod(value, name)
	case Tuple:
		method = sequenceMethod(value, name)
	case Group:
		if at := slices.Index([]string{"grouper", "list"}, name); at >= 0 {
			return r.itemAt(value, int64(at))
		}
		method = sequenceMethod(value, name)
	case int64, bool:
		lacking = slices.Contains(intAttributes, name)
	case float64:
		lacking = slices.Contains(floatAttributes, name)
	case Range:
		lacking = slices.Contains(rangeAttributes, name)
	case Markup, Blank:
		lacking = true
	}
	if lacking {
		r.Fail("this attribute of a value of type %s is not supported", TypeName(value))
	}
	return method, method != nil
}

// index makes a negative index count from the end.
func index(number int64, length int) (at int, inside bool) {
	if number < 0 {
		number += int64(length)
	}
	return int(number), 0 <= number && number < int64(length)
}

func clampIndex(number, length int) int {
	at, _ := index(int64(number), length)
	return min(max(at, 0), length)
}

// Slice is value[start:stop:step].
func (r *Runtime) Slice(value, start, stop, step Value) Value {
	switch value := value.(type) {
	case *Undefined:
		return value
	case string:
		return strings.Join(slice(r, r.Chars(value), start, stop, step), "")
	case Markup:
		return Markup(strings.Join(slice(r, r.Chars(string(value)), start, stop, step), ""))
	case *List:
		return r.like(value, slice(r, value.items, start, stop, step))
	}
	tuple, is := AsTuple(value)
	if !is {
		r.Expected("a string or list to slice", value)
	}
	r.AllocateItems(len(tuple))
	return Tuple(slice(r, tuple, start, stop, step))
}

func slice[T any](r *Runtime, items []T, start, stop, step Value) []T {
	bound := func(value Value, fallback, lowest, highest int) int64 {
		if value == nil {
			return int64(fallback)
		}
		if _, is := AsInt(value); !is {
			r.Fail("the bounds of a slice must be integers, not %s", TypeName(value))
		}
		at, _ := index(int64(r.Int(value)), len(items))
		return int64(min(max(at, lowest), highest))
	}
	stride, length := int64(1), len(items)
	if step != nil {
		stride = int64(r.Int(step))
	}
	from, to := bound(start, 0, 0, length), bound(stop, length, 0, length)
	if stride < 0 {
		from, to = bound(start, length-1, -1, length-1), bound(stop, -1, -1, length-1)
	}
	picked := make([]T, r.NewRange(from, to, stride).Length)
	for i := range picked {
		picked[i] = items[from+int64(i)*stride]
	}
	return picked
}
