package jinja

import (
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

// global finds what every template has, unless a variable hides it.
func (r *renderer) global(name string, v *variables) (value python.Value, has bool) {
	var function python.Function
	switch name {
	case "omit":
		return python.Omit{}, true
	case "range":
		function = rangeFunction
	case "dict":
		function = func(c *python.Call) python.Value { return dictOf(c) }
	case "namespace":
		function = func(c *python.Call) python.Value { return namespace{dictOf(c)} }
	case "cycler":
		function = newCycler
	case "joiner":
		function = newJoiner
	case "undef":
		function = func(c *python.Call) python.Value {
			c.Optional("hint", nil)
			return c.Undefined("a variable that must be overridden")
		}
	case "lookup", "query", "q":
		function = func(c *python.Call) python.Value { return r.lookupPlugin(c, v.host, name != "lookup") }
	case "now", "lipsum":
		function = func(c *python.Call) python.Value {
			c.Fail("%s() would change the text at each plan; pass a fixed value in `vars`", name)
			return nil
		}
	}
	return function, function != nil
}

func rangeFunction(c *python.Call) python.Value {
	start, stop := 0, c.Int(c.Next())
	if len(c.Positional) > 0 {
		start, stop = stop, c.Int(c.Next())
	}
	return c.NewRange(int64(start), int64(stop), int64(c.Int(c.NextOr(int64(1)))))
}

func dictOf(c *python.Call) *python.Dict {
	dict := c.NewDict(python.Plain)
	dict.Update(c)
	return dict
}

// namespace is the one thing whose attributes a template can set.
type namespace struct{ values *python.Dict }

func (namespace) TypeName() string { return "Namespace" }

func (n namespace) Attribute(name string) (value python.Value, has bool) {
	value, has = n.values.Get(name)
	return value, has && !strings.HasPrefix(name, "_")
}

type cycler struct {
	items    python.Tuple
	position int
}

func newCycler(c *python.Call) python.Value {
	return &cycler{items: append(python.Tuple{c.Next()}, c.Rest()...)}
}

func (*cycler) TypeName() string { return "Cycler" }

func (y *cycler) Attribute(name string) (value python.Value, has bool) {
	switch name {
	case "items":
		return y.items, true
	case "pos":
		return int64(y.position), true
	case "current":
		return y.items[y.position], true
	case "next":
		return python.Function(func(*python.Call) python.Value {
			current := y.items[y.position]
			y.position = (y.position + 1) % len(y.items)
			return current
		}), true
	case "reset":
		return python.Function(func(*python.Call) python.Value {
			y.position = 0
			return nil
		}), true
	}
	return nil, false
}

func newJoiner(c *python.Call) python.Value {
	separator, next := c.Optional("sep", ", "), python.Value("")
	return python.Function(func(*python.Call) python.Value {
		current := next
		next = separator
		return current
	})
}
