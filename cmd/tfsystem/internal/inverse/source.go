package inverse

import (
	"bytes"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/hashicorp/hcl/v2"
)

// span is a range of bytes.
type span struct{ start, end int }

func spanOf(r hcl.Range) span { return span{r.Start.Byte, r.End.Byte} }

// splice replaces a range of a file's bytes.
type splice struct {
	file *file
	udiff.Edit
}

// file is one that may be edited. There is one for each file on the disk, by whatever links it is reached.
type file struct {
	path string
	text string
	// isContent is set for a file that is read by a function, and not as configuration.
	isContent bool
	// newline is what ends its first line.
	newline string
	// secrets are the expressions that a diff must not show.
	secrets map[span]bool
}

func newFile(path string, content []byte) *file {
	f := &file{path: path, text: string(content), newline: "\n", secrets: map[span]bool{}}
	if first, _, _ := bytes.Cut(content, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		f.newline = "\r\n"
	}
	return f
}

func (f *file) splice(start, end int, text string) splice {
	return splice{f, udiff.Edit{Start: start, End: end, New: text}}
}

func (f *file) lineStart(at int) int { return strings.LastIndexByte(f.text[:at], '\n') + 1 }

func (f *file) nextLine(at int) int {
	if length := strings.IndexByte(f.text[at:], '\n'); length >= 0 {
		return at + length + 1
	}
	return len(f.text)
}

// indentAt is that of the line that a byte is in.
func (f *file) indentAt(at int) string { return indentOf(f.text[f.lineStart(at):]) }

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func (f *file) startsLine(at int) bool {
	return strings.TrimLeft(f.text[f.lineStart(at):at], " \t") == ""
}
func (f *file) endsLine(at int) bool { return strings.TrimSpace(f.text[at:f.nextLine(at)]) == "" }
func (f *file) isCRLF() bool         { return f.newline != "\n" }
