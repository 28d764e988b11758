package jinja

import (
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
)

// macro is a definition, with the frame that it was made in.
type macro struct {
	*syntax.Macro
	frame    *frame
	renderer *renderer
}

func (m *macro) TypeName() string { return "Macro" }

func (m *macro) Attribute(string) (value python.Value, has bool) {
	m.renderer.Fail("the attributes of a macro are not supported")
	return nil, false
}

func (m *macro) Call(c *python.Call) python.Value {
	r := m.renderer
	r.Enter()
	defer r.Leave()
	f := r.enter(m.frame, m.Body)
	f.muted = false

	var missing []syntax.Keyword
	for _, parameter := range m.Parameters {
		argument, given := c.Take(parameter.Name)
		f.bindings = append(f.bindings, binding{name: parameter.Name, value: argument, unset: !given})
		if !given {
			missing = append(missing, parameter)
		}
	}
	if m.Body.UsesCaller {
		caller, given := c.TakeKeyword("caller")
		f.bindings = append(f.bindings, binding{name: "caller", value: caller, unset: !given})
	}
	if m.Body.UsesKwargs && f.find("kwargs") == nil {
		f.set("kwargs", c.KeywordDict())
	}
	if m.Body.UsesVarargs && f.find("varargs") == nil {
		f.set("varargs", python.Tuple(c.Rest()))
	}
	c.Done()
	r.Place.At.File = f.program.file
	for _, parameter := range missing {
		if parameter.Value == nil {
			f.set(parameter.Name, r.Undefined(parameter.Name))
		} else {
			f.set(parameter.Name, r.evaluate(f, parameter.Value))
		}
	}
	return r.capture(func() { r.execute(f, m.Body.Statements) })
}
