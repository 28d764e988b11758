package sshconfig

import "strings"

// Matches applies OpenSSH's pattern lists: some pattern must match the name,
// and none of those that start with "!".
func Matches(patterns []string, name string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if wildcardMatch(pattern, name) {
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

// wildcardMatch knows only * and ?. Brackets are plain text, as in "[name]:port".
func wildcardMatch(pattern, name string) bool {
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
