package jinja

import (
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// renderer is the state of one Render or Resolve.
type renderer struct {
	*python.Runtime
	files  Loader
	output []python.Value
	// openVariables are being rendered, each inside the one before.
	openVariables []*Template
	// modules are the templates that were imported without context. Each runs once.
	modules map[*program]*module
}

func newRenderer(files Loader) *renderer { return &renderer{Runtime: &python.Runtime{}, files: files} }

func (r *renderer) check(err error) {
	if err != nil {
		r.Fail("%w", err)
	}
}

func (r *renderer) execute(f *frame, statements []syntax.Statement) {
	for _, statement := range statements {
		r.Step(1)
		r.Place.At = vars.Origin{File: f.program.file, Line: statement.Line}
		switch node := statement.Node.(type) {
		case *syntax.Text:
			if !f.isMuted() {
				r.print(node.Value)
			}
		case *syntax.Print:
			if !f.isMuted() {
				r.print(r.Lazy(r.evaluate(f, node.Value), python.LazyVariable))
			}
		case *syntax.Emit:
			if f.isMuted() {
				r.Fail("after extends, the tags filter and call are supported only inside blocks")
			}
			r.print(r.evaluate(f, node.Value))
		case *syntax.If:
			if r.Truth(r.evaluate(f, node.Condition)) {
				r.execute(f, node.Then)
			} else {
				r.execute(f, node.Else)
			}
		case *syntax.For:
			r.forTag(f, node)
		case *syntax.Set:
			r.assign(f, node.Target, r.evaluate(f, node.Value))
		case *syntax.With:
			inner := r.enter(f, node.Body)
			for _, assignment := range node.Assignments {
				r.assign(inner, assignment.Target, r.evaluate(f, assignment.Value))
			}
			r.execute(inner, node.Body.Statements)
		case *syntax.Include:
			r.include(f, node)
		case *syntax.Import:
			r.importTag(f, node)
		case *syntax.Extends:
			r.extend(f, node)
		case *syntax.Block:
			r.blockTag(f, node)
		}
	}
}

func (r *renderer) assign(f *frame, target syntax.Target, value python.Value) {
	switch {
	case target.Parts != nil:
		next := r.MustIterate(value)
		for _, part := range target.Parts {
			item, more := next()
			if !more {
				r.Fail("there are too few values to unpack into %d names", len(target.Parts))
			}
			r.assign(f, part, item)
		}
		if _, more := next(); more {
			r.Fail("there are too many values to unpack into %d names", len(target.Parts))
		}
	case target.Attribute != "":
		owner, _ := r.lookup(f, target.Name)
		space, is := owner.(namespace)
		if !is {
			r.Fail("%s is not a namespace(), so its attributes cannot be set", target.Name)
		}
		space.values.Set(target.Attribute, value)
	default:
		r.Step(len(f.bindings) / namesPerStep)
		f.set(target.Name, value)
	}
}
