package syntax

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	floatLiteral   = regexp.MustCompile(`^(?i)\d+(_\d+)*((\.\d+(_\d+)*)?e[-+]?\d+(_\d+)*|\.\d+(_\d+)*)`)
	integerLiteral = regexp.MustCompile(`^(?i)(0b(_?[01])+|0o(_?[0-7])+|0x(_?[\da-f])+|[1-9](_?\d)*|0(_?0)*)`)
	octalEscape    = regexp.MustCompile(`^[0-7]{1,3}`)
)

// stringLength measures the quoted string that text starts with. It is 0 if there is none, or it has no end.
func stringLength(text string) int {
	quote := text[0]
	if quote != '"' && quote != '\'' {
		return 0
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case quote:
			return i + 1
		}
	}
	return 0
}

// unescape reads Python's backslash escapes. As there, one that means nothing stays as it is.
func unescape(text string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		char, length, err := readEscape(after)
		if err != nil {
			return "", err
		}
		out.WriteString(char)
		text = after[length:]
	}
}

// readEscape reads what follows a backslash.
func readEscape(text string) (char string, length int, err error) {
	errEscape := errors.New(`a string has a backslash escape that is incomplete or not supported; write \\ for a backslash`)
	if text == "" || text[0] == 'N' || text[0] >= utf8.RuneSelf {
		return "", 0, errEscape
	}
	if at := strings.IndexByte(`\'"abfnrtv`, text[0]); at >= 0 {
		return "\\'\"\a\b\f\n\r\t\v"[at : at+1], 1, nil
	}
	if digits := octalEscape.FindString(text); digits != "" {
		code, _ := strconv.ParseInt(digits, 8, 32)
		return string(rune(code)), len(digits), nil
	}
	switch text[0] {
	case '\n':
		return "", 1, nil
	case 'x', 'u', 'U':
		code, _, tail, err := strconv.UnquoteChar(`\`+text[:min(len(text), 9)], 0)
		if err != nil {
			return "", 0, errEscape
		}
		return string(code), min(len(text), 9) - len(tail), nil
	}
	return `\`, 0, nil
}
