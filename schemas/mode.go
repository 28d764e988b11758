package schemas

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// ModeChange is a mode as chmod takes it: octal, which sets all bits, or symbolic, which sets only those that it names.
// The zero value changes nothing.
type ModeChange string

// Exactly is the change that leads from any mode to this one.
func (m Mode) Exactly() ModeChange { return ModeChange(m.String()) }

const allBits Mode = 0o7777

// maxModeChange is in bytes.
const maxModeChange = 100

// A modeStep is one operator of a symbolic mode, with what it applies to.
type modeStep struct {
	operator    byte
	whose, bits Mode
	// ifExecutable is X.
	ifExecutable bool
	// copies has the bits of the class that follows the operator in g=u.
	copies Mode
}

type modeSteps []modeStep

var (
	modeClause = regexp.MustCompile(`^([ugoa]*)((?:[-+=](?:[ugo]|[rwxXst]*))+)$`)
	modeAction = regexp.MustCompile(`[-+=][^-+=]*`)
	classBits  = map[rune]Mode{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': allBits}
	rightBits  = map[rune]Mode{'r': 0o444, 'w': 0o222, 'x': 0o111, 's': 0o6000, 't': 0o1000}
)

func bitsOf(letters string, table map[rune]Mode) (bits Mode) {
	for _, letter := range letters {
		bits |= table[letter]
	}
	return bits
}

func (c ModeChange) steps() (steps modeSteps, err error) {
	for clause := range strings.SplitSeq(string(c), ",") {
		parts := modeClause.FindStringSubmatch(clause)
		if parts == nil {
			return nil, fmt.Errorf(`must be three or four octal digits, such as "0644", or symbolic, such as "u=rw,go=r", not %q`, string(c))
		}
		whose := bitsOf(parts[1], classBits)
		if whose == 0 && strings.Trim(parts[2], "+-st") != "" {
			return nil, fmt.Errorf("must say whose rights are meant, as in %q or %q, since %q would depend on a umask", "a"+clause, "u"+clause, clause)
		} else if whose == 0 {
			whose = allBits
		}
		for _, action := range modeAction.FindAllString(parts[2], -1) {
			steps = append(steps, modeStep{
				operator: action[0], whose: whose, bits: bitsOf(action, rightBits),
				ifExecutable: strings.Contains(action, "X"), copies: bitsOf(action, classBits) & 0o777,
			})
		}
	}
	return steps, nil
}

func (steps modeSteps) apply(mode Mode, isDir bool) Mode {
	for _, step := range steps {
		bits, cleared := step.bits, step.whose
		if step.ifExecutable && (isDir || mode&0o111 != 0) {
			bits |= 0o111
		}
		copied := mode & step.copies
		bits |= (copied | copied>>3 | copied>>6) & 0o7 * 0o111
		bits &= step.whose
		if isDir { // As with GNU's chmod, its setuid and setgid bits go only by name.
			cleared &^= 0o6000
		}
		switch step.operator {
		case '+':
			mode |= bits
		case '-':
			mode &^= bits
		default:
			mode = mode&^cleared | bits
		}
	}
	return mode
}

// Octal returns the mode, unless the change is symbolic or unset.
func (c ModeChange) Octal() (mode Mode, is bool) {
	if c == "" || c[0] < '0' || c[0] > '7' {
		return 0, false
	}
	mode, err := ParseMode(string(c))
	return mode, err == nil
}

// IsSymbolic reports whether the change is set, and may leave some bits as they are.
func (c ModeChange) IsSymbolic() bool {
	_, isOctal := c.Octal()
	return c != "" && !isOctal
}

// For returns the change as a function, which spares those with many modes from parsing it for each.
func (c ModeChange) For(isDir bool) func(Mode) Mode {
	if exact, is := c.Octal(); is {
		return func(Mode) Mode { return exact }
	}
	var steps modeSteps
	if c != "" {
		steps, _ = c.steps() // One that is not valid does not get this far.
	}
	return func(mode Mode) Mode { return steps.apply(mode, isDir) }
}

// Apply returns what chmod would make of a file's or a directory's mode.
func (c ModeChange) Apply(mode Mode, isDir bool) Mode { return c.For(isDir)(mode) }

// Then is the change that makes this one, and then another.
func (c ModeChange) Then(next ModeChange, isDir bool) ModeChange {
	switch exact, isOctal := c.Octal(); {
	case c == "" || !next.IsSymbolic():
		return cmp.Or(next, c)
	case isOctal:
		return next.Apply(exact, isDir).Exactly()
	}
	return c + "," + next
}

// Holds reports whether a mode needs no change.
func (c ModeChange) Holds(mode Mode, isDir bool) bool { return c.Apply(mode, isDir) == mode }

// Preserves reports whether every mode that passes a test still does after the change.
func (c ModeChange) Preserves(isDir bool, test func(Mode) bool) bool {
	if c == "" {
		return true
	}
	change := c.For(isDir)
	return everyMode(func(mode Mode) bool { return !test(mode) || test(change(mode)) })
}

// AgreesWith reports whether two changes, made in turn, come to rest from any mode.
func (c ModeChange) AgreesWith(other ModeChange, isDir bool) bool {
	first, second := c.For(isDir), other.For(isDir)
	return everyMode(func(mode Mode) bool {
		mode = second(first(second(first(mode))))
		return first(mode) == mode
	})
}

func everyMode(test func(Mode) bool) bool {
	for mode := range allBits + 1 {
		if !test(mode) {
			return false
		}
	}
	return true
}

// Check also refuses a change that never holds, such as one that swaps the rights of two classes.
func (c ModeChange) Check() error {
	if _, is := c.Octal(); is {
		return nil
	}
	if len(c) > maxModeChange {
		return fmt.Errorf("is %d bytes long; the limit for a mode is %d", len(c), maxModeChange)
	}
	steps, err := c.steps()
	if err != nil {
		return err
	}
	for _, isDir := range []bool{false, true} {
		if !everyMode(func(mode Mode) bool {
			once := steps.apply(mode, isDir)
			return steps.apply(once, isDir) == once
		}) {
			return errors.New("would change some modes again at every apply; put X and copies such as g=u after the clauses that they depend on")
		}
	}
	return nil
}

// Clean gives an octal mode four digits.
func (c ModeChange) Clean() string {
	if exact, is := c.Octal(); is {
		return exact.String()
	}
	return string(c)
}
