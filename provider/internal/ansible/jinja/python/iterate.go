package python

import (
	"iter"
	"slices"
	"unicode/utf8"
)

// Iterator returns the next item, until there is none.
type Iterator func() (item Value, more bool)

// Iterator is iter(value), or nil if there is none. Like Python's, it sees what is appended to a list meanwhile.
func (r *Runtime) Iterator(value Value) Iterator {
	switch value := Use(value).(type) {
	case string, Markup:
		rest := r.Text(value)
		return func() (Value, bool) {
			r.Step(1)
			_, size := utf8.DecodeRuneInString(rest)
			char := rest[:size]
			rest = rest[size:]
			return char, size > 0
		}
	case *List:
		return r.count(func() int { return len(value.items) }, func(i int) Value { return r.touch(value.laziness, &value.items[i]) })
	case *Dict:
		length := value.Len()
		return r.count(func() int {
			if value.Len() != length {
				r.Fail("the dictionary changed size during a loop over it")
			}
			return length
		}, func(i int) Value { return value.keys[i] })
	case Range:
		return r.count(func() int { return int(value.Length) }, func(i int) Value { return value.Start + int64(i)*value.Step })
	case Blank:
		return r.Iterator(Tuple{})
	}
	if tuple, is := AsTuple(value); is {
		return r.count(func() int { return len(tuple) }, func(i int) Value { return tuple[i] })
	}
	return nil
}

func (r *Runtime) count(length func() int, item func(int) Value) Iterator {
	at := 0
	return func() (Value, bool) {
		if at >= length() {
			return nil, false
		}
		r.Step(1)
		at++
		return item(at - 1), true
	}
}

// MustIterate insists on something to loop over.
func (r *Runtime) MustIterate(value Value) Iterator {
	next := r.Iterator(value)
	if next == nil {
		r.Expected("a list or something else to loop over", value)
	}
	return next
}

// Each yields the items.
func (r *Runtime) Each(value Value) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		next := r.MustIterate(value)
		for item, more := next(); more; item, more = next() {
			if !yield(item) {
				return
			}
		}
	}
}

// Items is list(value). The caller may change the slice.
func (r *Runtime) Items(value Value) []Value {
	length, _ := r.Length(value)
	r.AllocateItems(length)
	items := make([]Value, 0, length)
	return slices.AppendSeq(items, r.Each(value))
}

// NewRange is range(start, stop, step).
func (r *Runtime) NewRange(start, stop, step int64) Range {
	if step == 0 {
		r.Fail("a step must not be zero")
	}
	if start == stop || (start < stop) != (step > 0) {
		return Range{start, step, 0}
	}
	return Range{start, step, r.integer("-", 0, r.integer("//", r.integer("-", start, stop), step))}
}
