// Package vars has the values of Ansible's variables, which inventories, facts and templates share.
package vars

import (
	"fmt"
	"iter"
)

// Value is nil, a bool, an int64, a float64, a string, a []Value or a *Dict, or else a Template, a Refused or a Scope.
// A string is data, and is never rendered.
type Value = any

// List makes a list of strings.
func List(texts []string) []Value {
	list := make([]Value, len(texts))
	for n, text := range texts {
		list[n] = text
	}
	return list
}

// Origin is a place in a user's file.
type Origin struct {
	File string
	Line int
}

func (o Origin) String() string { return fmt.Sprintf("%s:%d", o.File, o.Line) }

// Template is a string from a user's file that holds Jinja. It is rendered where it is used, in the Scope that it was found in.
type Template struct {
	Text   string
	Origin Origin
}

// Refused stands for a value that Ansible would have and we cannot supply, such as a vaulted one.
// Any use of it is this error: it must not pass for undefined.
type Refused struct{ Err error }

// Scope is a mapping whose values are found on demand: the variables of one host, or hostvars.
type Scope interface {
	// Lookup's error ends the rendering, whatever default or test surrounds the name.
	Lookup(name string) (value Value, defined bool, err error)
	// Names lists what Lookup finds, in order.
	Names() ([]string, error)
}

// Dict keeps its keys in the order of their first Set, as Python does. Keys are scalars. The zero Dict is empty.
type Dict struct {
	keys   []Value
	values map[Value]Value
}

// Set adds a key, or replaces its value in place.
func (d *Dict) Set(key, value Value) {
	if d.values == nil {
		d.values = map[Value]Value{}
	}
	if _, has := d.values[key]; !has {
		d.keys = append(d.keys, key)
	}
	d.values[key] = value
}

// Get looks a key up.
func (d *Dict) Get(key Value) (value Value, has bool) {
	value, has = d.values[key]
	return value, has
}

// Len counts the keys.
func (d *Dict) Len() int { return len(d.keys) }

// All yields the keys and their values, in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for _, key := range d.keys {
			if !yield(key, d.values[key]) {
				return
			}
		}
	}
}
