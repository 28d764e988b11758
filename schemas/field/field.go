package field

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Option is one word of an attr tag.
type Option string

// The options, which the package's comment describes.
const (
	Required      Option = "required"
	Optional      Option = "optional"
	Needed        Option = "needed"
	Importable    Option = "importable"
	Default       Option = "default"
	Computed      Option = "computed"
	Output        Option = "output"
	Key           Option = "key"
	Replace       Option = "replace"
	Conflicts     Option = "conflicts"
	OneOf         Option = "one_of"
	Requires      Option = "requires"
	ByHost        Option = "by_host"
	Rendered      Option = "rendered"
	Cleaned       Option = "cleaned"
	ApplyOnly     Option = "apply_only"
	Filled        Option = "filled"
	Nullable      Option = "nullable"
	Private       Option = "private"
	Sensitive     Option = "sensitive"
	Credentials   Option = "credentials"
	Prunes        Option = "prunes"
	Setting       Option = "setting"
	Unrecoverable Option = "unrecoverable"
	Unadopted     Option = "unadopted"
	SameAs        Option = "same_as"
	Fetched       Option = "fetched"
	Invocation    Option = "invocation"
	Reports       Option = "reports"
	NeverNull     Option = "never_null"
)

var (
	roles   = []Option{Required, Optional, Needed, Importable, Default, Computed, Output}
	options = append([]Option{
		Key, Replace, Conflicts, OneOf, Requires, ByHost, Rendered, Cleaned, ApplyOnly, Filled, Nullable, Private, Sensitive, Credentials,
		Prunes, Setting, Unrecoverable, Unadopted, SameAs, Fetched, Invocation, Reports, NeverNull,
	}, roles...)
)

// Field is one field of a struct, or of a struct that it embeds.
type Field struct {
	Name string
	Type reflect.Type
	// Secret is true if there is a secret tag, and WriteOnly if that says so.
	Secret, WriteOnly bool

	index []int
	// omitted says that JSON leaves out the zero value, which then means unset.
	omitted bool
	options map[Option][]string
}

// Has reports whether the field has any of the options.
func (f Field) Has(options ...Option) bool {
	return slices.ContainsFunc(options, func(option Option) bool { return f.options[option] != nil })
}

// Args returns what follows an option's equals sign.
func (f Field) Args(option Option) []string { return f.options[option] }

// IsAttribute reports whether the field has a role.
func (f Field) IsAttribute() bool { return f.Has(roles...) }

// PerHost is the attribute that the option by_host adds. No struct holds it.
func (f Field) PerHost() Field {
	return Field{Name: f.Name + "_by_host", Type: reflect.MapOf(reflect.TypeFor[string](), f.Type), options: map[Option][]string{Optional: {}, ByHost: {}}}
}

// In returns the field of a struct.
func (f Field) In(whole reflect.Value) reflect.Value { return whole.FieldByIndex(f.index) }

// Fields are those of one struct, in order.
type Fields []Field

// Named looks a field up.
func (fs Fields) Named(name string) (Field, bool) {
	for _, f := range fs {
		if f.Name == name {
			return f, true
		}
	}
	return Field{}, false
}

// Where returns the fields that pass a test.
func (fs Fields) Where(test func(Field) bool) Fields {
	return slices.DeleteFunc(slices.Clone(fs), func(f Field) bool { return !test(f) })
}

// With returns the fields that have any of the options.
func (fs Fields) With(options ...Option) Fields {
	return fs.Where(func(f Field) bool { return f.Has(options...) })
}

// Attributes returns the fields that have a role.
func (fs Fields) Attributes() Fields { return fs.With(roles...) }

// Names lists the names of the fields.
func (fs Fields) Names() (names []string) {
	for _, f := range fs {
		names = append(names, f.Name)
	}
	return names
}

var cache sync.Map

// Of returns the fields of a struct type that have a JSON name. As in JSON, a struct's own field hides an embedded one.
// It panics at an option that it does not know.
func Of(whole reflect.Type) Fields {
	if cached, has := cache.Load(whole); has {
		return cached.(Fields)
	}
	var all Fields
	for declared := range whole.Fields() {
		switch name, _, _ := strings.Cut(declared.Tag.Get("json"), ","); {
		case name == "" && declared.Anonymous:
			for _, inner := range Of(declared.Type) {
				if _, hidden := all.Named(inner.Name); !hidden {
					inner.index = slices.Concat(declared.Index, inner.index)
					all = append(all, inner)
				}
			}
		case name != "" && name != "-":
			all = slices.DeleteFunc(all, func(embedded Field) bool { return embedded.Name == name })
			all = append(all, parse(name, declared))
		}
	}
	cache.Store(whole, all)
	return all
}

func parse(name string, declared reflect.StructField) Field {
	f := Field{
		Name: name, Type: declared.Type, Secret: declared.Tag.Get("secret") != "", WriteOnly: declared.Tag.Get("secret") == "write-only",
		index: declared.Index, omitted: strings.Contains(declared.Tag.Get("json"), ",omit"), options: map[Option][]string{},
	}
	for word := range strings.FieldsFuncSeq(declared.Tag.Get("attr"), func(r rune) bool { return r == ',' }) {
		option, args, _ := strings.Cut(word, "=")
		if !slices.Contains(options, Option(option)) {
			panic(fmt.Sprintf("the attr tag of %s has the unknown option %q", declared.Name, option))
		}
		f.options[Option(option)] = strings.Split(args, "|")
	}
	return f
}
