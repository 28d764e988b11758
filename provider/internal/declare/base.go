package declare

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/tfstruct"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Base is the lifecycle.Model that a kind's tags describe.
type Base[Spec schemas.Spec, State, Memo any] struct {
	// Spec has the attributes as they are written. One that is null or unknown is zero, and to change a field changes its attribute.
	Spec Spec

	kind        *Resource
	values      tfvalue.Values
	spec, model reflect.Value
}

// Bind tells a new Base its kind, and the model that embeds it.
func (b *Base[_, _, _]) Bind(kind *Resource, model any) {
	b.kind, b.model, b.spec = kind, reflect.ValueOf(model).Elem(), reflect.ValueOf(&b.Spec).Elem()
	if b.spec.Kind() == reflect.Interface { // A plain kind.
		b.spec = reflect.New(kind.Spec).Elem()
	}
}

// Load gives an attribute its default even in a state, which an earlier release may have stored without it.
func (b *Base[_, _, _]) Load(values tfvalue.Values) {
	for _, f := range b.kind.inSpec {
		if text := f.Args(field.Default); text != nil && values[f.Name].IsNull() {
			values[f.Name], _ = tfvalue.Parse(values[f.Name].Type(), text[0]) // A test parses them all.
		}
	}
	b.values = values
	tfstruct.Load(b.spec, b.kind.inSpec, values)
	tfstruct.Load(b.model, b.kind.inModel, values)
}

func (b *Base[_, _, _]) Store() {
	tfstruct.Store(b.spec, b.kind.inSpec, b.values)
	tfstruct.Store(b.model, b.kind.inModel, b.values)
}

// IsKnown reports whether attributes are wholly known. Only a plan has some that are not.
func (b *Base[_, _, _]) IsKnown(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !b.values[name].IsFullyKnown() })
}

// IsNull reports whether attributes are all known to be unset.
func (b *Base[_, _, _]) IsNull(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !b.values[name].IsNull() })
}

// IsAbsent reports whether the kind has ensure, and that is absent.
func (b *Base[_, _, _]) IsAbsent() bool { return b.values.Text("ensure") == string(schemas.Absent) }

// HasTemplate reports whether each host gets its own text from one.
func (b *Base[_, _, _]) HasTemplate() bool { return render.IsSet(b.values) }

// SetUnknown leaves an attribute to the apply, unless its field is then set.
func (b *Base[_, _, _]) SetUnknown(name string) { b.values.SetUnknown(name) }

// Stays reports whether an update certainly leaves an attribute as it is written.
func (b *Base[_, _, _]) Stays(plan *lifecycle.Planning, name string) bool {
	return plan.Prior != nil && b.values[name].Equal(plan.Prior[name])
}

// Keep plans an attribute of the spec as it was.
func (b *Base[_, _, _]) Keep(plan *lifecycle.Planning, name string) {
	b.values[name] = plan.Prior[name]
	f, _ := b.kind.inSpec.Named(name)
	tfstruct.Load(b.spec, field.Fields{f}, b.values)
}

// Plan replaces the resource if a key changes, and sees no change in another spelling of an importable value.
func (b *Base[_, _, _]) Plan(plan *lifecycle.Planning) {
	if plan.Prior == nil {
		return
	}
	prior := reflect.New(b.kind.Spec).Elem()
	for _, f := range b.kind.inSpec {
		replaces, optional := f.Has(field.Key, field.Replace), f.Has(field.Importable)
		if !replaces && (!optional || !hasSpellings(f.Type)) || b.Stays(plan, f.Name) {
			continue
		}
		tfstruct.Load(prior, field.Fields{f}, plan.Prior)
		bothSet := !b.IsNull(f.Name) && !plan.Prior[f.Name].IsNull()
		switch same := bothSet && b.IsKnown(f.Name) && field.Same(f.In(b.spec), f.In(prior)); {
		case same && optional:
			b.Keep(plan, f.Name)
		case !same && replaces && (bothSet || !optional):
			plan.Replace(f.Name)
		}
	}
}

func hasSpellings(of reflect.Type) bool {
	return of.Implements(reflect.TypeFor[field.Cleaner]()) || of.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// Key is that of the spec, in the Clean spelling.
func (b *Base[_, _, _]) Key() (key string, known bool) {
	spec := field.Copy(b.spec)
	for _, f := range b.kind.keys {
		field.Clean(f.In(spec))
	}
	return spec.Interface().(schemas.Spec).Key(), b.IsKnown(b.kind.keys.Names()...)
}

// Import reads a key of the form A:B, in which any part but the last may be optional, as in [A:]B.
func (b *Base[_, _, _]) Import(key string) (err error) {
	if b.kind.Resource.ImportKey == b.kind.Name {
		return nil
	}
	parts := strings.Split(strings.ToLower(b.kind.Resource.ImportKey), ":")
	for i, part := range parts {
		name, text := strings.Trim(part, "[]"), key
		if i < len(parts)-1 {
			var found bool
			if text, key, found = strings.Cut(key, ":"); !found && !strings.Contains(part, "[") {
				return fmt.Errorf("the %s is missing", strings.Trim(parts[i+1], "[]"))
			} else if !found {
				key = text
				continue
			}
		}
		if b.values[name], err = tfvalue.Parse(b.values[name].Type(), text); err != nil {
			return fmt.Errorf("the %s cannot be %q", name, text)
		}
	}
	b.Load(b.values)
	return nil
}

// ToSpec copies the attributes, as their tags say.
func (b *Base[Spec, _, Memo]) ToSpec(on lifecycle.On[Memo]) (Spec, lifecycle.Need) {
	spec, need, looks := field.Copy(b.spec), lifecycle.IfDifferent, on.Purpose != lifecycle.Apply
	for _, f := range b.kind.adjusted {
		switch value := f.In(spec); {
		case f.Has(field.Rendered) && on.Variant != nil && f.Type.Kind() == reflect.Map:
			value.SetZero()
			_ = json.Unmarshal([]byte(*on.Variant), value.Addr().Interface()) // Package render has encoded it.
		case f.Has(field.ByHost, field.Rendered) && on.Variant != nil:
			value.Set(field.As(reflect.ValueOf(on.Variant), f.Type))
		case f.Has(field.Filled) && !b.IsKnown(f.Name):
			need = lifecycle.Now // Only a job can settle it.
		case f.Has(field.Filled) && !on.Fleet && (looks || on.Unset[f.Name]), f.Has(field.ApplyOnly) && looks:
			value.SetZero()
		case f.Has(field.Cleaned):
			field.Clean(value)
		}
	}
	if looks && slices.ContainsFunc(b.kind.needed, func(f field.Field) bool { return b.IsNull(f.Name) }) {
		field.Set(spec, "as_found", true)
	}
	if detailer, has := reflect.TypeAssert[catalog.Detailer](spec); has && looks && !on.Fleet {
		return detailer.WithDetails().(Spec), need
	}
	return spec.Interface().(Spec), need
}

func (b *Base[_, State, _]) DecodeState(encoded json.RawMessage) (State, error) {
	found, err := b.kind.DecodeState(encoded)
	return found.(State), err
}

// FromState leaves out what could not be configured, since the next refresh could not ask with it.
func (b *Base[_, State, Memo]) FromState(on lifecycle.On[Memo], found State) {
	held := reflect.ValueOf(catalog.FromState(b.spec.Interface().(schemas.Spec), found, on.Purpose == lifecycle.Import))
	for _, f := range b.kind.inSpec {
		value := f.In(held)
		if field.Same(value, f.In(b.spec)) || f.Has(field.ByHost) && !b.IsNull(f.PerHost().Name) || f.Name == b.kind.rendered && b.HasTemplate() {
			continue
		}
		if value.IsZero() || isConfigurable(f, value) {
			f.In(b.spec).Set(value)
		}
	}
	tfstruct.StoreOutputs(reflect.ValueOf(found), b.kind.inState, b.values)
}

// isConfigurable reports whether a value of a field is valid, and would come through Terraform unchanged.
func isConfigurable(f field.Field, value reflect.Value) bool {
	value = reflect.Indirect(value)
	return f.Check(value) == nil && (value.Kind() != reflect.String || IsText(value.String()))
}

// IsText reports whether Terraform keeps a string byte for byte.
func IsText[Text ~string | ~[]byte](text Text) bool {
	return utf8.ValidString(string(text)) && norm.NFC.IsNormalString(string(text))
}

// Report sets the outputs of the state. They are null for a fleet, whose hosts need not agree.
func (b *Base[_, State, _]) Report(report lifecycle.Report[State]) {
	if found, has := report.Single(); has {
		tfstruct.StoreOutputs(reflect.ValueOf(found), b.kind.inState, b.values)
	} else if report.Fleet {
		for _, f := range b.kind.inState {
			b.values.SetNull(f.Name)
		}
	}
}

func (b *Base[_, _, _]) Variants() (attribute string, byHost map[string]string) {
	if len(b.kind.byHost) == 0 || b.IsAbsent() {
		return "", nil
	}
	attribute = b.kind.byHost[0].PerHost().Name
	return attribute, tfvalue.Texts(b.values[attribute])
}

func (b *Base[_, _, _]) ContentFile() string {
	if confidential, has := reflect.TypeAssert[catalog.Confidential](b.spec); has {
		return confidential.ContentFile()
	}
	return ""
}

// A kind does none of the following unless its model says so.

func (*Base[Spec, State, Memo]) Remember(on lifecycle.On[Memo], _ lifecycle.Done[Spec, State]) Memo {
	return on.Memo
}
func (*Base[_, State, Memo]) Inspector(lifecycle.On[Memo]) func(State) []schemas.Drift { return nil }
func (*Base[_, _, Memo]) Occasion(lifecycle.On[Memo]) string                           { return "" }
func (*Base[_, _, Memo]) Undo(Memo) (schemas.Spec, bool)                               { return nil, false }
func (*Base[_, _, Memo]) Secret(Memo) lifecycle.Secret                                 { return lifecycle.Secret{} }
func (*Base[_, _, _]) Identity() []string                                              { return nil }
func (*Base[_, _, _]) Triggers() [][]string                                            { return nil }
func (*Base[_, _, _]) Follows() string                                                 { return "" }
func (*Base[_, _, _]) IsIrreversible() (is, canBe bool)                                { return false, false }
func (*Base[_, _, _]) Check(*string) schemas.Spec                                      { return nil }
func (*Base[_, _, _]) Retries() (int, time.Duration)                                   { return 0, 0 }
func (*Base[_, _, _]) Upgrade() bool                                                   { return false }
func (*Base[_, _, _]) LoadSource(string) (lifecycle.Opener, error)                     { return nil, nil }
func (*Base[_, _, _]) NeedsUpload([]schemas.Drift, json.RawMessage) bool               { return false }
