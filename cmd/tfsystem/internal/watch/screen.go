package watch

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

const (
	// The alternate screen leaves the terminal's history alone, however the window is resized. Lines do not wrap on it.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	cursorHome  = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
)

// A style is the parameter of an SGR sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	blue   style = "34"
)

// A span is text in one style, which is safe to print.
type span struct {
	style style
	text  string
}

func (s style) of(text string) span { return span{s, output.Escape(text)} }

// screen redraws a terminal.
type screen struct {
	out     io.Writer
	noColor bool
	size    func() (columns, rows int, err error)

	// drawn is what is on the screen, and frame what it is of, if that is a run.
	drawn string
	frame *frame
}

func (s *screen) await(what string) {
	columns, _ := s.measure()
	s.draw([][]span{{faint.of(what)}}, columns)
}

func (s *screen) show(frame frame) {
	s.frame = &frame
	columns, rows := s.measure()
	s.draw(frame.layOut(columns, rows), columns)
}

func (s *screen) measure() (columns, rows int) {
	if columns, rows, err := s.size(); err == nil && columns > 0 && rows > 0 {
		return columns, rows
	}
	return 80, 24
}

func (s *screen) draw(lines [][]span, columns int) {
	text, last := cursorHome, len(lines)-1
	for _, line := range lines[:last] {
		text += eraseLine + s.render(line, columns) + "\n"
	}
	text += eraseBelow + s.render(lines[last], columns)
	if text == s.drawn {
		return
	}
	if s.drawn == "" {
		fmt.Fprint(s.out, enterScreen)
	}
	s.drawn = text
	fmt.Fprint(s.out, text)
}

func (s *screen) close() {
	if s.drawn == "" {
		return
	}
	text := leaveScreen
	if s.frame != nil {
		columns, rows := s.measure()
		for _, line := range s.frame.layOut(columns, rows) {
			text += s.render(line, columns) + "\n"
		}
	}
	fmt.Fprint(s.out, text)
}

func (s *screen) render(line []span, columns int) string {
	var out strings.Builder
	for _, p := range line {
		text := shorten(p.text, columns)
		if p.style == plain || s.noColor {
			out.WriteString(text)
		} else {
			out.WriteString("\x1b[" + string(p.style) + "m" + text + "\x1b[m")
		}
		columns -= columnsOf(text)
		if text != p.text {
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
		used += columnsOf(string(r))
		if used > columns && columns > 0 {
			return text[:at] + "…"
		}
	}
	return ""
}

// padded is exactly columns wide.
func (p span) padded(columns int) span {
	text := shorten(p.text, columns)
	return span{p.style, text + strings.Repeat(" ", max(0, columns-columnsOf(text)))}
}
