package python

import (
	"cmp"
	"slices"
)

// List is Python's list.
type List struct {
	items    []Value
	laziness Laziness
}

// NewList makes a plain list of a copy of the items.
func (r *Runtime) NewList(items ...Value) *List {
	r.AllocateItems(2 + len(items))
	return &List{items: slices.Clone(items)}
}

// NewVariableList takes the items of a variable's value, which may be Deferred.
func (r *Runtime) NewVariableList(items []Value) *List {
	r.AllocateItems(2 + len(items))
	return &List{items, LazyVariable}
}

// Strings makes a list of strings.
func (r *Runtime) Strings(texts []string) *List {
	r.AllocateItems(2 + 2*len(texts))
	list := &List{items: make([]Value, len(texts))}
	for i, text := range texts {
		list.items[i] = text
	}
	return list
}

// Append adds items to a list.
func (r *Runtime) Append(list *List, items ...Value) {
	r.AllocateItems(2 * len(items))
	list.items = append(list.items, items...)
}

// like makes a list of the same laziness.
func (r *Runtime) like(list *List, items []Value) *List {
	r.AllocateItems(2 + len(items))
	return &List{items, list.laziness}
}

// Sort is sorted(items, key, reverse), in place.
func (r *Runtime) Sort(items []Value, key func(Value) Value, reverse bool) {
	type keyed struct{ key, item Value }
	r.AllocateItems(2 * len(items))
	pairs := make([]keyed, len(items))
	for i, item := range items {
		pairs[i] = keyed{key(item), item}
	}
	slices.SortStableFunc(pairs, func(a, b keyed) int {
		if reverse {
			a, b = b, a
		}
		order := r.order(a.key, b.key)
		if order == unordered {
			r.Fail("nan cannot be sorted")
		}
		return cmp.Compare(order, 0)
	})
	for i, pair := range pairs {
		items[i] = pair.item
	}
}

func listMethod(list *List, name string) Function {
	switch name {
	case "append":
		return func(c *Call) Value {
			c.Append(list, c.Next())
			return nil
		}
	case "extend":
		return func(c *Call) Value {
			source := c.Next()
			if source == Value(list) {
				source = Tuple(c.Items(list))
			}
			for item := range c.Each(source) {
				c.Append(list, c.Read(item))
			}
			return nil
		}
	case "insert":
		return func(c *Call) Value {
			at := clampIndex(c.Int(c.Next()), len(list.items))
			c.AllocateItems(2)
			c.Step(len(list.items) / itemsPerStep)
			list.items = slices.Insert(list.items, at, c.Next())
			return nil
		}
	case "pop":
		return func(c *Call) Value {
			at, inside := index(int64(c.Int(c.NextOr(int64(-1)))), len(list.items))
			if !inside {
				c.Fail("pop: the list has no such item")
			}
			return c.removeAt(list, at)
		}
	case "remove":
		return func(c *Call) Value {
			c.removeAt(list, c.position(list, c.Next()))
			return nil
		}
	case "clear":
		return func(*Call) Value {
			list.items = nil
			return nil
		}
	case "copy":
		return func(c *Call) Value { return c.like(list, slices.Clone(list.items)) }
	case "reverse":
		return func(c *Call) Value {
			c.Step(len(list.items) / itemsPerStep)
			slices.Reverse(list.items)
			return nil
		}
	case "count":
		if list.laziness != Plain {
			return func(c *Call) Value {
				c.Fail("the method count is supported only on a literal list, as Ansible miscounts any other; write | select('eq', x) | length")
				return nil
			}
		}
	case "sort":
		return func(c *Call) Value {
			items := c.Items(list)
			c.Sort(items, Use, c.Truth(c.Keyword("reverse", false)))
			list.items = items
			return nil
		}
	}
	return sequenceMethod(list, name)
}

func sequenceMethod(sequence Value, name string) Function {
	switch name {
	case "index":
		return func(c *Call) Value { return int64(c.position(sequence, c.Next())) }
	case "count":
		return func(c *Call) Value {
			wanted, count := c.Next(), int64(0)
			for item := range c.Each(sequence) {
				if c.Equal(item, wanted) {
					count++
				}
			}
			return count
		}
	}
	return nil
}

func (r *Runtime) position(sequence, wanted Value) int {
	at := r.indexOf(sequence, wanted)
	if at < 0 {
		r.Fail("the value is not in the list")
	}
	return at
}

func (r *Runtime) removeAt(list *List, at int) Value {
	item := r.touch(list.laziness, &list.items[at])
	r.Step((len(list.items) - at) / itemsPerStep)
	list.items = slices.Delete(list.items, at, at+1)
	return item
}
