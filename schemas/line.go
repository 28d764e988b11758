package schemas

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
)

// Line is one line of a text file. Lines compare whole, without their ending.
type Line struct {
	Path   string `json:"path"`
	Ensure Ensure `json:"ensure,omitempty"`
	Line   string `json:"line,omitempty" secret:"always"`
	// Match picks the line to replace, the last if there are several; or all the lines to remove.
	Match string `json:"match,omitempty" secret:"always"`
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
	// RemoveEmpty deletes the file if nothing is left in it.
	RemoveEmpty bool `json:"remove_empty,omitempty"`
}

// LineState is what a file holds of a Line.
type LineState struct {
	FileExists bool `json:"file_exists"`
	// Copies counts the lines equal to the spec's.
	Copies int `json:"copies"`
	// Other is the last line that is the spec's or matches, unless it is the spec's.
	Other []byte `json:"other,omitzero" secret:"always"`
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
	case l.Line == "" && (l.Ensure != Absent || l.Match == "" && l.SHA256 == ""):
		return field("line", errors.New(`is required, unless ensure is "absent" and match is set`))
	case l.After != "" && l.Before != "":
		return field("before", errors.New("conflicts with after"))
	case l.Keep < 0:
		return field("keep", errNegative)
	}
	return cmp.Or(
		field("path", CheckFilePath(l.Path)),
		field("ensure", l.Ensure.check()),
		optional("line", l.Line, CheckLine),
		optional("match", l.Match, CheckPattern),
		optional("after", l.After, CheckPattern),
		optional("before", l.Before, CheckPattern),
		optional("validate", l.ValidateWith, CheckValidate),
	)
}

// Drift implements Wanted.
func (l Line) Drift(found LineState) []string {
	if l.Ensure != Absent && found.Other != nil {
		return []string{"line differs"}
	}
	drift, _ := l.Ensure.drift(found.Copies > l.Keep || l.Ensure == Absent && found.Matches > 0)
	return drift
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
	if err := CheckText(pattern); err != nil {
		return err
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return errors.New("is not an RE2 regular expression: " + strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return nil
}
