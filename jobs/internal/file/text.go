package file

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
)

// text is the content of a file that is edited by line. An edit keeps every
// byte outside the lines that it names, whatever the encoding or line endings.
type text []byte

// span locates a line: its text is [start:end] and its ending [end:next].
type span struct{ start, end, next int }

const byteOrderMark = "\xef\xbb\xbf"

// start is where the first line begins.
func (t text) start() int { return len(t) - len(bytes.TrimPrefix(t, []byte(byteOrderMark))) }

func (t text) lines() iter.Seq2[span, []byte] {
	return func(yield func(span, []byte) bool) {
		start := t.start()
		for whole := range bytes.Lines(t[start:]) {
			line := bytes.TrimSuffix(bytes.TrimSuffix(whole, []byte("\n")), []byte("\r"))
			if !yield(span{start, start + len(line), start + len(whole)}, line) {
				return
			}
			start += len(whole)
		}
	}
}

// lineNumber is that of the line which has an offset.
func (t text) lineNumber(offset int) int { return bytes.Count(t[:offset], []byte("\n")) + 1 }

// endingNear is the line ending in use just before offset, or else the file's first.
func (t text) endingNear(offset int) string {
	newline := bytes.LastIndexByte(t[:offset], '\n')
	if newline < 0 {
		newline = bytes.IndexByte(t, '\n')
	}
	if newline > 0 && t[newline-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// place is the offset for a new line: after the last match of after, before
// the first match of before, or at the end. Either may be nil. It is never inside a block.
func (t text) place(after, before *regexp.Regexp) int {
	offset := len(t)
	for at, line := range t.lines() {
		if before != nil && before.Match(line) {
			return t.blockAround(at.start).start
		}
		if after != nil && after.Match(line) {
			offset = at.next
		}
	}
	return t.blockAround(offset).next
}

// insert adds a line at offset, ending the one before it if that has no ending.
func (t text) insert(offset int, line string) text {
	ending := t.endingNear(offset)
	added := line + ending
	switch {
	case offset == t.start() || t[offset-1] == '\n':
	case t[offset-1] == '\r':
		added = "\n" + added
	default:
		added = ending + added
	}
	return slices.Concat(t[:offset], []byte(added), t[offset:])
}

// rewrite gives each line, in order, the text that change returns. It keeps the ending, but drops the whole line for nil.
func (t text) rewrite(change func(at span, line []byte) []byte) text {
	edited := append(make(text, 0, len(t)), t[:t.start()]...)
	for at, line := range t.lines() {
		if line = change(at, line); line != nil {
			edited = append(append(edited, line...), t[at.end:at.next]...)
		}
	}
	return edited
}
