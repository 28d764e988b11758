package summary

import (
	"unicode/utf8"

	"terraform.local/tfsystem/schemas"
)

// Transcript remembers how far each stream of one job's output has come.
type Transcript map[schemas.Stream]int64

// Add returns the part of a piece that is new. A worker that takes a job over records its output again, cut in other places.
func (t Transcript) Add(piece *schemas.Output) (fresh string) {
	seen, at := t[piece.Stream], piece.Offset
	for i, r := range piece.Text {
		if at >= seen && fresh == "" {
			fresh = piece.Text[i:]
		}
		// U+FFFD most often stands for one byte that was not UTF-8, and to count too few loses nothing new.
		if at++; r != utf8.RuneError {
			at += int64(utf8.RuneLen(r) - 1)
		}
	}
	t[piece.Stream] = max(seen, at)
	return fresh
}
