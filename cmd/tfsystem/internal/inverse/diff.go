package inverse

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// masked finds what stands for a secret while the diff is made. No text has that byte.
var masked = regexp.MustCompile("\x00+")

// Diff is in the unified format. That of a configuration file has no context, since a line nearby may hold a secret.
func (e Edit) Diff() (string, error) {
	f, context := e.file, 0
	if f.isContent {
		context = udiff.DefaultContextLines
		if both := f.text + e.splices[0].New; !utf8.ValidString(both) || masked.MatchString(both) {
			return fmt.Sprintf("Binary file %s differs\n", f.path), nil
		}
	}
	var edits []udiff.Edit
	for _, s := range e.splices {
		for _, edit := range udiff.Lines(f.text[s.Start:s.End], s.New) {
			edits = append(edits, udiff.Edit{Start: s.Start + edit.Start, End: s.Start + edit.End, New: edit.New})
		}
	}
	diff, err := udiff.ToUnified("a/"+f.path, "b/"+f.path, e.withoutSecrets(), edits, context)
	if f.isCRLF() && !slices.ContainsFunc(e.splices, func(s udiff.Edit) bool { return !isAllCRLF(s.New) }) {
		diff = strings.ReplaceAll(diff, "\r\n", "\n")
	}
	return masked.ReplaceAllLiteralString(diff, "(secret)"), err
}

// withoutSecrets keeps every byte and line in its place.
func (e Edit) withoutSecrets() string {
	text := []byte(e.file.text)
	for secret := range e.file.secrets {
		for at := secret.start; at < secret.end; at++ {
			if text[at] != '\n' {
				text[at] = 0
			}
		}
	}
	return string(text)
}

func isAllCRLF(text string) bool { return strings.Count(text, "\n") == strings.Count(text, "\r\n") }
