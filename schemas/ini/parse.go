// Package ini edits the keys of an INI file, and keeps every other byte.
//
// The format has no standard. So an edit leaves a key in a form that Python's configparser, systemd, git, Samba, PHP and
// MySQL all read alike: once, on one line, with no comment after it. Where they would disagree on which lines are the key's, it says so.
package ini

import (
	"regexp"
	"strings"
)

// Syntax is what a file does not show of itself.
type Syntax struct {
	// Separator stands between each key that is set and its value. Without one, that follows the file.
	Separator string
	// Resets says that an empty value before others clears a list, as in systemd, and so must stay.
	Resets bool
}

// File is a text without its byte order mark.
type File struct {
	Syntax
	items  []item
	ending string
}

type itemKind int

const (
	blank itemKind = iota
	comment
	header
	setting
)

// item is a line, or a setting with all of its lines.
type item struct {
	kind itemKind
	// text has the endings.
	text    string
	line    int
	section string
	// The rest are those of a setting.
	indent, key, separator, value string
	// joinedAt is the number of a line that only some programs take for a part of the one before it. Both items have it.
	joinedAt int
}

const spaces = " \t\r\n"

var (
	headerLine = regexp.MustCompile(`^\[(.*?)\]\s*([#;].*)?$`)
	colonKey   = regexp.MustCompile(`^[\w.-]+\s*:(\s|$)`)
	// plainKey starts a line that reads as a setting, and not as a URL or a requirement.
	plainKey = regexp.MustCompile(`^[\w.*: \t-]+=`)
)

// Parse takes any text.
func Parse(text string, syntax Syntax) *File {
	p := parser{File: &File{Syntax: syntax, ending: "\n"}, last: -1}
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		p.ending = "\r\n"
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		next := syntax.read(line)
		next.line = number
		p.add(next)
	}
	return p.File
}

// read takes a line by itself.
func (s Syntax) read(line string) item {
	bare := strings.Trim(line, spaces)
	read := item{text: line, indent: line[:len(line)-len(strings.TrimLeft(line, " \t"))]}
	switch {
	case bare == "":
		read.kind = blank
	case strings.ContainsAny(bare[:1], "#;!"): // MySQL has !include.
		read.kind = comment
	case headerLine.MatchString(bare):
		read.kind, read.section = header, strings.Trim(headerLine.FindStringSubmatch(bare)[1], spaces)
	default:
		read.kind, read.key = setting, bare
		if at := s.delimiter(bare); at >= 0 {
			read.key, read.value = strings.TrimRight(bare[:at], spaces), strings.TrimLeft(bare[at+1:], spaces)
			read.separator = bare[len(read.key) : len(bare)-len(read.value)]
		}
	}
	return read
}

// delimiter is the offset at which the key ends, or negative for a key without a value. A colon may be part of a key, as in Samba.
func (s Syntax) delimiter(bare string) int {
	switch {
	case s.isSpaced():
		return strings.IndexAny(bare, " \t")
	case strings.Contains(s.Separator, ":") || colonKey.MatchString(bare) || !strings.Contains(bare, "="):
		return strings.IndexAny(bare, ":=")
	}
	return strings.IndexByte(bare, '=')
}

func (s Syntax) isSpaced() bool { return s.Separator != "" && strings.Trim(s.Separator, spaces) == "" }

type parser struct {
	*File
	section string
	// last is the index of the section's latest setting, or negative. gap says that a blank line has followed it.
	last int
	gap  bool
	// indentsKeys says that a section has begun with an indented key. No program reads such a file's indentation as continuation.
	indentsKeys bool
}

func (p *parser) add(next item) {
	if p.last >= 0 && (next.kind == setting || next.kind == header) {
		last := &p.items[p.last]
		switch joins, certainly := p.joins(*last, next); {
		case joins && certainly:
			for _, between := range p.items[p.last+1:] {
				last.text += between.text
			}
			last.text += next.text
			last.value += "\n" + strings.Trim(next.text, spaces)
			p.items, p.gap = p.items[:p.last+1], false
			return
		case joins:
			last.joinedAt, next.joinedAt = next.line, next.line
		}
	}
	switch next.kind {
	case blank:
		p.gap = true
	case header:
		p.section, p.last = next.section, -1
	case setting:
		p.indentsKeys = p.indentsKeys || p.last < 0 && next.indent != ""
		p.last, p.gap = len(p.items), false
	}
	next.section = p.section
	p.items = append(p.items, next)
}

// joins reports whether some programs take a line for more of the setting before it, and whether none that reads such a file would not.
func (p *parser) joins(last, next item) (joins, certainly bool) {
	bare := strings.Trim(next.text, spaces)
	standsAlone := next.kind == header || plainKey.MatchString(bare) || colonKey.MatchString(bare)
	deeper := len(next.indent) > len(last.indent)
	switch {
	case strings.HasSuffix(last.value, `\`) && !p.gap: // Unless it ends a path of Windows.
		return true, deeper || !standsAlone || strings.HasSuffix(last.value, ` \`)
	case !deeper || p.isSpaced() || p.indentsKeys && standsAlone:
		return false, false
	}
	isList := last.separator != "" && last.value == "" || strings.Contains(last.value, "\n")
	return true, !standsAlone || isList && !p.gap
}

// String is the text, in which only the last line can lack an ending.
func (f *File) String() string {
	var text strings.Builder
	for n, it := range f.items {
		text.WriteString(it.text)
		switch {
		case n == len(f.items)-1 || strings.HasSuffix(it.text, "\n"):
		case strings.HasSuffix(it.text, "\r"):
			text.WriteString("\n")
		default:
			text.WriteString(f.ending)
		}
	}
	return text.String()
}
