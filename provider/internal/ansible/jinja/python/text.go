package python

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// IsSpace is Python's white space, which has four control characters more than Go's.
func IsSpace(char rune) bool { return unicode.IsSpace(char) || 0x1c <= char && char <= 0x1f }

// IsASCII tells whether each character is one byte.
func IsASCII(text string) bool {
	return !strings.ContainsFunc(text, func(char rune) bool { return char >= utf8.RuneSelf })
}

// Chars cuts text into characters.
func (r *Runtime) Chars(text string) []string { return r.split(text, "", -1) }

func (r *Runtime) split(text, separator string, limit int) []string {
	r.AllocateItems(strings.Count(text, separator))
	if limit < 0 || limit >= len(text) {
		return strings.Split(text, separator)
	}
	return strings.SplitN(text, separator, limit+1)
}

// Upper is text.upper(), which makes SS of ß.
func (r *Runtime) Upper(text string) string {
	if IsASCII(text) {
		return r.Made(strings.ToUpper(text))
	}
	return r.Made(cases.Upper(language.Und).String(text))
}

// Lower is text.lower().
func (r *Runtime) Lower(text string) string {
	if IsASCII(text) {
		return r.Made(strings.ToLower(text))
	}
	return r.Made(cases.Lower(language.Und).String(text))
}

// Capitalize is text.capitalize().
func (r *Runtime) Capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	first := text[:size]
	// The rest is lowered with its first letter, which decides the form of a final sigma.
	rest := r.Lower(text)[len(r.Lower(first)):]
	if IsASCII(first) {
		return strings.ToUpper(first) + rest
	}
	return cases.Title(language.Und).String(first) + rest
}

func isUpper(char rune) bool { return unicode.In(char, unicode.Upper, unicode.Other_Uppercase) }

func isLower(char rune) bool { return unicode.In(char, unicode.Lower, unicode.Other_Lowercase) }

func isCased(char rune) bool { return isUpper(char) || isLower(char) || unicode.IsTitle(char) }

// IsUpper is text.isupper().
func IsUpper(text string) bool { return hasOnlyCase(text, isUpper) }

// IsLower is text.islower().
func IsLower(text string) bool { return hasOnlyCase(text, isLower) }

func hasOnlyCase(text string, wanted func(rune) bool) bool {
	return strings.ContainsFunc(text, wanted) && !strings.ContainsFunc(text, func(char rune) bool { return isCased(char) && !wanted(char) })
}

// Runs cuts text wherever the class of its characters changes.
func (r *Runtime) Runs(text string, class func(rune) bool) (runs []string) {
	for text != "" {
		first, _ := utf8.DecodeRuneInString(text)
		rest := strings.TrimLeftFunc(text, func(char rune) bool { return class(char) == class(first) })
		r.AllocateItems(2)
		runs, text = append(runs, text[:len(text)-len(rest)]), rest
	}
	return runs
}

// Lines is text.splitlines(keepEnds).
func (r *Runtime) Lines(text string, keepEnds bool) (lines []string) {
	for text != "" {
		r.AllocateItems(2)
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		if strings.HasPrefix(text[end:], "\r\n") {
			size = 2
		}
		next := end + size
		if keepEnds {
			end = next
		}
		lines, text = append(lines, text[:end]), text[next:]
	}
	return lines
}

// Strip is text.strip(chars) with the given trimming function.
func (r *Runtime) Strip(text string, chars Value, trim func(string, func(rune) bool) string) string {
	if chars == nil {
		return trim(text, IsSpace)
	}
	set := r.Text(chars)
	return trim(text, func(char rune) bool {
		r.Scan(set)
		return strings.ContainsRune(set, char)
	})
}

// pad fills text up to width. Align is one of < > and ^.
func (r *Runtime) pad(text string, width int, fill string, align byte) string {
	missing := max(width, 0) - utf8.RuneCountInString(text)
	left := 0
	switch align {
	case '>':
		left = missing
	case '^':
		left = missing / 2
	}
	return r.Concat(r.Repeat(fill, left), text, r.Repeat(fill, missing-left))
}

// Center is text.center(width, fill), which puts an odd space on either side, by the width.
func (r *Runtime) Center(text string, width int, fill string) string {
	if width%2 == 1 && utf8.RuneCountInString(text)%2 == 0 && utf8.RuneCountInString(text) < width {
		text = fill + text
	}
	return r.pad(text, width, fill, '^')
}
