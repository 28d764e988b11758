package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Line is one line of a text file. Lines compare whole, without their ending.
type Line struct {
	Path   string         `json:"path"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	Line   string         `json:"line,omitempty" secret:"always"`
	// Match picks the line to replace, a comment only if it matches nothing else; or all the lines to remove.
	Match string `json:"match,omitempty" secret:"always"`
	// Matches chooses among several lines to replace. Without it they are an error.
	Matches Matches `json:"matches,omitempty"`
	// After and Before place a new line: after the last match of one, or before
	// the first match of the other. Failing that it goes at the end.
	After        string `json:"after,omitempty" secret:"always"`
	Before       string `json:"before,omitempty" secret:"always"`
	Create       bool   `json:"create,omitempty"`
	ValidateWith string `json:"validate,omitempty" secret:"command"`
	// Report asks for the line back if the file holds it, for whoever has the spec only as the log seals it.
	Report bool `json:"report,omitempty"`

	// The rest shape a removal that undoes an earlier edit.

	// SHA256 stands for Line, which the host's record may not keep.
	SHA256 string `json:"sha256,omitempty" secret:"always"`
	// Keep spares the first copies of Line, which were there before.
	Keep int `json:"keep,omitempty"`
	// Restore takes the place of the last copy.
	Restore []byte `json:"restore,omitzero" secret:"always"`
	// Replaced take the places of other copies than the last, or of several.
	Replaced []ReplacedLine `json:"replaced,omitempty" secret:"always"`
	// RemoveEmpty deletes the file if nothing is left in it.
	RemoveEmpty bool `json:"remove_empty,omitempty"`
}

// Matches is which of the lines that match are to be replaced.
type Matches string

// The values of Matches.
const (
	FirstMatch Matches = "first"
	LastMatch  Matches = "last"
	AllMatches Matches = "all"
)

// CheckMatches accepts a value of Matches.
func CheckMatches(text string) error {
	if !slices.Contains([]Matches{FirstMatch, LastMatch, AllMatches}, Matches(text)) {
		return fmt.Errorf("must be %q, %q or %q, not %q", FirstMatch, LastMatch, AllMatches, text)
	}
	return nil
}

// ReplacedLine is what stood where a copy of a Line is.
type ReplacedLine struct {
	// Copy counts the copies from the top of the file, from 0.
	Copy int    `json:"copy"`
	Text []byte `json:"text"`
}

// LineState is what a file holds of a Line.
type LineState struct {
	FileExists bool `json:"file_exists"`
	// Owned is that of the file.
	Owned schemas.Owned `json:"ownership,omitzero"`
	// Copies counts the lines equal to the spec's.
	Copies int `json:"copies"`
	// Other is the last line that is to be replaced or, for its match, removed.
	Other []byte `json:"other,omitzero" secret:"always"`
	// Rivals has the numbers of the first lines among which Matches would have to choose.
	Rivals []int `json:"rivals,omitempty"`
	// Places has, for the worker alone, what stands where the edit leaves a copy. That is nil for a line that it adds.
	Places [][]byte `json:"-"`
	// Matches counts the lines that match and are not the spec's.
	Matches int `json:"matches,omitempty"`
	// Matched has the thing of each, for the worker alone.
	Matched []string `json:"-"`
	// Line answers Report and SHA256.
	Line string `json:"line,omitempty" secret:"reply"`
}

// Kind implements Spec.
func (Line) Kind() string { return "file_line" }

// Key implements Spec.
func (l Line) Key() string { return l.Path }

// Locks implements Spec.
func (l Line) Locks() []string { return []string{l.Path} }

// Validate implements Spec.
func (l Line) Validate() error {
	switch {
	case l.Line == "" && (l.Ensure != schemas.Absent || l.Match == "" && l.SHA256 == ""):
		return schemas.Field("line", errors.New(`is required, unless ensure is "absent" and match is set`))
	case l.After != "" && l.Before != "":
		return schemas.Field("before", errors.New("conflicts with after"))
	case l.Matches != "" && l.Match == "":
		return schemas.Field("matches", errors.New("needs match"))
	case l.Keep < 0:
		return schemas.Field("keep", schemas.ErrNegative)
	}
	return cmp.Or(
		schemas.Field("path", schemas.CheckFilePath(l.Path)),
		schemas.Field("ensure", l.Ensure.Check()),
		schemas.Optional("line", l.Line, CheckLine),
		schemas.Optional("match", l.Match, CheckPattern),
		schemas.Optional("matches", string(l.Matches), CheckMatches),
		schemas.Optional("after", l.After, CheckPattern),
		schemas.Optional("before", l.Before, CheckPattern),
		schemas.Optional("validate", l.ValidateWith, CheckValidate),
	)
}

// Drift implements Wanted.
func (l Line) Drift(found LineState) []string {
	switch {
	case found.Rivals != nil:
		return []string{"several lines match"}
	case l.Ensure != schemas.Absent && found.Other != nil:
		return []string{"line differs"}
	}
	drift, _ := l.Ensure.Drift(found.Copies > l.Keep || l.Ensure == schemas.Absent && found.Matches > 0)
	return drift
}

// Effective is the spec without a Line that has no say: in a removal, the pattern decides.
func (l Line) Effective() Line {
	if l.Ensure != schemas.Absent || l.Match == "" {
		return l
	}
	if matches, _ := regexp.MatchString(l.Match, l.Line); !matches { // The pattern has passed Validate.
		l.Line = ""
	}
	return l
}

// Originals is what a removal leaves in the places of the given copies. It is nil for one that just goes.
func (l Line) Originals(copies [][]byte) [][]byte {
	originals := make([][]byte, len(copies))
	for _, replaced := range l.Replaced {
		if replaced.Copy >= 0 && replaced.Copy < len(copies) {
			originals[replaced.Copy] = replaced.Text
		}
	}
	if l.Restore != nil && len(copies) > 0 {
		originals[len(copies)-1] = l.Restore
	}
	kept := 0
	for n := range copies {
		if originals[n] == nil && kept < l.Keep {
			originals[n] = copies[n]
			kept++
		}
	}
	return originals
}

// CheckLine accepts the text of one line.
func CheckLine(line string) error {
	switch {
	case line == "":
		return errors.New("must not be empty")
	case strings.ContainsAny(line, "\r\n"):
		return errors.New("must be one line, with no newline in it; for several lines use system_file_block, and for a heredoc chomp()")
	case strings.HasPrefix(line, "\uFEFF"):
		// At the top of a file it would be read as the mark of the file, and the line never found.
		return errors.New("starts with a byte order mark; save the file that it came from without one")
	}
	return CheckInlineSize(len(line))
}

// CheckPattern accepts an RE2 regular expression.
func CheckPattern(pattern string) error {
	if pattern == "" {
		return errors.New("must not be empty, which would match every line")
	}
	if err := schemas.CheckText(pattern); err != nil {
		return err
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return errors.New("is not an RE2 regular expression: " + strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return nil
}

// CheckLinePattern is CheckPattern for what a user writes. Specs are spared it, since a state that holds such a pattern must still be refreshed.
func CheckLinePattern(pattern string) error {
	if err := CheckPattern(pattern); err != nil {
		return err
	}
	if parsed, _ := syntax.Parse(pattern, syntax.Perl); strings.HasSuffix(pattern, "\n") || needsNewline(parsed) {
		return errors.New("holds a newline, but is tried on one line at a time; match a single line, and for a heredoc use chomp()")
	}
	return nil
}

// needsNewline reports whether an expression matches only text that has one.
func needsNewline(expression *syntax.Regexp) bool {
	switch expression.Op {
	case syntax.OpLiteral:
		return slices.Contains(expression.Rune, '\n')
	case syntax.OpAlternate:
		return !slices.ContainsFunc(expression.Sub, func(choice *syntax.Regexp) bool { return !needsNewline(choice) })
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(expression.Sub, needsNewline)
	case syntax.OpRepeat:
		return expression.Min > 0 && needsNewline(expression.Sub[0])
	}
	return false
}
