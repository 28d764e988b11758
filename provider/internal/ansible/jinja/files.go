package jinja

import (
	"errors"
	"io/fs"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
)

// run executes a template, and then each that it extends.
func (r *renderer) run(p *program, c *context) {
	r.Enter()
	defer r.Leave()
	r.addBlocks(p, c)
	f := r.enter(&frame{program: p, context: c}, p.Body)
	f.top = true
	r.execute(f, p.Body.Statements)
	if parent := c.parent; parent != nil {
		c.parent = nil
		r.run(parent, c)
	}
}

// load finds the first template that exists, of one name or a list.
func (r *renderer) load(names python.Value) (template *Template, err error) {
	if r.files == nil {
		r.Fail("other templates cannot be read from here; put this one in a file")
	}
	if _, is := python.AsText(names); is {
		names = python.Tuple{names}
	}
	err = fs.ErrNotExist
	for name := range r.Each(names) {
		r.Step(100)
		if template, err = r.files(r.Text(name)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return template, err
}

// loadPart finds a template to use as a part of f's.
func (r *renderer) loadPart(f *frame, names python.Value) (*program, error) {
	template, err := r.load(names)
	if err != nil {
		return nil, err
	}
	return template.includedWith(f.program.options)
}

func (r *renderer) mustLoadPart(f *frame, name syntax.Expression) *program {
	p, err := r.loadPart(f, r.Text(r.evaluate(f, name)))
	r.check(err)
	return p
}

func (r *renderer) include(f *frame, node *syntax.Include) {
	names := r.evaluate(f, node.Name)
	p, err := r.loadPart(f, names)
	if node.IgnoreMissing && errors.Is(err, fs.ErrNotExist) {
		return
	}
	r.check(err)
	if node.WithContext {
		r.run(p, r.derive(f, true))
	} else {
		r.print(r.module(f, p, false))
	}
}

// module is an imported template.
type module struct {
	context *context
	output  []python.Value
}

func (m *module) TypeName() string { return "TemplateModule" }

func (m *module) Attribute(name string) (value python.Value, has bool) {
	known, has := m.context.assigned[name]
	return known.value, has && !known.imported && !strings.HasPrefix(name, "_")
}

func (r *renderer) module(f *frame, p *program, withContext bool) *module {
	if known := r.modules[p]; known != nil && !withContext {
		return known
	}
	c, place := r.derive(f, withContext), r.Place
	imported := &module{context: c, output: r.collect(func() { r.run(p, c) })}
	r.Place = place
	if !withContext {
		if r.modules == nil {
			r.modules = map[*program]*module{}
		}
		r.modules[p] = imported
	}
	return imported
}

func (r *renderer) importTag(f *frame, node *syntax.Import) {
	imported := r.module(f, r.mustLoadPart(f, node.Name), node.WithContext)
	if node.As != "" {
		f.bind(binding{name: node.As, value: imported, imported: true})
	}
	for _, member := range node.Members {
		value, has := imported.Attribute(member.Name)
		if !has {
			value = r.Undefined("the imported name " + member.Name)
		}
		f.bind(binding{name: member.As, value: value, imported: true})
	}
}
