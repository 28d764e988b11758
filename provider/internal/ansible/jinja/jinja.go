// Package jinja renders templates as the template module of Ansible 2.20 does: to the same bytes, or to an error.
//
// It has its own parser and interpreter, because the libraries for Go render other text without an error.
// Of 185 short templates that probe Ansible's behaviour, ardanlabs/jinja v1.8.0 did so for 46, and
// nikolalohinski/gonja v2.9.1 for 35. Nor can their parsers be used alone. The first does not export its tree.
// The second drops characters that it does not know, reads 1 < 3 < 2 as true, and rejects '\\' and [a if b else c].
//
// Package syntax parses, package python has the values and operators, package filters has the filters and tests,
// and this one runs the tree.
package jinja

import (
	"fmt"
	"strings"
	"sync"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/filters"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// Template is parsed text. It is safe for concurrent use.
type Template struct {
	origin vars.Origin
	text   string
	// main is nil if the text holds no Jinja.
	main *program
	// included has a *program for each syntax.Options. An included file is read with those of the file that includes it.
	included sync.Map
}

// program is a tree, with the file and the options that it came from.
type program struct {
	*syntax.Tree
	file    string
	options syntax.Options
}

// Loader finds the template that include, import, extends or lookup('template') names.
// Its error wraps fs.ErrNotExist if there is none.
type Loader func(name string) (*Template, error)

// Parse reads a template whose first line is at origin.
func Parse(origin vars.Origin, text string) (*Template, error) {
	return parse(origin, text, syntax.Defaults)
}

func parse(origin vars.Origin, text string, options syntax.Options) (*Template, error) {
	if len(text) > python.MaxText {
		return nil, fmt.Errorf("%s: the template is longer than %d MiB", origin, python.MaxText>>20)
	}
	template := &Template{origin: origin, text: text}
	if !syntax.HasJinja(text) {
		return template, nil
	}
	body, err := options.CutHeader(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	if len(body) < len(text) {
		origin.Line++
	}
	if template.main, err = compile(origin, body, options); err != nil {
		return nil, err
	}
	return template, nil
}

func compile(origin vars.Origin, text string, options syntax.Options) (*program, error) {
	tree, err := syntax.Parse(origin, text, options)
	if err != nil {
		return nil, err
	}
	for _, use := range tree.Needs {
		if err := filters.Check(use.Name, use.IsTest); err != nil {
			return nil, fmt.Errorf("%s: %w", vars.Origin{File: origin.File, Line: use.Line}, err)
		}
	}
	return &program{tree, origin.File, options}, nil
}

// includedWith reads the template as a part of another. As in Ansible, its own header is then mere text.
func (t *Template) includedWith(options syntax.Options) (*program, error) {
	options.RawStrings = false
	if t.main != nil && t.main.options == options && !syntax.HasHeader(t.text) {
		return t.main, nil
	}
	if cached, has := t.included.Load(options); has {
		return cached.(*program), nil
	}
	compiled, err := compile(t.origin, t.text, options)
	if err == nil {
		t.included.Store(options, compiled)
	}
	return compiled, err
}

// Render returns what the template module would write. With nil files, reading another template is an error.
func (t *Template) Render(scope vars.Scope, files Loader) (text string, err error) {
	r := newRenderer(files)
	r.Place.At = t.origin
	err = r.Run(func() {
		if result := r.finalize(r.render(t, r.newHost(scope)), true); result != nil {
			text = r.Str(result)
		}
	})
	return text, err
}

// Resolve renders each vars.Template in a value, and returns plain data. "{{ a_list }}" gives a list.
func Resolve(value vars.Value, scope vars.Scope) (resolved vars.Value, err error) {
	if isScalar(value) {
		return value, nil
	}
	r := newRenderer(nil)
	err = r.Run(func() {
		result := r.newHost(scope).value(value)
		if template, is := value.(vars.Template); is {
			r.Place.At = template.Origin
		}
		resolved = r.export(r.finalize(result, true))
	})
	return resolved, err
}

// render returns the template's output: a string, or any value that it prints alone.
func (r *renderer) render(t *Template, host *host) python.Value {
	if t.main == nil {
		return t.text
	}
	c := &context{variables: &variables{host: host}, visible: true}
	result := r.Catch(func() python.Value {
		r.Strict = false
		return r.capture(func() { r.run(t.main, c) })
	})
	// Jinja drops a final newline, and a tag can take another. Ansible puts them back.
	text, isText := python.AsText(result)
	if lost := finalNewlines(t.text) - finalNewlines(text); isText && lost > 0 {
		return r.Concat(text, strings.Repeat("\n", lost))
	}
	return result
}

func finalNewlines(text string) int { return len(text) - len(strings.TrimRight(text, "\n")) }
