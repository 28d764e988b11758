package field

import (
	"reflect"

	"terraform.local/tfsystem/schemas"
)

// A field's type can implement any of the following.
type (
	// Checker validates itself. Its error reads on from the field's name, as in "must not be empty".
	// A list or a map of Checkers needs none of its own. One that has is given one element at a time by a plan, since the others may be unknown.
	Checker interface{ Check() error }

	// ConfigChecker is stricter with what a user writes than with what a state or a host may hold already.
	ConfigChecker interface{ CheckConfig() error }

	// Cleaner is text that has several spellings, such as a path. Clean is the same for all of them.
	Cleaner interface{ Clean() string }
)

// Validate returns a *schemas.FieldError for a spec that no host could satisfy. The plan and the worker both call it.
func Validate(spec schemas.Spec) error {
	whole := reflect.Indirect(reflect.ValueOf(spec))
	fields := Of(whole.Type())
	isSet := func(name string) bool {
		f, has := fields.Named(name)
		return has && !f.In(whole).IsZero()
	}
	for _, f := range fields {
		if f.Has(Needed) && !isSet(f.Name) && !isSet("as_found") && Get[schemas.Ensure](whole, "ensure") != schemas.Absent {
			return schemas.Invalidf(f.Name, `is required, unless ensure is "absent"`)
		}
		for _, other := range f.Args(Conflicts) {
			if isSet(f.Name) && isSet(other) {
				return schemas.Invalidf(f.Name, "conflicts with %s", other)
			}
		}
	}
	if checker, has := spec.(schemas.CrossChecker); has {
		if err := checker.CrossCheck(); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if value := f.In(whole); !value.IsZero() || !f.omitted {
			if err := f.Check(value); err != nil {
				return &schemas.FieldError{Field: f.Name, Problem: err}
			}
		}
	}
	return nil
}

// Check validates a value of the field.
func (f Field) Check(value reflect.Value) error {
	if value = reflect.Indirect(value); !value.IsValid() || f.holdsDigest(value) {
		return nil
	}
	if checker, has := reflect.TypeAssert[Checker](value); has {
		return checker.Check()
	}
	if kind := value.Kind(); (kind == reflect.Slice || kind == reflect.Map) && value.Type().Elem().Implements(reflect.TypeFor[Checker]()) {
		for _, element := range value.Seq2() {
			if err := f.Check(element); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckConfig validates a value that a user has written for the field.
func (f Field) CheckConfig(value reflect.Value) error {
	if err := f.Check(value); err != nil {
		return err
	}
	if checker, has := reflect.TypeAssert[ConfigChecker](value); has {
		return checker.CheckConfig()
	}
	return nil
}

// holdsDigest is true of what stands for private content. A refresh asks with that, and a generated configuration has it.
func (f Field) holdsDigest(value reflect.Value) bool {
	return f.Has(Private) && value.Kind() == reflect.String && schemas.IsPrivateDigest(value.String())
}

// Get returns the named field of a struct, or the zero value if it has none.
func Get[T any](whole reflect.Value, name string) (value T) {
	if f, has := Of(whole.Type()).Named(name); has {
		value, _ = reflect.TypeAssert[T](f.In(whole))
	}
	return value
}

// Set sets the named field of a struct, and reports whether it has one.
func Set[T any](whole reflect.Value, name string, value T) bool {
	f, has := Of(whole.Type()).Named(name)
	if has {
		f.In(whole).Set(reflect.ValueOf(value))
	}
	return has
}

// Copy returns a copy that can be changed.
func Copy(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	return copied
}

// Clean gives a field its Clean spelling, if it is set and has one.
func Clean(value reflect.Value) {
	if cleaner, has := reflect.TypeAssert[Cleaner](value); has && !value.IsZero() {
		value.Set(As(reflect.ValueOf(cleaner.Clean()), value.Type()))
	}
}

// Same reports whether two values of one type mean the same.
func Same(a, b reflect.Value) bool {
	if cleaner, has := reflect.TypeAssert[Cleaner](a); has && !a.IsZero() && !b.IsZero() {
		return cleaner.Clean() == b.Interface().(Cleaner).Clean()
	}
	if a.Kind() == reflect.Slice || a.Kind() == reflect.Map {
		if a.Len() == 0 && b.Len() == 0 {
			return true
		}
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// As converts a value to a type of the same shape. Either may be a pointer.
func As(value reflect.Value, to reflect.Type) reflect.Value {
	converted := reflect.New(to).Elem()
	switch value = reflect.Indirect(value); {
	case !value.IsValid():
	case to.Kind() == reflect.Pointer:
		return As(value, to.Elem()).Addr()
	case value.CanConvert(to):
		converted.Set(value.Convert(to))
	case value.IsNil():
	case to.Kind() == reflect.Map:
		converted.Set(reflect.MakeMap(to))
		for key, element := range value.Seq2() {
			converted.SetMapIndex(key.Convert(to.Key()), As(element, to.Elem()))
		}
	default:
		for _, element := range value.Seq2() {
			converted.Set(reflect.Append(converted, As(element, to.Elem())))
		}
	}
	return converted
}
