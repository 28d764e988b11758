package rewrite

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Template is a replacement that may refer to the groups of a pattern.
type Template []piece

// piece is a group, or if that is negative a text.
type piece struct {
	text  string
	group int
}

var (
	// backslashToken has Python's order of precedence, in which \0 and three digits are octal.
	backslashToken = regexp.MustCompile(`(?s)\\(?:(0[0-7]{0,2}|[0-3][0-7]{2})|(\d\d?)|g<([^>]*)>|.?)`)
	dollarToken    = regexp.MustCompile(`\$(?:(\d+)|\{(\w+)\}|(\w+))`)

	escapes = map[string]string{`\a`: "\a", `\b`: "\b", `\f`: "\f", `\n`: "\n", `\r`: "\r", `\t`: "\t", `\v`: "\v", `\\`: `\`}
)

// ParseTemplate reads Python's \1, \g<name> and escapes. In a text that has no such reference it also reads Go's $1 and ${name}.
// Its errors quote no text, which may be secret.
func ParseTemplate(text string, pattern *regexp.Regexp) (template Template, err error) {
	tokens := backslashToken.FindAllStringSubmatch(text, -1)
	readsDollars := !slices.ContainsFunc(tokens, func(token []string) bool { return token[2]+token[3] != "" })
	for n, plain := range between(backslashToken, text) {
		pieces := []piece{{plain, -1}}
		if readsDollars {
			if pieces, err = readDollars(plain, pattern); err != nil {
				return nil, err
			}
		}
		template = append(template, pieces...)
		if n < len(tokens) {
			escaped, err := readBackslash(tokens[n], pattern)
			if err != nil {
				return nil, err
			}
			template = append(template, escaped)
		}
	}
	return template, nil
}

// between returns the texts before, between and after the tokens.
func between(token *regexp.Regexp, text string) (texts []string) {
	from := 0
	for _, at := range token.FindAllStringIndex(text, -1) {
		texts, from = append(texts, text[from:at[0]]), at[1]
	}
	return append(texts, text[from:])
}

func readBackslash(token []string, pattern *regexp.Regexp) (piece, error) {
	whole, octal, name := token[0], token[1], token[2]+token[3]
	switch {
	case octal != "":
		code, _ := strconv.ParseUint(octal, 8, 8) // The pattern admits nothing else.
		return piece{string(rune(code)), -1}, nil
	case name != "":
		return groupOf(name, pattern)
	case escapes[whole] != "":
		return piece{escapes[whole], -1}, nil
	case len(whole) == 1 || unicode.IsLetter(rune(whole[1])) && whole[1] < utf8.RuneSelf:
		return piece{}, errors.New(`has a backslash that starts neither a group, such as \1 or \g<name>, nor an escape, such as \n; to write one, double it`)
	}
	return piece{whole, -1}, nil
}

// readDollars leaves alone what can be no group, such as the variables of a shell.
func readDollars(text string, pattern *regexp.Regexp) (pieces []piece, err error) {
	tokens := dollarToken.FindAllStringSubmatch(text, -1)
	for n, plain := range between(dollarToken, text) {
		pieces = append(pieces, piece{plain, -1})
		if n == len(tokens) {
			break
		}
		name, next := strings.Join(tokens[n][1:], ""), piece{tokens[n][0], -1}
		switch _, notNumber := strconv.Atoi(name); {
		case name == "0":
			err = errors.New(`has $0, which is ambiguous; write \g<0> for the whole match, or \044 for a dollar sign`)
		case notNumber == nil && pattern.NumSubexp() > 0, pattern.SubexpIndex(name) >= 0:
			next, err = groupOf(name, pattern)
		}
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, next)
	}
	return pieces, nil
}

func groupOf(name string, pattern *regexp.Regexp) (piece, error) {
	group, err := strconv.Atoi(name)
	if err != nil {
		group = pattern.SubexpIndex(name)
	}
	if group < 0 || group > pattern.NumSubexp() {
		return piece{}, fmt.Errorf(`refers to a group that is none of the %d in match; before a digit write \g<1>, for a backslash \\, and for a dollar sign \044`,
			pattern.NumSubexp())
	}
	return piece{group: group}, nil
}

// Expand returns the replacement for a match in a text, given the offsets of its groups. One that took no part is empty.
func (t Template) Expand(text []byte, match []int) (expanded []byte) {
	for _, p := range t {
		if p.group < 0 {
			expanded = append(expanded, p.text...)
		} else if start := match[2*p.group]; start >= 0 {
			expanded = append(expanded, text[start:match[2*p.group+1]]...)
		}
	}
	return expanded
}

// IsConstant reports whether it refers to no group, so that Expand needs no match.
func (t Template) IsConstant() bool {
	return !slices.ContainsFunc(t, func(p piece) bool { return p.group >= 0 })
}
