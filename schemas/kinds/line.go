package kinds

import (
	"errors"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/rewrite"
)

// Line is one line of a text file. Lines compare whole, without their ending.
type Line struct {
	Path   field.FilePath `json:"path" attr:"required,key"`
	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	Line   LineText       `json:"line,omitempty" secret:"always" attr:"optional,private,rendered"`
	// Match picks the line to replace, a comment only if it matches nothing else; or all the lines to remove.
	Match LinePattern `json:"match,omitempty" secret:"always" attr:"optional,unrecoverable"`
	// Matches chooses among several lines to replace. Without it they are an error.
	Matches Matches `json:"matches,omitempty" attr:"optional,setting"`
	// Backrefs makes Line a template for the groups of Match. It is then never added.
	Backrefs bool `json:"backrefs,omitempty" attr:"optional,unrecoverable"`
	// After and Before place a new line: after the last match of one, or before
	// the first match of the other. Failing that it goes at the end.
	After        LinePattern     `json:"after,omitempty" secret:"always" attr:"optional,unrecoverable"`
	Before       LinePattern     `json:"before,omitempty" secret:"always" attr:"optional,unrecoverable,conflicts=after"`
	Create       bool            `json:"create,omitempty" attr:"optional,setting"`
	ValidateWith ValidateCommand `json:"validate,omitempty" secret:"command" attr:"optional,setting"`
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

func (m Matches) Check() error { return field.CheckOneOf(m, FirstMatch, LastMatch, AllMatches) }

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
	// Rewrite is, for the worker alone, what Backrefs would change.
	Rewrite rewrite.Edit `json:"-"`
	// Line answers Report and SHA256.
	Line string `json:"line,omitempty" secret:"reply"`
}

var _ = catalog.Register[Line, LineState](catalog.Resource{
	Doc: "One line of a text file of up to 64 MiB. Every other byte stays as it is, line endings included; only a last line with no ending gets one " +
		"when a line is added after it. " + privateNote + "\n\n" +
		"Destroy takes out a line that the resource added, or puts back those that it replaced. It leaves a line that was there already, and does not " +
		"bring back lines that `ensure = \"absent\"` removed. A change of `path` replaces the resource, and so does a change of `line` unless `match` " +
		"matches the old line.",
	ImportKey: "PATH:LINE",
	Attributes: editDocs("line").With(catalog.Docs{
		"line": "The whole line, without its ending. Required, unless `ensure` is `absent` and `match` is set.",
		"match": "An RE2 expression. The line that matches is replaced with `line`. Comments, which start with `#`, `;`, `//`, `-- ` or `<!--`, count " +
			"only if nothing else matches, and then the last is replaced. With `ensure = \"absent\"`, just the lines that match are removed, whatever `line` says.",
		"backrefs": "Let `line` refer to the groups of `match`, as [`replace`](file_replace.md) does. If no line matches, nothing changes; a missing file " +
			"is an error, and so is an edit that the next apply would change again. Destroy takes back what was replaced, where it still stands. " +
			"A change of `line`, `match` or `matches` then replaces the resource.",
		"matches": "Which to replace if several lines match that are no comments: `first`, `last` or `all`. Unset, that is drift and the apply fails, " +
			"since programs differ in which they obey: sshd takes the first.",
	}),
})

var _ interface {
	catalog.Custom[LineState]
	catalog.Confidential
	catalog.Remover
	schemas.CrossChecker
	schemas.Completer
	schemas.Editor
} = Line{}

func (Line) Kind() string { return "file_line" }

func (l Line) Key() string { return string(l.Path) }

func (l Line) Edits() string { return string(l.Path) }

func (l Line) Locks() []string { return []string{string(l.Path)} }

func (l Line) ContentFile() string { return string(l.Path) }

func (l Line) CrossCheck() error {
	switch {
	case l.Line == "" && (l.Ensure != schemas.Absent || l.Match == "" && l.SHA256 == ""):
		return schemas.Invalidf("line", `is required, unless ensure is "absent" and match is set`)
	case l.Matches != "" && l.Match == "":
		return schemas.Invalidf("matches", "needs match")
	case l.Keep < 0:
		return schemas.Invalidf("keep", "must not be negative")
	case l.Backrefs:
		return l.checkBackrefs()
	}
	return nil
}

func (l Line) checkBackrefs() error {
	switch {
	case l.Match == "":
		return schemas.Invalidf("backrefs", "needs match")
	case l.Ensure == schemas.Absent:
		return schemas.Invalidf("backrefs", `has no use with ensure = "absent"; leave it out`)
	case l.After != "" || l.Before != "" || l.Create:
		return schemas.Invalidf("backrefs", "never adds a line, so leave out after, before and create")
	}
	return checkTemplate("line", string(l.Line), string(l.Match))
}

func (l Line) Drift(found LineState) []schemas.Drift {
	switch {
	case found.Rivals != nil:
		return []schemas.Drift{"several lines match"}
	case l.Ensure != schemas.Absent && found.Other != nil:
		return []schemas.Drift{"line differs"}
	case l.Backrefs:
		drift, _ := l.Ensure.Drift(found.FileExists)
		return drift
	}
	drift, _ := l.Ensure.Drift(found.Copies > l.Keep || l.Ensure == schemas.Absent && found.Matches > 0)
	return drift
}

// Effective is the spec without a Line that has no say: in a removal, the pattern decides.
func (l Line) Effective() Line {
	if l.Ensure == schemas.Absent && l.Match != "" && !l.Match.Regexp().MatchString(string(l.Line)) {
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

// LineText is one line, without its ending.
type LineText string

func (t LineText) Check() error {
	switch {
	case t == "":
		return errors.New("must not be empty")
	case strings.ContainsAny(string(t), "\r\n"):
		return errors.New("must be one line, with no newline in it; for several lines use system_file_block, and for a heredoc chomp()")
	case strings.HasPrefix(string(t), "\uFEFF"):
		// At the top of a file it would be read as the mark of the file, and the line never found.
		return errors.New("starts with a byte order mark; save the file that it came from without one")
	}
	return field.Content(t).Check()
}
