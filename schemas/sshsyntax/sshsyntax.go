// Package sshsyntax reads what the files of OpenSSH's client and server have in common: words, and patterns.
package sshsyntax

import (
	"errors"
	"strings"
)

// Words honours quotes and backslashes, and stops at a word that starts with "#".
func Words(text string) ([]string, error) {
	var words []string
	for {
		if text = strings.TrimLeft(text, " \t"); text == "" || text[0] == '#' {
			return words, nil
		}
		var word []byte
		var quote byte
		for ; text != "" && (quote != 0 || text[0] != ' ' && text[0] != '\t'); text = text[1:] {
			switch char := text[0]; {
			case char == '\\' && len(text) > 1 && (strings.ContainsAny(text[1:2], `\"'`) || quote == 0 && text[1] == ' '):
				text = text[1:]
				word = append(word, text[0])
			case quote == 0 && (char == '"' || char == '\''):
				quote = char
			case quote != 0 && char == quote:
				quote = 0
			default:
				word = append(word, char)
			}
		}
		if quote != 0 {
			return nil, errors.New("a quote is not closed")
		}
		words = append(words, string(word))
	}
}

// Matches applies OpenSSH's pattern lists: some pattern must match the name,
// and none of those that start with "!".
func Matches(patterns []string, name string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if MatchesOne(pattern, name) {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

// IsPattern reports whether text stands for anything but the one name it spells.
func IsPattern(text string) bool { return strings.ContainsAny(text, "*?!") }

// MatchesOne knows only * and ?. Brackets are plain text, as in "[name]:port".
func MatchesOne(pattern, name string) bool {
	star, resume := -1, 0
	p := 0
	for n := 0; n < len(name); {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.TrimLeft(pattern[p:], "*") == ""
}
