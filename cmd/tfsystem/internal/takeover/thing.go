package takeover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas/field"
)

// longestInline is the most text that goes into a block. More goes into a file beside it.
const longestInline = 64 << 10

// Thing is something on a host.
type Thing struct {
	Host, Kind string
	// Key is that of an import id.
	Key string
	// Settings are the attributes that no host can tell, such as sudo.
	Settings map[string]cty.Value

	// managed names the attributes to keep, of those that a block may leave out. If nil, all are kept.
	managed map[string]bool
	// unread is for what an import cannot read, or must not. Its Settings are all that its block has.
	unread bool
	// private says that its key or its block has content which not everyone on the host may read.
	private bool
	remarks []string
}

func (t Thing) String() string { return t.Host + ": " + t.Kind + ":" + t.Key }

func (t Thing) kind() *provider.Kind { return provider.Kinds()[t.Kind] }

// fetched names the attribute whose content may need a file of its own, if the kind has one.
func (t Thing) fetched() string { return cmp.Or(t.kind().Attributes.With(field.Fetched).Names()...) }

// parseThing reads KIND:KEY.
func parseThing(text string) (Thing, error) {
	name, key, _ := strings.Cut(text, ":")
	name = strings.TrimPrefix(name, "system_")
	switch kind := provider.Kinds()[name]; {
	case kind == nil || kind.Resource.ImportKey == "":
		return Thing{}, fmt.Errorf("%q is not one of these:\n%s", text, Forms())
	case kind.Resource.ImportKey == name: // A host has only one.
		key = name
	case key == "":
		return Thing{}, fmt.Errorf("%q must have the form %s:%s", text, name, kind.Resource.ImportKey)
	}
	return Thing{Kind: name, Key: key, Settings: map[string]cty.Value{}}, nil
}

// Forms lists, a line each, what parseThing accepts.
func Forms() string {
	var forms []string
	for _, name := range slices.Sorted(maps.Keys(provider.Kinds())) {
		if key := provider.Kinds()[name].Resource.ImportKey; key != "" {
			forms = append(forms, "  "+strings.TrimSuffix(name+":"+key, ":"+name))
		}
	}
	return strings.Join(forms, "\n")
}

// id returns the import id, as what comes before the host and what comes after.
func (t Thing) id() (before, after string) {
	if t.unread {
		return provider.AppliedID + " ", ""
	}
	for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
		if value := t.Settings[name]; value.Type() == cty.String {
			before += name + "=" + strconv.Quote(value.AsString()) + " "
		} else {
			before += name + "=" + strconv.FormatBool(value.True()) + " "
		}
	}
	return before, ":" + t.Key
}

func (t Thing) withSource(source string) Thing {
	t.Settings = maps.Clone(t.Settings)
	t.Settings["source"] = cty.StringVal(source)
	return t
}

// reading is a thing with the attributes of its block, but for the host.
type reading struct {
	Thing
	attributes map[string]cty.Value
	// digest is that of content which needs a file of its own.
	digest string
}

func (w *writer) importOf(ctx context.Context, t Thing, reveal bool) (map[string]cty.Value, error) {
	before, after := t.id()
	state, err := w.provider.Import(ctx, t.kind(), before+t.Host+after, reveal)
	return engine.Value(state).AsValueMap(), err
}

func (w *writer) read(ctx context.Context, t Thing) (*reading, error) {
	if t.unread {
		return &reading{Thing: t, attributes: maps.Clone(t.Settings)}, nil
	}
	_, inKey := t.kind().PrivateKey() // Such content is known already.
	r, err := w.readAs(ctx, t, inKey)
	switch {
	case err != nil || !r.isConcealed():
		return r, err
	case !w.ShowPrivate:
		return r, r.leavePrivateContent()
	}
	t.private = true
	return w.readAs(ctx, t, true)
}

func (w *writer) readAs(ctx context.Context, t Thing, reveal bool) (*reading, error) {
	state, err := w.importOf(ctx, t, reveal)
	if err != nil {
		return nil, err
	}
	r := &reading{Thing: t, attributes: map[string]cty.Value{}}
	for name, value := range state {
		if r.keeps(name, state) {
			r.attributes[name] = value
		}
	}
	fetched := t.fetched()
	if content, isText := r.attributes[fetched]; fetched == "" || t.managed != nil && !t.managed[fetched] || isText && len(content.AsString()) <= longestInline {
		return r, nil
	}
	for _, f := range t.kind().Attributes {
		if f.Name == fetched || slices.Contains(f.Args(field.SameAs), fetched) {
			delete(r.attributes, f.Name)
		}
	}
	if _, hasDigest := state["sha256"]; !hasDigest {
		if state, err = w.importOf(ctx, t.withSource("-"), reveal); err != nil {
			return nil, err
		}
	}
	r.digest = state["sha256"].AsString()
	return r, nil
}

// keeps reports whether an attribute of an import belongs in the block.
func (t Thing) keeps(name string, state map[string]cty.Value) bool {
	f, isOwn := t.kind().Attributes.Named(name)
	_, hasOtherForm := state[cmp.Or(f.Args(field.SameAs)...)]
	switch {
	case !isOwn:
		_, isSet := t.Settings[name]
		return isSet
	case !isWritten(f) || hasOtherForm:
		return false
	case !f.Has(field.Importable):
		return true
	case t.managed != nil:
		return t.managed[name]
	}
	return !f.Has(field.Unadopted)
}

// isWritten reports whether a block can have an attribute. None needs ensure, since its thing is there.
func isWritten(f field.Field) bool { return !f.Has(field.Computed, field.Output) && f.Name != "ensure" }

func textOf(attributes map[string]cty.Value, name string) string {
	if value, has := attributes[name]; has && value.Type() == cty.String {
		return value.AsString()
	}
	return ""
}
