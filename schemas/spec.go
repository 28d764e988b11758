package schemas

import (
	"errors"
	"fmt"
	"strings"
)

// Spec is what a job wants of one thing on a host. Package field validates it.
type Spec interface {
	// Kind is the stable name of the spec's type. It works on the zero value.
	Kind() string
	// Key names the thing, such as by its path. It is logged in clear.
	Key() string
	// Locks lists the paths that nobody else may change during a converge.
	// They need not exist.
	Locks() []string
}

// NoLocks is embedded by specs that need no lock.
type NoLocks struct{}

func (NoLocks) Locks() []string { return nil }

// A spec can implement any of the following. Those that concern its state are in package catalog.
type (
	// CrossChecker has rules that span fields. It returns a *FieldError, and cannot count on each field being valid.
	CrossChecker interface{ CrossCheck() error }

	// Forcer may ask for something, such as a restart, that no observation shows to be due.
	Forcer interface{ Forced() bool }

	// Triggered can do without the act that it asks for beside its thing, if the host has seen to that already.
	Triggered interface{ WithoutTriggers() Spec }

	// Conditional may leave a host alone. Its Condition, unless that is nil, finds drift just where it would not.
	Conditional interface{ Condition() Spec }

	// Restater is done once, and so needs no job under a new name of its host. AsDone tells the history of it there, and does nothing.
	Restater interface{ AsDone() Spec }

	// Merger joins undos that one job does faster, or can only do together.
	Merger interface {
		Merge(other Spec) (Spec, bool)
	}

	// Sparer takes things away by name, and can do without those that others declare.
	Sparer interface {
		// Sparing is nil if the spec takes nothing away.
		Sparing(declared func(thing string) bool) Spec
	}

	// Completer gives an undo of its own thing what the record may not keep.
	Completer interface{ Complete(undo Spec) Spec }

	// Renaming has a thing that is named by its content. An Adopt keeps the former name, by which the resource's next job knows it.
	Renaming interface {
		UnderFormerName(effects []Effect) []Effect
	}

	// ReplyLimiter bounds its reply when many hosts run it at once.
	ReplyLimiter interface{ LimitReply(hosts int) Spec }

	// Editor changes one part of a text. The jobs that wait with the same Edits and Locks take the locks once, and can share one write.
	// One whose Edits is empty shares nothing. Those without Locks wait in line by their Key.
	Editor interface{ Edits() string }
	// Resident may have content that is not to reach even the worker, which otherwise reads small files in passing.
	Resident interface{ StaysOnHost() bool }
	// LinkLocker locks a symbolic link itself, and not what that leads to.
	LinkLocker interface{ LocksLinks() }
)

// IsForced reports whether a spec is due whatever a host holds.
func IsForced(spec Spec) bool {
	forcer, can := spec.(Forcer)
	return can && forcer.Forced()
}

// FieldError blames one field of a spec. Fields are named as their Terraform attributes are.
type FieldError struct {
	Field   string
	Problem error
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem.Error() }

// Invalidf makes a FieldError. The message reads on from the field's name.
func Invalidf(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Errorf(format, args...)}
}

// CheckText refuses what no command line or environment can carry.
func CheckText[Text ~string](text Text) error {
	if len(text) > MaxArgument {
		return fmt.Errorf("is %d bytes long; the limit is 128 KiB", len(text))
	}
	if strings.ContainsRune(string(text), 0) {
		return errors.New("must not hold a NUL byte")
	}
	return nil
}
