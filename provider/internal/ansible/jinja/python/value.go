package python

import (
	"errors"
	"unicode/utf8"
)

// Value is nil, a bool, an int64, a float64, a string, a *List, a *Dict, or one of the types in this file.
type Value = any

type (
	// Tuple is a list that cannot change.
	Tuple []Value
	// Group is the named tuple that groupby makes.
	Group struct{ Grouper, List Value }
	// Range is what range() returns.
	Range struct{ Start, Step, Length int64 }
	// Markup is a string that is safe as HTML. It escapes what is added to it.
	Markup string
	// Omit is Ansible's omit, which drops out of lists, dictionaries and the output.
	Omit struct{}
	// Blank is the value of an if without else. It is undefined, yet prints as nothing and passes through default.
	Blank struct{}
	// Function is a method or a global function.
	Function func(*Call) Value
	// Deferred is an item of a List or Dict that is made when it is first read.
	Deferred func() Value
)

// Object is a value with attributes of its own, such as a loop or a namespace.
type Object interface {
	Attribute(name string) (value Value, has bool)
	TypeName() string
}

// Callable is an Object that can be called.
type Callable interface{ Call(*Call) Value }

// Undefined stands for a missing variable or attribute. It can be passed around, and is raised when it is used.
type Undefined struct {
	what  string
	place Place
}

// Undefined makes one. What is a name, or a phrase that "is undefined" can follow.
func (r *Runtime) Undefined(what string) *Undefined { return &Undefined{what, r.Place} }

// What names what is missing.
func (u *Undefined) What() string { return u.what }

// Use raises a value that is *Undefined, and returns any other.
func Use(value Value) Value {
	if undefined, is := value.(*Undefined); is {
		panic(undefined)
	}
	return value
}

// Insist is Use where no default can help.
func (r *Runtime) Insist(value Value) Value {
	if undefined, is := value.(*Undefined); is {
		panic(undefined.error())
	}
	return value
}

func (u *Undefined) error() *Error { return &Error{u.place, errors.New(u.what + " is undefined")} }

// IsUndefined tells whether Use would raise the value.
func IsUndefined(value Value) bool {
	_, is := value.(*Undefined)
	return is
}

// IsMissing is the test undefined.
func IsMissing(value Value) bool {
	_, isBlank := value.(Blank)
	return isBlank || IsUndefined(value)
}

// TypeName is the name of the value's class.
func TypeName(value Value) string {
	switch value := value.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int64:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case *List:
		return "list"
	case *Dict:
		return "dict"
	case Tuple:
		return "tuple"
	case Group:
		return "GroupTuple"
	case Range:
		return "range"
	case Markup:
		return "Markup"
	case Omit:
		return "_OmitType"
	case Blank:
		return "Undefined"
	case *Undefined:
		return "UndefinedMarker"
	case Object:
		return value.TypeName()
	}
	return "function"
}

// Expected fails for a value of the wrong type.
func (r *Runtime) Expected(wanted string, found Value) {
	r.Fail("expected %s, found %s", wanted, TypeName(Use(found)))
}

// AsText returns a string or Markup as a string.
func AsText(value Value) (text string, is bool) {
	if markup, is := value.(Markup); is {
		return string(markup), true
	}
	text, is = value.(string)
	return text, is
}

// AsInt returns an integer. A bool is one.
func AsInt(value Value) (number int64, is bool) {
	if flag, is := value.(bool); is {
		if flag {
			return 1, true
		}
		return 0, true
	}
	number, is = value.(int64)
	return number, is
}

// AsFloat returns any number as a float.
func AsFloat(value Value) (number float64, is bool) {
	if integer, is := AsInt(value); is {
		return float64(integer), true
	}
	number, is = value.(float64)
	return number, is
}

// AsTuple returns a Tuple or Group as a Tuple.
func AsTuple(value Value) (tuple Tuple, is bool) {
	if group, is := value.(Group); is {
		return Tuple{group.Grouper, group.List}, true
	}
	tuple, is = value.(Tuple)
	return tuple, is
}

// Text insists on a string.
func (r *Runtime) Text(value Value) string {
	text, is := AsText(value)
	if !is {
		r.Expected("a string", value)
	}
	r.Scan(text)
	return text
}

// Int insists on an integer.
func (r *Runtime) Int(value Value) int {
	number, is := AsInt(value)
	if !is {
		r.Expected("an integer", value)
	}
	return int(number)
}

// Float insists on a number.
func (r *Runtime) Float(value Value) float64 {
	number, is := AsFloat(value)
	if !is {
		r.Expected("a number", value)
	}
	return number
}

// Dict insists on a dictionary.
func (r *Runtime) Dict(value Value) *Dict {
	dict, is := value.(*Dict)
	if !is {
		r.Expected("a dictionary", value)
	}
	return dict
}

// Truth is bool(value).
func (r *Runtime) Truth(value Value) bool {
	switch value := Use(value).(type) {
	case nil:
		return false
	case bool:
		return value
	case int64:
		return value != 0
	case float64:
		return value != 0
	case string:
		return value != ""
	}
	length, has := r.Length(value)
	return !has || length > 0
}

// Length is len(value), if it has one.
func (r *Runtime) Length(value Value) (length int, has bool) {
	switch value := Use(value).(type) {
	case string, Markup:
		return utf8.RuneCountInString(r.Text(value)), true
	case *List:
		return len(value.items), true
	case *Dict:
		return value.Len(), true
	case Range:
		return int(value.Length), true
	case Blank:
		return 0, true
	}
	tuple, is := AsTuple(value)
	return len(tuple), is
}
