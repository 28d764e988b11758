package schemas

import (
	"errors"
	"fmt"
	"strings"
)

// Spec is what a job wants of one thing on a host.
type Spec interface {
	// Kind is the stable name of the spec's type. It works on the zero value.
	Kind() string
	// Key names the thing, such as by its path. It is logged in clear.
	Key() string
	// Validate returns a *FieldError for a spec that no host could satisfy.
	Validate() error
	// Locks lists the paths that nobody else may change during a converge.
	// They need not exist.
	Locks() []string
}

// Wanted is a Spec that can be compared with what a host holds.
type Wanted[State any] interface {
	Spec
	// Drift names what differs, and is empty when nothing does. It is logged
	// in clear, so it must not quote content.
	Drift(found State) []string
}

// IsForced reports whether a spec asks for something, such as a restart, that no observation shows to be due.
func IsForced(spec Spec) bool {
	forcing, can := spec.(interface{ Forced() bool })
	return can && forcing.Forced()
}

// Ensure says whether a thing should exist. The zero value is Present.
type Ensure string

// The values of Ensure.
const (
	Present Ensure = "present"
	Absent  Ensure = "absent"
)

func (e Ensure) Check() error {
	if e != "" && e != Present && e != Absent {
		return fmt.Errorf("must be %q or %q, not %q", Present, Absent, string(e))
	}
	return nil
}

// Drift settles the cases in which existence alone decides.
func (e Ensure) Drift(exists bool) (drift []string, settled bool) {
	switch {
	case e == Absent && exists:
		return []string{"present"}, true
	case e == Absent:
		return nil, true
	case !exists:
		return []string{"missing"}, true
	}
	return nil, false
}

// FieldError blames one field of a spec. Fields are named as their Terraform attributes are.
type FieldError struct {
	Field   string
	Problem error
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem.Error() }

var ErrNegative = errors.New("must not be negative")

func Field(name string, problem error) error {
	if problem == nil {
		return nil
	}
	return &FieldError{Field: name, Problem: problem}
}

// Optional is field for a string that may be left empty.
func Optional(name, value string, check func(string) error) error {
	if value == "" {
		return nil
	}
	return Field(name, check(value))
}

// CheckText refuses what no command line or environment can carry.
func CheckText(text string) error {
	if len(text) > MaxArgument {
		return fmt.Errorf("is %d bytes long; the limit is 128 KiB", len(text))
	}
	if strings.ContainsRune(text, 0) {
		return errors.New("must not hold a NUL byte")
	}
	return nil
}

// Unlocked is embedded by specs that need no lock.
type Unlocked struct{}

// Locks implements Spec.
func (Unlocked) Locks() []string { return nil }
