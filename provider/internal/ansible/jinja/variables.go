package jinja

import (
	"slices"
	"sync"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// host reads a vars.Scope for one rendering. It is a python.Source.
type host struct {
	*renderer
	scope vars.Scope
	// extra hides the scope, for lookup('template').
	extra *python.Dict
	// scalars keeps what variables rendered to, where no template can change it.
	scalars map[vars.Template]python.Value
	// lists keeps the lists of a Scope that is a variable's value, such as groups. It is nil for a host's own variables,
	// which Ansible reads anew each time that hostvars is asked.
	lists map[string]*python.List
}

func (r *renderer) newHost(scope vars.Scope) *host { return &host{renderer: r, scope: scope} }

func (h *host) Get(name string) (value python.Value, has bool) {
	if h.extra != nil && h.extra.Has(name) {
		return h.extra.Get(name)
	}
	if h.scope == nil {
		return nil, false
	}
	if list := h.lists[name]; list != nil {
		return list, true
	}
	found, has, err := h.scope.Lookup(name)
	h.check(err)
	if !has {
		return nil, false
	}
	value = h.value(found)
	if list, is := value.(*python.List); is && h.lists != nil {
		h.lists[name] = list
	}
	return value, true
}

func (h *host) Names() []string {
	names, err := h.scope.Names()
	h.check(err)
	return names
}

// value makes a template's own copy of a variable's value, so that no rendering changes what another reads.
func (h *host) value(value vars.Value) python.Value {
	switch value := value.(type) {
	case nil, bool, int64, float64, string:
	case []vars.Value:
		items := make([]python.Value, len(value))
		for i, item := range value {
			items[i] = h.deferred(item)
		}
		return h.NewVariableList(items)
	case *vars.Dict:
		dict := h.NewDict(python.LazyVariable)
		for key, item := range value.All() {
			dict.Set(key, h.deferred(item))
		}
		return dict
	case vars.Template:
		return h.template(value)
	case vars.Refused:
		h.check(value.Err)
	case vars.Scope:
		inner := h.newHost(value)
		if h.lists == nil {
			inner.lists = map[string]*python.List{}
		}
		return h.NewSourceDict(inner)
	default:
		h.Fail("%w: a variable has the Go type %T", python.ErrInternal, value)
	}
	return value
}

func (h *host) deferred(value vars.Value) python.Value {
	if isScalar(value) {
		return value
	}
	h.AllocateItems(2)
	return python.Deferred(func() python.Value { return h.value(value) })
}

func isScalar(value vars.Value) bool {
	switch value.(type) {
	case nil, bool, int64, float64, string:
		return true
	}
	return false
}

// parsedVariables has a *Template for each vars.Template. It grows only with the user's files.
var parsedVariables sync.Map

func parseVariable(variable vars.Template) (*Template, error) {
	if cached, has := parsedVariables.Load(variable); has {
		return cached.(*Template), nil
	}
	options := syntax.Defaults
	options.RawStrings = true
	template, err := parse(variable.Origin, variable.Text, options)
	if err == nil {
		parsedVariables.Store(variable, template)
	}
	return template, err
}

// suspectDepth is where a variable that is rendered inside itself is taken for a loop.
// Before that it may be another host's, as with hostvars[parent].path in path.
const suspectDepth = 32

func (h *host) template(variable vars.Template) python.Value {
	if value, has := h.scalars[variable]; has {
		return value
	}
	template, err := parseVariable(variable)
	h.check(err)

	place, outer := h.Place, h.openVariables
	if len(outer) == 0 {
		h.Place.From = place.At
	}
	h.Place.At = variable.Origin
	if len(outer) >= suspectDepth && slices.Contains(outer, template) {
		h.Fail("the variable refers to itself, directly or through others")
	}
	h.openVariables = append(h.openVariables, template)
	value := h.render(template, h)
	h.Place, h.openVariables = place, outer

	if isScalar(value) && h.extra == nil {
		if h.scalars == nil {
			h.scalars = map[vars.Template]python.Value{}
		}
		h.scalars[variable] = value
	}
	return value
}

// variables is one template's view of a host. What the template changes in a list or dictionary stays in this view.
type variables struct {
	host *host
	seen map[string]python.Value
}

func (v *variables) get(name string) (value python.Value, has bool) {
	if value, has = v.seen[name]; has {
		return value, true
	}
	if value, has = v.host.Get(name); has {
		if v.seen == nil {
			v.seen = map[string]python.Value{}
		}
		v.seen[name] = value
	}
	return value, has
}

// export turns a finalized value into plain data.
func (r *renderer) export(value python.Value) vars.Value {
	switch value := value.(type) {
	case *python.List:
		items := r.Items(value)
		for i, item := range items {
			items[i] = r.export(item)
		}
		return items
	case *python.Dict:
		dict := &vars.Dict{}
		for key, item := range value.All() {
			if !isScalar(key) {
				r.Expected("a string or number as a key", key)
			}
			dict.Set(key, r.export(item))
		}
		return dict
	}
	return value
}
