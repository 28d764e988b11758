package rewrite

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"unicode"
)

const (
	// MaxMarks bounds the places of one edit that a host's record keeps.
	MaxMarks = 1000
	// MaxMarkedBytes bounds their text.
	MaxMarkedBytes = 256 << 10
	// maxLineVisits bounds the search, in which each mark goes through every line.
	maxLineVisits = 4 << 20
)

// Mark is a Splice that can be found again when the text around it has changed. Of what it replaces it has only digests.
type Mark struct {
	Length int    `json:"length"`
	Text   []byte `json:"text,omitempty"`
	// Repeats says that it only inserts, and beside a copy of its Text. Otherwise such a copy shows that it has been made.
	Repeats bool `json:"repeats,omitempty"`
	// Anchors are tried in turn, the most telling first.
	Anchors []Anchor `json:"anchors"`
}

// Anchor is a stretch of the text around a Mark. It counts for as long as the text has as many copies of it as at first.
type Anchor struct {
	// Lead and Trail are how many bytes it has before and after the mark's.
	Lead  int `json:"lead,omitempty"`
	Trail int `json:"trail,omitempty"`
	// Loose is the side on which it ends with a word, and not with a line.
	Loose  Side   `json:"loose,omitempty"`
	Digest string `json:"digest"`
	// Copy tells which of the Copies is the mark's, from 0.
	Copy   int `json:"copy,omitempty"`
	Copies int `json:"copies"`
}

// Side is an end of an Anchor.
type Side string

// The sides.
const (
	Left  Side = "left"
	Right Side = "right"
)

// Marks returns one for each splice, unless they would be too many.
func (e Edit) Marks() (marks []Mark, fits bool) {
	size := 0
	for _, s := range e.Splices {
		size += len(s.Text)
	}
	if count := len(e.Splices); count > MaxMarks || size > MaxMarkedBytes || count*bytes.Count(e.Text, []byte("\n")) > maxLineVisits {
		return nil, false
	}
	for _, s := range e.Splices {
		marks = append(marks, Mark{Length: s.End - s.Start, Text: s.Text, Repeats: repeats(e.Text, s), Anchors: anchorsOf(e.Text, s)})
	}
	return marks, true
}

// Locate returns the edit that makes those of the marks that still stand in a text.
func Locate(text []byte, marks []Mark) Edit {
	var found []Splice
	for _, mark := range marks {
		if s, stands := mark.locate(text); stands {
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, compare)
	edit := Edit{Text: text}
	for _, s := range found {
		if last := len(edit.Splices) - 1; last < 0 || s.Start > edit.Splices[last].End {
			edit.Splices = append(edit.Splices, s)
		}
	}
	return edit
}

func (m Mark) locate(text []byte) (s Splice, stands bool) {
	for _, a := range m.Anchors {
		if min(m.Length, a.Lead, a.Trail, a.Copy) < 0 || max(m.Length, a.Lead, a.Trail) > len(text) || a.Copy >= a.Copies {
			continue
		}
		copies := stretches(text, a.Lead+m.Length+a.Trail, a.Loose, func(stretch []byte) bool { return digest(stretch) == a.Digest })
		if len(copies) == a.Copies {
			start := copies[a.Copy] + a.Lead
			s = Splice{start, start + m.Length, m.Text}
			return s, m.Repeats || !repeats(text, s)
		}
	}
	return s, false
}

func repeats(text []byte, s Splice) bool {
	return s.Start == s.End && (bytes.HasPrefix(text[s.End:], s.Text) || bytes.HasSuffix(text[:s.Start], s.Text))
}

// anchorsOf returns the splice's lines with either neighbour, the lines alone, and then what comes before it and what comes after.
// So it is still found when one side of it has been edited.
func anchorsOf(text []byte, s Splice) (anchors []Anchor) {
	add := func(from, to int, loose Side) {
		copies := stretches(text, to-from, loose, func(stretch []byte) bool { return bytes.Equal(stretch, text[from:to]) })
		a := Anchor{Lead: s.Start - from, Trail: to - s.End, Loose: loose, Digest: digest(text[from:to]), Copy: slices.Index(copies, from), Copies: len(copies)}
		if !slices.Contains(anchors, a) {
			anchors = append(anchors, a)
		}
	}
	start, end := lineStart(text, s.Start), lineEnd(text, s.End)
	above, below := lineStart(text, max(start-1, 0)), lineEnd(text, min(end+1, len(text)))
	add(above, end, "")
	add(start, below, "")
	add(start, end, "")

	wordStart, wordEnd := s.Start, s.End
	for inWord(text, wordStart) {
		wordStart--
	}
	for inWord(text, wordEnd) {
		wordEnd++
	}
	if !tells(text[start:s.Start]) {
		start = above
	}
	if tells(text[start:s.Start]) {
		add(start, wordEnd, Right)
	}
	if !tells(text[s.End:end]) && s.Start == s.End {
		end = below // A value alone could be that of another setting, which has come in its place.
	}
	if tells(text[s.End:end]) {
		add(wordStart, end, Left)
	}
	return anchors
}

// stretches lists the offsets of those of a size that begin and end as the side says, and that match.
func stretches(text []byte, size int, loose Side, matches func(stretch []byte) bool) (offsets []int) {
	for start := 0; start <= len(text); {
		end := lineEnd(text, start)
		from, to := start, start+size
		if loose == Left {
			from, to = end-size, end
		}
		start = end + 1
		if from < 0 || to > len(text) {
			continue
		}
		bounded := to == len(text) || text[to] == '\n'
		switch loose {
		case Left:
			bounded = !inWord(text, from)
		case Right:
			bounded = !inWord(text, to)
		}
		if bounded && matches(text[from:to]) {
			offsets = append(offsets, from)
		}
	}
	return offsets
}

func lineStart(text []byte, offset int) int { return bytes.LastIndexByte(text[:offset], '\n') + 1 }

func lineEnd(text []byte, offset int) int {
	if length := bytes.IndexByte(text[offset:], '\n'); length >= 0 {
		return offset + length
	}
	return len(text)
}

// inWord reports whether the bytes on both sides of an offset are of one word, such as a path or a number.
func inWord(text []byte, offset int) bool {
	return offset > 0 && offset < len(text) && !bytes.ContainsAny(text[offset-1:offset+1], " \t\r\n\"',;")
}

// tells reports whether a text has more than punctuation.
func tells(text []byte) bool {
	return bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
