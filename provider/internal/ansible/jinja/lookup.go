package jinja

import (
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
)

// lookupPlugin is lookup() and query(), for the plugins that need nothing but variables and templates.
func (r *renderer) lookupPlugin(c *python.Call, h *host, wantList bool) python.Value {
	var find func(name string) python.Value
	switch plugin := strings.TrimPrefix(c.Text(c.Next()), "ansible.builtin."); plugin {
	case "vars":
		find = h.variableFinder(c.Keyword("default", nil))
	case "template":
		c.Keyword("convert_data", nil) // Ansible ignores it
		find = h.templateFinder(c.Dict(c.Keyword("template_vars", c.NewDict(python.Plain))))
	case "file", "env", "pipe", "password", "url", "fileglob", "first_found":
		c.Fail("the lookup %s is not supported, as templates read no files and run no programs; get the value in Terraform, and pass it in `vars`", plugin)
	default:
		c.Fail("of the lookups, only vars and template are supported; get the value in Terraform, and pass it in `vars`")
	}
	wantList = c.Truth(c.Keyword("wantlist", false)) || wantList
	terms := c.Rest()
	c.Done()

	var results []python.Value
	var texts []string
	for _, term := range terms {
		name := c.Text(term)
		if syntax.HasJinja(name) {
			c.Fail("Jinja inside a lookup's argument is not supported; join the parts with ~")
		}
		result := find(name)
		results = append(results, result)
		if text, is := python.AsText(result); is {
			texts = append(texts, text)
		}
	}
	switch {
	case wantList || len(results) == 0:
	case len(results) == 1:
		return results[0]
	case len(texts) == len(results):
		return c.Join(texts, ",")
	}
	return c.NewList(results...)
}

func (h *host) variableFinder(fallback python.Value) func(name string) python.Value {
	return func(name string) python.Value {
		if value, has := h.Get(name); has {
			return value
		}
		if fallback == nil {
			return h.Undefined("the variable that lookup('vars') names")
		}
		return fallback
	}
}

func (h *host) templateFinder(extra *python.Dict) func(name string) python.Value {
	return func(name string) python.Value {
		template, err := h.load(name)
		h.check(err)
		inner := h.newHost(h.scope)
		inner.extra = h.NewDict(python.Plain)
		for _, names := range []*python.Dict{h.extra, extra} {
			if names != nil {
				for key, value := range names.All() {
					inner.extra.Set(key, value)
				}
			}
		}
		return h.render(template, inner)
	}
}
