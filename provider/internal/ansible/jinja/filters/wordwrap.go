package filters

import (
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

// wrapper is Python's textwrap.
type wrapper struct {
	*call
	width                     int
	breakWords, breakAtHyphen bool
}

func wordwrap(c *call, input value) value {
	w := wrapper{call: c, width: positive(c, c.Optional("width", int64(79))), breakWords: c.Flag("break_long_words", true)}
	newline := c.Newline
	if given := c.Optional("wrapstring", nil); given != nil {
		newline = c.Text(given)
	}
	w.breakAtHyphen = c.Flag("break_on_hyphens", true)
	text := c.Text(input)
	c.CheckUTF8(text)
	c.AllocateItems(2 * len(text))
	var paragraphs []string
	for _, line := range c.Lines(text, false) {
		paragraphs = append(paragraphs, c.Join(w.lines(w.chunks([]rune(line))), newline))
	}
	return c.Join(paragraphs, newline)
}

// chunks cuts a line into runs of spaces, and words or their parts.
func (w wrapper) chunks(line []rune) (chunks [][]rune) {
	start := 0
	for end := 1; end <= len(line); end++ {
		if end == len(line) || isBlank(line[end]) != isBlank(line[end-1]) || w.breakAtHyphen && w.breaksAtHyphen(line, start, end) {
			chunks, start = append(chunks, line[start:end]), end
		}
	}
	return chunks
}

func isBlank(char rune) bool { return char == ' ' || char == '\t' }

// breaksAtHyphen tells whether the chunk from start ends here: after the hyphen in "well-known", or around the dash in "so--then".
func (w wrapper) breaksAtHyphen(line []rune, start, end int) bool {
	at := func(i int) rune {
		if i < 0 || i >= len(line) {
			return ' '
		}
		return line[i]
	}
	letter := func(i int) bool { return isWordChar(at(i)) && !unicode.IsDigit(at(i)) }
	dashEnd := func(from int) int {
		if !isWordChar(at(from-1)) && !strings.ContainsRune(`!"'&.,?`, at(from-1)) {
			return -1
		}
		to := from
		for at(to) == '-' {
			w.Step(1)
			to++
		}
		if to-from < 2 || !isWordChar(at(to)) {
			return -1
		}
		return to
	}
	if dashEnd(end) >= 0 || at(end) != '-' && dashEnd(start) == end {
		return true
	}
	wordBefore := letter(end-2) && (letter(end-3) || at(end-3) == '-' && letter(end-4))
	wordAfter := letter(end) && (letter(end+1) || at(end+1) == '-' && letter(end+2))
	return at(end-1) == '-' && end-start > 1 && wordBefore && wordAfter
}

func isSpaces(chunk []rune) bool {
	return !slices.ContainsFunc(chunk, func(char rune) bool { return !python.IsSpace(char) })
}

func (w wrapper) lines(chunks [][]rune) (lines []string) {
	for len(chunks) > 0 {
		if len(lines) > 0 && isSpaces(chunks[0]) {
			chunks = chunks[1:]
		}
		var line [][]rune
		room := w.width
		for len(chunks) > 0 && len(chunks[0]) <= room {
			room -= len(chunks[0])
			line, chunks = append(line, chunks[0]), chunks[1:]
		}
		if len(chunks) > 0 && len(chunks[0]) > w.width {
			if w.breakWords && room > 0 {
				cut := w.cut(chunks[0][:room])
				line, chunks[0] = append(line, chunks[0][:cut]), chunks[0][cut:]
			} else if len(line) == 0 {
				line, chunks = append(line, chunks[0]), chunks[1:]
			}
		}
		if len(line) > 0 && isSpaces(line[len(line)-1]) {
			line = line[:len(line)-1]
		}
		if len(line) > 0 {
			lines = append(lines, string(slices.Concat(line...)))
		}
	}
	return lines
}

// cut tells how much to take of the part of a long word that fits.
func (w wrapper) cut(fitting []rune) int {
	firstOther := slices.IndexFunc(fitting, func(char rune) bool { return char != '-' })
	for end := len(fitting); w.breakAtHyphen && firstOther >= 0 && end > firstOther; end-- {
		if fitting[end-1] == '-' {
			return end
		}
	}
	return len(fitting)
}
