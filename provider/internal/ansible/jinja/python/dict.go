package python

import (
	"iter"
	"maps"
	"math"
	"slices"
)

// Dict is Python's dict.
type Dict struct {
	runtime      *Runtime
	keys, values []Value
	positions    map[Value]int // by Hash
	laziness     Laziness
	// source stands in for the fields above until all keys are needed.
	source Source
}

// Source is a mapping that is too costly to read whole for one key, such as hostvars.
type Source interface {
	Get(name string) (value Value, has bool)
	Names() []string
}

const entrySize = 5 * valueSize

// NewDict makes an empty dictionary.
func (r *Runtime) NewDict(laziness Laziness) *Dict {
	r.Allocate(4, entrySize)
	return &Dict{runtime: r, positions: map[Value]int{}, laziness: laziness}
}

// NewSourceDict makes a dictionary that reads from source.
func (r *Runtime) NewSourceDict(source Source) *Dict {
	r.Allocate(1, entrySize)
	return &Dict{runtime: r, laziness: LazyVariable, source: source}
}

// IsOnDemand tells whether NewSourceDict made it, and its keys were not listed yet.
func (d *Dict) IsOnDemand() bool { return d.source != nil }

func (d *Dict) load() {
	source := d.source
	if source == nil {
		return
	}
	d.source, d.positions = nil, map[Value]int{}
	for _, name := range source.Names() {
		d.Set(name, Deferred(func() Value {
			value, _ := source.Get(name)
			return value
		}))
	}
}

// tupleHash is a tuple's Hash.
type tupleHash struct{ first, rest Value }

// Hash returns a key for a Go map that is the same for equal values, if the value can be a key.
func (r *Runtime) Hash(value Value) (hash Value, can bool) {
	switch key := Use(value).(type) {
	case nil, int64, Omit, Blank, Range:
		return value, true
	case string:
		r.Scan(key)
		return value, true
	case Markup:
		return r.Text(key), true
	case bool:
		return AsInt(key)
	case float64:
		if key == math.Trunc(key) && math.Abs(key) < 1<<63 {
			return int64(key), true
		}
		return value, true
	}
	tuple, can := AsTuple(value)
	if len(tuple) > maxDepth {
		r.Fail("a tuple of more than %d items cannot be a key", maxDepth)
	}
	r.Enter()
	hash = tupleHash{}
	for _, item := range tuple {
		r.AllocateItems(2)
		first, itemCan := r.Hash(item)
		hash, can = tupleHash{first, hash}, can && itemCan
	}
	r.Leave()
	return hash, can
}

func (d *Dict) hash(key Value) Value {
	hash, can := d.runtime.Hash(key)
	if !can {
		d.runtime.Expected("a string, number or tuple as a key", key)
	}
	return hash
}

// Get looks a key up.
func (d *Dict) Get(key Value) (value Value, has bool) {
	hash := d.hash(key)
	if d.source != nil {
		if name, is := hash.(string); is {
			return d.source.Get(name)
		}
		return nil, false
	}
	at, has := d.positions[hash]
	if !has {
		return nil, false
	}
	return d.runtime.touch(d.laziness, &d.values[at]), true
}

// Has looks for a key, and does not render its value.
func (d *Dict) Has(key Value) (has bool) {
	if d.source != nil {
		_, has = d.Get(key)
	} else {
		_, has = d.positions[d.hash(key)]
	}
	return has
}

// Set adds a key, or replaces its value in place.
func (d *Dict) Set(key, value Value) {
	d.load()
	hash := d.hash(key)
	if at, has := d.positions[hash]; has {
		d.values[at] = value
		return
	}
	d.runtime.Allocate(1, entrySize)
	d.positions[hash] = len(d.keys)
	d.keys, d.values = append(d.keys, key), append(d.values, value)
}

func (d *Dict) remove(key Value) {
	d.load()
	hash := d.hash(key)
	at := d.positions[hash]
	delete(d.positions, hash)
	d.keys, d.values = slices.Delete(d.keys, at, at+1), slices.Delete(d.values, at, at+1)
	d.runtime.Step(len(d.keys) - at)
	for i := at; i < len(d.keys); i++ {
		d.positions[d.hash(d.keys[i])] = i
	}
}

// Len counts the keys.
func (d *Dict) Len() int {
	d.load()
	return len(d.keys)
}

// Copy is a shallow copy.
func (d *Dict) Copy() *Dict {
	d.runtime.Allocate(4+d.Len(), entrySize)
	return &Dict{runtime: d.runtime, keys: slices.Clone(d.keys), values: slices.Clone(d.values), positions: maps.Clone(d.positions), laziness: d.laziness}
}

// All yields the keys and their values.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := 0; i < d.Len(); i++ {
			d.runtime.Step(1)
			if !yield(d.keys[i], d.runtime.touch(d.laziness, &d.values[i])) {
				return
			}
		}
	}
}

// Pairs is list(d.items()).
func (d *Dict) Pairs() []Value {
	d.runtime.AllocateItems(4 * d.Len())
	pairs := make([]Value, 0, d.Len())
	for key, value := range d.All() {
		pairs = append(pairs, Tuple{key, value})
	}
	return pairs
}

// Update takes the arguments of dict() or of the method update.
func (d *Dict) Update(c *Call) {
	switch source := c.NextOr(Tuple{}).(type) {
	case *Dict:
		for key, value := range source.All() {
			d.Set(key, value)
		}
	default:
		for _, item := range c.Items(source) {
			pair := c.Items(item)
			if len(pair) != 2 {
				c.Fail("expected pairs of a key and a value")
			}
			d.Set(pair[0], pair[1])
		}
	}
	for _, keyword := range c.RestKeywords() {
		d.Set(keyword.Name, keyword.Value)
	}
}

func dictMethod(dict *Dict, name string) Function {
	switch name {
	case "items":
		return func(c *Call) Value { return c.NewList(dict.Pairs()...) }
	case "keys":
		return func(c *Call) Value { return c.NewList(c.Items(dict)...) }
	case "values":
		return func(c *Call) Value {
			list := c.NewList()
			for _, value := range dict.All() {
				c.Append(list, value)
			}
			return list
		}
	case "get", "setdefault":
		return func(c *Call) Value {
			key, fallback := c.Next(), c.Optional("default", nil)
			if value, has := dict.Get(key); has {
				return value
			}
			if name == "setdefault" {
				dict.Set(key, fallback)
			}
			return fallback
		}
	case "pop":
		return func(c *Call) Value {
			key, fallback := c.Next(), c.Rest()
			value, has := dict.Get(key)
			if len(fallback) > 1 || !has && len(fallback) == 0 {
				c.Fail("pop takes a key of the dictionary, or any key and a default")
			}
			if !has {
				return fallback[0]
			}
			dict.remove(key)
			return value
		}
	case "update":
		return func(c *Call) Value {
			dict.Update(c)
			return nil
		}
	case "copy":
		return func(*Call) Value { return dict.Copy() }
	case "clear":
		return func(c *Call) Value {
			*dict = *c.NewDict(dict.laziness)
			return nil
		}
	case "fromkeys", "popitem":
		return Unsupported("the method " + name)
	}
	return nil
}
