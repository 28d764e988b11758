package main

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

const (
	// The alternate screen leaves the terminal's history alone, however the window is resized. Lines do not wrap on it.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	cursorHome  = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
)

// An ink is the parameter of an SGR sequence.
type ink string

const (
	plainInk  ink = ""
	boldInk   ink = "1"
	faintInk  ink = "2"
	redInk    ink = "31"
	greenInk  ink = "32"
	yellowInk ink = "33"
	blueInk   ink = "34"
)

// A phrase is text in one ink, which is safe to print.
type phrase struct {
	ink  ink
	text string
}

func (i ink) write(text string) phrase { return phrase{i, escapeUnprintable(text, goEscape)} }

// watchScreen redraws a terminal.
type watchScreen struct {
	out   io.Writer
	plain bool
	size  func() (columns, rows int, err error)

	// drawn is what is on the screen, and frame what it is of, if that is a run.
	drawn string
	frame *watchFrame
}

func (s *watchScreen) await(what string) error {
	columns, _ := s.measure()
	return s.draw([][]phrase{{faintInk.write(what)}}, columns)
}

func (s *watchScreen) show(frame watchFrame) error {
	s.frame = &frame
	columns, rows := s.measure()
	return s.draw(frame.layOut(columns, rows), columns)
}

func (s *watchScreen) measure() (columns, rows int) {
	if columns, rows, err := s.size(); err == nil && columns > 0 && rows > 0 {
		return columns, rows
	}
	return 80, 24
}

func (s *watchScreen) draw(lines [][]phrase, columns int) error {
	screen, last := cursorHome, len(lines)-1
	for _, line := range lines[:last] {
		screen += eraseLine + s.render(line, columns) + "\n"
	}
	screen += eraseBelow + s.render(lines[last], columns)
	if screen == s.drawn {
		return nil
	}
	first := s.drawn == ""
	if s.drawn = screen; first {
		screen = enterScreen + screen
	}
	_, err := io.WriteString(s.out, screen)
	return err
}

func (s *watchScreen) close() error {
	if s.drawn == "" {
		return nil
	}
	text := leaveScreen
	if s.frame != nil {
		columns, rows := s.measure()
		for _, line := range s.frame.layOut(columns, rows) {
			text += s.render(line, columns) + "\n"
		}
	}
	_, err := io.WriteString(s.out, text)
	return err
}

func (s *watchScreen) render(line []phrase, columns int) string {
	var out strings.Builder
	for _, p := range line {
		text := shorten(p.text, columns)
		if p.ink == plainInk || s.plain {
			out.WriteString(text)
		} else {
			out.WriteString("\x1b[" + string(p.ink) + "m" + text + "\x1b[m")
		}
		if columns -= columnsOf(text); text != p.text {
			break
		}
	}
	return out.String()
}

func columnsOf(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// shorten ends with an ellipsis a text that is wider than columns.
func shorten(text string, columns int) string {
	if columnsOf(text) <= columns {
		return text
	}
	used := 1
	for at, r := range text {
		if used += columnsOf(string(r)); used > columns && columns > 0 {
			return text[:at] + "…"
		}
	}
	return ""
}

// padded is exactly columns wide.
func (p phrase) padded(columns int) phrase {
	text := shorten(p.text, columns)
	return phrase{p.ink, text + strings.Repeat(" ", max(0, columns-columnsOf(text)))}
}
