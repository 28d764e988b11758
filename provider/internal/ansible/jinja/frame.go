package jinja

import (
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
)

// context is what a template shares with its blocks and with the template that it extends.
type context struct {
	// assigned has what top-level tags have set.
	assigned map[string]binding
	// inherited has the names of the templates that include this one, the nearest last.
	inherited []*python.Dict
	variables *variables
	// visible is false where the variables are hidden, as in a plain import.
	visible bool
	// blocks has the definitions of each block, the one that counts first.
	blocks map[string][]block
	// parent is the template that extends has named, and that has not run yet.
	parent *program
}

// frame has the names of one run of a syntax.Body.
type frame struct {
	bindings []binding
	outer    *frame
	program  *program
	context  *context
	// top marks the template's own body. Its output is dropped once it extends another, as is that of a muted frame.
	top, muted bool
}

// namesPerStep prices the search of a frame, which seldom has more than a few.
const namesPerStep = 16

type binding struct {
	name  string
	value python.Value
	// unset hides outer names, and is undefined.
	unset bool
	// imported names are not passed on to a template that imports this one.
	imported bool
}

func (f *frame) isMuted() bool { return f.muted || f.top && f.context.parent != nil }

func (f *frame) find(name string) *binding {
	for i := range f.bindings {
		if f.bindings[i].name == name {
			return &f.bindings[i]
		}
	}
	return nil
}

func (f *frame) set(name string, value python.Value) { f.bind(binding{name: name, value: value}) }

func (f *frame) bind(b binding) {
	if known := f.find(b.name); known != nil {
		*known = b
	} else {
		f.bindings = append(f.bindings, b)
	}
	if f.top {
		if f.context.assigned == nil {
			f.context.assigned = map[string]binding{}
		}
		f.context.assigned[b.name] = b
	}
}

// enter makes the frame for a body inside f.
func (r *renderer) enter(f *frame, body *syntax.Body) *frame {
	r.Step(1 + len(body.Unset))
	inner := &frame{outer: f, program: f.program, context: f.context, muted: f.isMuted()}
	for _, name := range body.Unset {
		inner.bindings = append(inner.bindings, binding{name: name, unset: true})
	}
	return inner
}

func (r *renderer) lookup(f *frame, name string) (value python.Value, has bool) {
	c := f.context
	for outer := f; outer != nil; outer = outer.outer {
		r.Step(len(outer.bindings) / namesPerStep)
		if known := outer.find(name); known != nil {
			return known.value, !known.unset
		}
	}
	if name == "self" {
		return self{r, c}, true
	}
	if known, has := c.assigned[name]; has {
		return known.value, true
	}
	for _, names := range slices.Backward(c.inherited) {
		if value, has = names.Get(name); has {
			return value, true
		}
	}
	if c.visible {
		if value, has = c.variables.get(name); has {
			return value, true
		}
	}
	return r.global(name, c.variables)
}

// derive makes the context of an included template. With context, it sees the names of f as they are now.
func (r *renderer) derive(f *frame, withContext bool) *context {
	c := f.context
	if !withContext {
		return &context{variables: c.variables}
	}
	names := r.NewDict(python.Plain)
	for outer := f; outer != nil; outer = outer.outer {
		for _, known := range outer.bindings {
			if !known.unset && !names.Has(known.name) {
				names.Set(known.name, known.value)
			}
		}
	}
	for name, known := range c.assigned {
		if !names.Has(name) {
			names.Set(name, known.value)
		}
	}
	inherited := append(slices.Clip(c.inherited), r.Dict(r.Lazy(names, python.LazyVariable)))
	return &context{inherited: inherited, variables: c.variables, visible: c.visible}
}
