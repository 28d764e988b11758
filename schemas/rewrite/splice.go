// Package rewrite replaces parts of a text, and finds them again after other edits, so that they can be taken back.
package rewrite

import (
	"bytes"
	"cmp"
	"slices"
)

// Splice puts Text in the place of the bytes from Start up to End. Those of a list are in order, and do not overlap.
type Splice struct {
	Start, End int
	Text       []byte
}

// Edit is a text, and the splices that are to be made in it.
type Edit struct {
	Text    []byte
	Splices []Splice
}

// Add appends a splice without the bytes that it leaves as they are, at either end. One that changes nothing is dropped.
func (e *Edit) Add(s Splice) {
	for s.Start < s.End && len(s.Text) > 0 && e.Text[s.Start] == s.Text[0] {
		s.Start, s.Text = s.Start+1, s.Text[1:]
	}
	for s.Start < s.End && len(s.Text) > 0 && e.Text[s.End-1] == s.Text[len(s.Text)-1] {
		s.End, s.Text = s.End-1, s.Text[:len(s.Text)-1]
	}
	if s.Start < s.End || len(s.Text) > 0 {
		e.Splices = append(e.Splices, s)
	}
}

// Result is the text with the splices made.
func (e Edit) Result() []byte { return e.part(0, len(e.Text)) }

// part is the Result of a range that holds all the splices.
func (e Edit) part(from, to int) []byte {
	result := make([]byte, 0, to-from)
	for _, s := range e.Splices {
		result = append(append(result, e.Text[from:s.Start]...), s.Text...)
		from = s.End
	}
	return append(result, e.Text[from:to]...)
}

// Inverse returns the edit that takes this one back, and goes on to make the earlier splices, which are of the same Text.
func (e Edit) Inverse(earlier []Splice) Edit {
	inverse, shift := Edit{Text: e.Result()}, 0
	later := e.Splices
	for _, run := range touching(slices.Concat(later, earlier)) {
		var made, undone []Splice
		made, later = cutAfter(later, run.End)
		undone, earlier = cutAfter(earlier, run.End)
		written := Edit{e.Text, made}.part(run.Start, run.End)
		original := Edit{e.Text, undone}.part(run.Start, run.End)
		inverse.Add(Splice{run.Start + shift, run.Start + shift + len(written), original})
		shift += len(written) - (run.End - run.Start)
	}
	return inverse
}

// touching joins the ranges of the splices that overlap or meet.
func touching(splices []Splice) (runs []Splice) {
	slices.SortFunc(splices, compare)
	for _, s := range splices {
		if last := len(runs) - 1; last >= 0 && s.Start <= runs[last].End {
			runs[last].End = max(runs[last].End, s.End)
		} else {
			runs = append(runs, Splice{Start: s.Start, End: s.End})
		}
	}
	return runs
}

func cutAfter(splices []Splice, end int) (before, after []Splice) {
	at := slices.IndexFunc(splices, func(s Splice) bool { return s.End > end })
	if at < 0 {
		return splices, nil
	}
	return splices[:at], splices[at:]
}

func compare(a, b Splice) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
}

// Changes reports whether the Result differs from the Text. Splices that meet may cancel each other.
func (e Edit) Changes() bool { return len(e.Splices) > 0 && !bytes.Equal(e.Result(), e.Text) }
