package inventory

import (
	"errors"
	"strings"
	"unicode"
)

// splitWords splits a host's line as Python's shlex does. Unlike in a shell, a # starts a comment even within a word.
func splitWords(line string) (words []string, err error) {
	var (
		word            strings.Builder
		quote           rune
		inWord, escaped bool
	)
	endWord := func() {
		if inWord {
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	for _, r := range line {
		switch {
		case escaped:
			if quote != 0 && r != quote && r != '\\' {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			inWord, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '"' || r == '\'':
			inWord, quote = true, r
		case r == '#':
			endWord()
			return words, nil
		case r == ' ' || r == '\t':
			endWord()
		case unicode.IsSpace(r) && isLookalike(r):
			return nil, checkPlain("the line", string(r))
		default:
			inWord = true
			word.WriteRune(r)
		}
	}
	if escaped {
		return nil, errors.New("the line ends in a backslash; a host and its variables must be on one line")
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	endWord()
	return words, nil
}
