package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
)

// Block is the lines of a text file between two markers. They compare without their endings.
type Block struct {
	Path   string         `json:"path"`
	Name   string         `json:"name"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	// Content is required, unless the block is to be absent or AsFound is set.
	Content *string `json:"content,omitempty" secret:"always"`
	// Comment makes a marker a comment: it goes before it, or around it with %s. The default is "#".
	Comment string `json:"comment,omitempty"`
	// After and Before place a new block, as they do a Line.
	After        string `json:"after,omitempty" secret:"always"`
	Before       string `json:"before,omitempty" secret:"always"`
	Create       bool   `json:"create,omitempty"`
	ValidateWith string `json:"validate,omitempty" secret:"command"`
	// AsFound accepts whatever the block holds, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
	// Report asks for the content, if it is not the wanted one and fits inline.
	Report bool `json:"report,omitempty"`

	// The rest shape a removal that undoes an earlier edit.

	// RemoveEmpty deletes the file if nothing is left in it.
	RemoveEmpty bool `json:"remove_empty,omitempty"`
	// Unterminate takes the ending off the line before the block, if that is then the last.
	Unterminate bool `json:"unterminate,omitempty"`
}

// BlockState is what a file holds of a Block.
type BlockState struct {
	FileExists bool `json:"file_exists"`
	// Owned is that of the file.
	Owned schemas.Owned `json:"ownership,omitzero"`
	// Unterminated says that the file's last line has no ending.
	Unterminated bool `json:"unterminated,omitempty"`
	Exists       bool `json:"exists"`
	// Damage says why the markers do not tell where the block is.
	Damage string `json:"damage,omitempty"`
	// Comments are those of the two markers, each in its shortest form.
	Comments []string `json:"comments,omitempty"`
	// SHA256 and Content are of the block's lines, each ended with LF.
	SHA256  string `json:"sha256,omitempty" secret:"always"`
	Content []byte `json:"content,omitzero" secret:"reply"`
}

// DefaultComment is the Comment of a Block that has none.
const DefaultComment = "#"

const maxBlockName = 128

// Kind implements Spec.
func (Block) Kind() string { return "file_block" }

// Key implements Spec.
func (b Block) Key() string { return b.Path + ":" + b.Name }

// Locks implements Spec.
func (b Block) Locks() []string { return []string{b.Path} }

// Validate implements Spec.
func (b Block) Validate() error {
	switch {
	case b.Content == nil && b.Ensure != schemas.Absent && !b.AsFound:
		return schemas.Field("content", errors.New(`is required, unless ensure is "absent"`))
	case b.After != "" && b.Before != "":
		return schemas.Field("before", errors.New("conflicts with after"))
	}
	return cmp.Or(
		schemas.Field("path", schemas.CheckFilePath(b.Path)),
		schemas.Field("name", CheckBlockName(b.Name)),
		schemas.Field("ensure", b.Ensure.Check()),
		schemas.Optional("content", b.content(), CheckBlockContent),
		schemas.Optional("comment", b.Comment, CheckComment),
		schemas.Optional("after", b.After, CheckPattern),
		schemas.Optional("before", b.Before, CheckPattern),
		schemas.Optional("validate", b.ValidateWith, CheckValidate),
	)
}

func (b Block) content() string { return *cmp.Or(b.Content, new("")) }

// Body is the content with LF at the end of each line.
func (b Block) Body() string {
	body := strings.ReplaceAll(b.content(), "\r\n", "\n")
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += "\n"
	}
	return body
}

// Markers are the lines around the block.
func (b Block) Markers() (begin, end Marker) {
	comment := shortComment(cmp.Or(b.Comment, DefaultComment))
	return Marker{Name: b.Name, Comment: comment}, Marker{Name: b.Name, Comment: comment, End: true}
}

// Drift implements Wanted.
func (b Block) Drift(found BlockState) []string {
	if found.Damage != "" {
		return []string{"damaged markers"}
	}
	drift, settled := b.Ensure.Drift(found.Exists)
	if settled || b.AsFound {
		return drift
	}
	if found.SHA256 != schemas.Digest([]byte(b.Body())) {
		drift = append(drift, "content")
	}
	if begin, _ := b.Markers(); len(Without(found.Comments, []string{begin.Comment})) > 0 {
		drift = append(drift, "comment")
	}
	return drift
}

// Effects implements Settling.
func (b Block) Effects(any, func([]byte) string) []schemas.Effect {
	return []schemas.Effect{{Verb: b.Ensure.Verb(), Thing: schemas.ThingIn(b.Path, "block", b.Name)}}
}

// Marker is a line that begins or ends a Block.
type Marker struct {
	Name, Comment string
	End           bool
}

// MarkerSign is part of every marker.
const MarkerSign = " tfsystem["

// markerLine takes any style of comment, so that a change of style finds the block.
var markerLine = regexp.MustCompile(`^\s*(\S+\s*)(BEGIN|END) tfsystem\[([^\[\]]+)\](\s*\S+)?\s*$`)

// ParseMarker reads a line, and reports whether it is a marker.
func ParseMarker(line string) (Marker, bool) {
	if !strings.Contains(line, MarkerSign) {
		return Marker{}, false
	}
	parts := markerLine.FindStringSubmatch(line)
	if parts == nil {
		return Marker{}, false
	}
	return Marker{Name: parts[3], Comment: shortComment(parts[1] + "%s" + parts[4]), End: parts[2] == "END"}, true
}

func (m Marker) String() string {
	word := "BEGIN"
	if m.End {
		word = "END"
	}
	open, shut, surrounds := strings.Cut(m.Comment, "%s")
	if !surrounds {
		open += " "
	}
	return open + word + MarkerSign + m.Name + "]" + shut
}

// shortComment is the same for all spellings of a style, such as "#", "# " and "# %s".
func shortComment(comment string) string {
	return strings.TrimSuffix(strings.TrimSpace(comment), " %s")
}

// CheckComment accepts a style of comment.
func CheckComment(comment string) error {
	marker := Marker{Name: "name", Comment: shortComment(comment)}
	read, _ := ParseMarker(marker.String())
	if read != marker || len(comment) > maxBlockName || strings.Count(comment, "%s") > 1 || strings.ContainsFunc(comment, isInvisible) {
		return fmt.Errorf(`must be what starts a comment, such as "#" or "//", or a whole one around %%s, such as "<!-- %%s -->", not %q`, comment)
	}
	return nil
}

func isInvisible(r rune) bool { return !unicode.IsPrint(r) }

// CheckBlockName accepts the name of a block.
func CheckBlockName(name string) error {
	if name == "" || len(name) > maxBlockName || strings.ContainsAny(name, "[]") || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("must be one line of 1 to %d bytes, without square brackets", maxBlockName)
	}
	return nil
}

// CheckBlockContent accepts the lines of a block.
func CheckBlockContent(content string) error {
	if err := CheckInlineSize(len(content)); err != nil {
		return err
	}
	if strings.HasPrefix(content, "\uFEFF") {
		return errors.New("starts with a byte order mark; save the file that it came from without one")
	}
	number := 0
	for line := range strings.Lines(content) {
		number++
		if strings.Contains(strings.TrimSuffix(line, "\r\n"), "\r") {
			return fmt.Errorf("has a CR without LF in line %d; end its lines with LF or CRLF", number)
		}
		if _, is := ParseMarker(line); is {
			return fmt.Errorf("holds the marker of a block in line %d; leave it out, since markers are added for you and blocks do not nest", number)
		}
	}
	return nil
}
