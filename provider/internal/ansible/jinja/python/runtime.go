// Package python has the values of a template, and what Python and Ansible do with them.
//
// Where Python raises an exception, a function here panics with an *Error or an *Undefined, and Runtime.Run turns that into an error.
// Reading an item of a list can render a variable, so nearly every line could fail, and returned errors would bury the logic.
// No message quotes a value, which may be secret.
package python

import (
	"errors"
	"fmt"
	"time"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// The limits of one rendering.
const (
	// MaxText bounds each string, and the output.
	MaxText = 16 << 20
	// maxMemory bounds all that is ever allocated, as what is garbage is not known.
	maxMemory = 256 << 20
	maxSteps  = 20_000_000
	maxDepth  = 150
	// maxTime is for work that steps measure badly. Steps come first, as they give the same answer on every machine.
	maxTime = time.Minute

	valueSize    = 16
	bytesPerStep = 32
	itemsPerStep = 16 // that are only moved or glanced at
)

// ErrInternal marks a fault of this program, not of a template.
var ErrInternal = errors.New("internal error, please report it")

// Place is where a rendering is.
type Place struct {
	At vars.Origin
	// From is the line that led to At, if At is in a variable's value.
	From vars.Origin
}

func (p Place) String() string {
	if p.From == (vars.Origin{}) {
		return p.At.String()
	}
	return p.From.String() + ": " + p.At.String()
}

// Error ends a rendering.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string {
	if e.Place == (Place{}) {
		return e.Err.Error()
	}
	return e.Place.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Runtime is the state of one rendering: its place, and what it has spent.
type Runtime struct {
	Place Place
	// Newline is the line ending of the template that is running.
	Newline string
	// Strict holds inside most filters and calls. There, merely reading an undefined item or attribute raises it.
	Strict bool

	steps, memory, depth int
	deadline             time.Time
}

// Run calls work, and returns what it raised.
func (r *Runtime) Run(work func()) (err error) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case *Error:
			err = raised
		case *Undefined:
			err = raised.error()
		default:
			err = &Error{r.Place, fmt.Errorf("%w: %v", ErrInternal, raised)}
		}
	}()
	work()
	return nil
}

// Catch returns what work returns, or the *Undefined that it used. Ansible does so around filters, calls and variables,
// which is why default works at the end of a chain.
func (r *Runtime) Catch(work func() Value) (result Value) {
	place, strict, depth := r.Place, r.Strict, r.depth
	defer func() {
		raised := recover()
		if undefined, is := raised.(*Undefined); is {
			result = undefined
		} else if raised != nil {
			panic(raised)
		}
		r.Place, r.Strict, r.depth = place, strict, depth
	}()
	return work()
}

// Fail ends the rendering.
func (r *Runtime) Fail(format string, args ...any) {
	panic(&Error{r.Place, fmt.Errorf(format, args...)})
}

// Step counts work.
func (r *Runtime) Step(steps int) {
	const clockEvery = 1 << 16
	before := r.steps
	r.steps += min(steps, maxSteps+1)
	if r.steps > maxSteps {
		r.Fail("the template takes more than %d steps; shorten its loops", maxSteps)
	}
	if before/clockEvery != r.steps/clockEvery {
		r.CheckTime()
	}
}

// CheckTime is for work of unknown length. The clock starts at the first check.
func (r *Runtime) CheckTime() {
	if r.deadline.IsZero() {
		r.deadline = time.Now().Add(maxTime)
	} else if time.Now().After(r.deadline) {
		r.Fail("the template takes more than %v; shorten its loops", maxTime)
	}
}

// Scan counts the work of reading a string.
func (r *Runtime) Scan(text string) { r.Step(1 + len(text)/bytesPerStep) }

// Allocate counts memory before it is taken.
func (r *Runtime) Allocate(count, size int) {
	if size > 0 && count > (maxMemory-r.memory)/size {
		r.Fail("the template builds more than %d MiB of values; in a loop, append to one list rather than adding lists or strings", maxMemory>>20)
	}
	r.memory += max(count, 0) * size
}

// AllocateItems counts the memory of a list.
func (r *Runtime) AllocateItems(count int) { r.Allocate(count, valueSize) }

// CheckText refuses a string of count pieces of this size, if it would be too long.
func (r *Runtime) CheckText(count, size int) {
	if size > 0 && count > MaxText/size {
		r.Fail("text is longer than %d MiB", MaxText>>20)
	}
}

// Enter counts a level of recursion, until Leave.
func (r *Runtime) Enter() {
	r.Step(1)
	if r.depth++; r.depth > maxDepth {
		r.Fail("macros, includes, variables or values nest more than %d deep; one of them may hold itself", maxDepth)
	}
}

// Leave ends Enter. It need not be deferred, as Catch puts the depth back.
func (r *Runtime) Leave() { r.depth-- }
