package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// Block is the lines of a text file between two markers. They compare without their endings.
type Block struct {
	Path   field.FilePath `json:"path" attr:"required,key"`
	Name   BlockName      `json:"name" attr:"required,key"`
	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	// Content is required, unless the block is to be absent or AsFound is set.
	Content *BlockContent `json:"content,omitempty" secret:"always" attr:"needed,private,rendered"`
	// Comment makes a marker a comment: it goes before it, or around it with %s. The default is "#".
	Comment CommentStyle `json:"comment,omitempty" attr:"optional"`
	// Marker takes the place of our own markers.
	Marker MarkerTemplate `json:"marker,omitempty" attr:"optional,replace,setting,conflicts=comment"`
	// After and Before place a new block, as they do a Line.
	After        LinePattern     `json:"after,omitempty" secret:"always" attr:"optional,unrecoverable"`
	Before       LinePattern     `json:"before,omitempty" secret:"always" attr:"optional,unrecoverable,conflicts=after"`
	Create       bool            `json:"create,omitempty" attr:"optional,setting"`
	ValidateWith ValidateCommand `json:"validate,omitempty" secret:"command" attr:"optional,setting"`
	// AsFound accepts whatever the block holds, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
	// Report asks for the content, if it is not the wanted one and fits inline.
	Report bool `json:"report,omitempty"`

	// The rest shape a removal that undoes an earlier edit.

	// RemoveEmpty deletes the file if nothing is left in it.
	RemoveEmpty bool `json:"remove_empty,omitempty"`
	// Unterminate takes the ending off the line before the block, if that is then the last.
	Unterminate bool `json:"unterminate,omitempty"`
	// TakeOver also looks for the block under other markers, as a job does that is no undo.
	TakeOver bool `json:"take_over,omitempty"`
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
	// Comments are those of the two markers, each in its shortest form. Markers that are not ours have a Marker instead.
	Comments []string       `json:"comments,omitempty"`
	Marker   MarkerTemplate `json:"marker,omitempty"`
	// Relabel says that the markers are to give way to the spec's.
	Relabel bool `json:"relabel,omitempty"`
	// SHA256 and Content are of the block's lines, each ended with LF.
	SHA256  string `json:"sha256,omitempty" secret:"always"`
	Content []byte `json:"content,omitzero" secret:"reply"`
}

var _ schemas.Fingerprinted = BlockState{}

var _ = catalog.Register[Block, BlockState](catalog.Resource{
	Doc: "Some lines of a text file of up to 64 MiB, between the markers `# BEGIN tfsystem[NAME]` and `# END tfsystem[NAME]`. " +
		"Every other byte stays as it is; only a last line with no ending gets one when the block is added after it. " +
		"If a marker is missing or doubled, the apply fails with its line number and leaves the file alone. " + privateNote + "\n\n" +
		"A file without these markers may have the block from Ansible's `blockinfile`, which is then taken over in its place and keeps its markers. " +
		"These are comments that say `BEGIN NAME`, or `BEGIN ANSIBLE MANAGED BLOCK` and then the name after a space, a colon or a dash. " +
		"For the default markers, `name` is `ANSIBLE MANAGED BLOCK`; for any others, set `marker`. Under another name, a block with the default markers " +
		"is taken over only if it has just the lines of `content` and the style of `comment`, and it then gets our markers. " +
		"A block that another resource has is never taken over.\n\n" +
		"Destroy takes out a block that the resource added. One that it found there, took over or imported stays, with its new content. " +
		"A change of `path`, `name` or `marker` replaces the resource.",
	ImportKey: "PATH:NAME",
	Attributes: editDocs("block").With(catalog.Docs{
		"name":    "Tells the block from the others in its file. One line of up to 128 bytes, without square brackets.",
		"content": "The lines, up to 16 MiB. They get the file's line endings, and the last needs none. Required, unless `ensure` is `absent`.",
		"comment": "What makes the markers comments: a start such as `//` or `;`, or a whole comment around `%s`, such as `<!-- %s -->`. " +
			"The default is `#`. A change rewrites the markers in place.",
		"marker": "Both markers as Ansible spells them, with `{mark}` for `BEGIN` and `END`, such as `# {mark} ANSIBLE MANAGED BLOCK`. " +
			"They are looked for and written in place of ours. To import such a block, start the id with `marker=\"...\"` and a space.",
	}),
})

var _ interface {
	catalog.Drifter[BlockState]
	catalog.Declarer[BlockState]
	catalog.StateReader[BlockState]
	catalog.Detailer
	catalog.Confidential
	schemas.CrossChecker
	schemas.Editor
} = Block{}

// DefaultComment is the Comment of a Block that has none.
const DefaultComment = "#"

const maxBlockName = 128

func (Block) Kind() string { return "file_block" }

func (b Block) Key() string { return string(b.Path) + ":" + string(b.Name) }

func (b Block) Edits() string { return string(b.Path) }

func (b Block) Locks() []string { return []string{string(b.Path)} }

func (b Block) ContentFile() string { return string(b.Path) }

// Body is the content with LF at the end of each line.
func (b Block) Body() string {
	body := strings.ReplaceAll(string(*cmp.Or(b.Content, new(BlockContent))), "\r\n", "\n")
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += "\n"
	}
	return body
}

// Markers are the lines around the block.
func (b Block) Markers() (begin, end Marker) {
	comment := shortComment(string(cmp.Or(b.Comment, DefaultComment)))
	return Marker{Name: string(b.Name), Comment: comment}, Marker{Name: string(b.Name), Comment: comment, End: true}
}

// MarkerLines are those that a new block gets.
func (b Block) MarkerLines() (begin, end string) {
	if b.Marker != "" {
		return b.Marker.Lines()
	}
	first, last := b.Markers()
	return first.String(), last.String()
}

// Holds reports whether the content has a marker of a template.
func (b Block) Holds(template MarkerTemplate) bool {
	for line := range strings.Lines(b.Body()) {
		if _, is := template.Read(line); is {
			return true
		}
	}
	return false
}

func (b Block) CrossCheck() error {
	if b.Marker != "" && b.Holds(b.Marker) {
		return schemas.Invalidf("content", "holds one of the block's markers; leave it out, since they are added for you")
	}
	return nil
}

// Thing goes by what the file calls the block.
func (b Block) Thing() string {
	if b.Marker != "" {
		return schemas.ThingIn(b.Path, "markers", b.Marker.Clean())
	}
	return schemas.ThingIn(b.Path, "block", b.Name)
}

// Between is the lines between foreign markers, on which all must agree who have come to them, by name or by Marker.
func (b Block) Between(marker MarkerTemplate) string {
	return schemas.ThingIn(b.Path, "between", marker.Clean())
}

func (b Block) Drift(found BlockState) []schemas.Drift {
	if found.Damage != "" {
		return []schemas.Drift{"damaged markers"}
	}
	drift, settled := b.Ensure.Drift(found.Exists)
	if settled || b.AsFound {
		return drift
	}
	if found.SHA256 != schemas.Digest([]byte(b.Body())) {
		drift = append(drift, schemas.DriftContent)
	}
	if begin, _ := b.Markers(); len(lists.Without(found.Comments, []string{begin.Comment})) > 0 {
		drift = append(drift, "comment")
	}
	if found.Relabel {
		drift = append(drift, "markers")
	}
	return drift
}

func (b Block) WithDetails() schemas.Spec {
	b.Report = true
	return b
}

func (b Block) FromState(found BlockState) schemas.Spec {
	if found.Damage != "" {
		return b // The drift alone plans the apply, which says what is wrong.
	}
	b.Ensure = schemas.EnsureOf(found.Exists)
	if found.Content != nil {
		b.Content = new(BlockContent(found.Content))
	}
	if begin, _ := b.Markers(); found.Comments != nil && found.Comments[0] != begin.Comment {
		b.Comment = CommentStyle(found.Comments[0])
	}
	return b
}

func (s BlockState) Fingerprint() string { return schemas.Fingerprint(s.SHA256) }

func (b Block) Declare(change catalog.Change[BlockState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	block := schemas.Declaration{Thing: b.Thing(), Absent: b.Ensure == schemas.Absent, Holds: found.Fingerprint()}
	marker := cmp.Or(b.Marker, found.Marker)
	if block.Absent {
		if marker != b.Marker {
			block.Overwrites = b.Path.Clean() // Only its name says that it is the block that is meant.
		}
		return declarePart(block, b.Path, false)
	}
	body := schemas.FingerprintOf(b.Body())
	begin, _ := b.Markers()
	block.Wants = map[string]string{"lines": body, "comment": begin.Comment}
	undo := Block{Path: b.Path, Name: b.Name, Marker: b.Marker, Ensure: schemas.Absent, ValidateWith: b.ValidateWith}
	removal := undo
	removal.TakeOver = b.Marker == ""
	block.Removal = schemas.StepOf(removal)
	// Only a block that went to the end of the file has ended its last line.
	undo.Unterminate = found.Unterminated && !change.After.Unterminated
	block.Amends = change.After.Unterminated && !found.Exists && catalog.SpecIn[Block](change.Earlier(block.Thing)).Unterminate
	block.Undo = stepIf(looked && !found.Exists && found.Damage == "", undo)
	if looked && block.Holds != body {
		block.Writes = body
	}
	if block.Writes != "" && found.Exists && block.Holds != emptyFile {
		block.Overwrites = b.Path.Clean()
	}
	all := declarePart(block, b.Path, looked && !found.FileExists && b.Create)
	if marker != "" && (marker == b.Marker || !found.Relabel) {
		all = append(all, schemas.Declaration{Thing: b.Between(marker), Edits: b.Path.Clean(), Wants: map[string]string{"lines": body}, Listed: true})
	}
	return all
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

func (m Marker) String() string { return m.Around(MarkerSign[1:] + m.Name + "]") }

// Around is the marker with another title.
func (m Marker) Around(title string) string {
	word := "BEGIN"
	if m.End {
		word = "END"
	}
	open, shut, surrounds := strings.Cut(m.Comment, "%s")
	if !surrounds {
		open += " "
	}
	return open + word + " " + title + shut
}

// shortComment is the same for all spellings of a style, such as "#", "# " and "# %s".
func shortComment(comment string) string {
	return strings.TrimSuffix(strings.TrimSpace(comment), " %s")
}

// CommentStyle is what starts a comment, or a whole one around %s.
type CommentStyle string

func (c CommentStyle) Check() error {
	comment := string(c)
	marker := Marker{Name: "name", Comment: shortComment(comment)}
	read, _ := ParseMarker(marker.String())
	if read != marker || len(comment) > maxBlockName || strings.Count(comment, "%s") > 1 || strings.ContainsFunc(comment, isInvisible) {
		return fmt.Errorf(`must be what starts a comment, such as "#" or "//", or a whole one around %%s, such as "<!-- %%s -->", not %q`, comment)
	}
	return nil
}

func isInvisible(r rune) bool { return !unicode.IsPrint(r) }

// BlockName tells a block from the others in its file.
type BlockName string

func (n BlockName) Check() error {
	if n == "" || len(n) > maxBlockName || strings.ContainsAny(string(n), "[]") || strings.ContainsFunc(string(n), unicode.IsControl) {
		return fmt.Errorf("must be one line of 1 to %d bytes, without square brackets", maxBlockName)
	}
	return nil
}

// BlockContent is the lines of a block.
type BlockContent string

func (c BlockContent) Check() error {
	if err := field.Content(c).Check(); err != nil {
		return err
	}
	if strings.HasPrefix(string(c), "\uFEFF") {
		return errors.New("starts with a byte order mark; save the file that it came from without one")
	}
	number := 0
	for line := range strings.Lines(string(c)) {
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
