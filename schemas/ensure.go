package schemas

import "fmt"

// Ensure says whether a thing should exist. The zero value is Present.
type Ensure string

// The values of Ensure.
const (
	Present Ensure = "present"
	Absent  Ensure = "absent"
)

// EnsureOf is the Ensure that a host satisfies.
func EnsureOf(exists bool) Ensure {
	if exists {
		return Present
	}
	return Absent
}

func (e Ensure) Check() error {
	if e != Present && e != Absent {
		return fmt.Errorf("must be %q or %q, not %q", Present, Absent, string(e))
	}
	return nil
}

// Drift settles the cases in which existence alone decides.
func (e Ensure) Drift(exists bool) (drift []Drift, settled bool) {
	switch {
	case e == Absent && exists:
		return []Drift{DriftPresent}, true
	case e == Absent:
		return nil, true
	case !exists:
		return []Drift{DriftMissing}, true
	}
	return nil, false
}

// Verb is what a converge does to the thing.
func (e Ensure) Verb() Verb {
	if e == Absent {
		return Removes
	}
	return Sets
}
