package pkg

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	loginOrQuery = regexp.MustCompile(`://[^/\s]+@|://\S*\?`)
	// longSegment is a part of a path that is long enough for a token, and is no host or file name.
	longSegment = regexp.MustCompile(`^[\w=-]{16,}$`)
)

// holdsCredentials decides whether an entry is for root alone. Not all are, since ordinary users could then not search for packages.
func (e *repoEntry) holdsCredentials() bool {
	for option, value := range e.Options {
		if strings.Contains(option, "password") || mayHoldToken(value) {
			return true
		}
	}
	return slices.ContainsFunc([]string{string(e.URL), string(e.SigningKey), e.note.origin}, mayHoldToken)
}

// mayHoldToken reports whether text is a URL with a login, a query, or a part that is not made of plain words.
func mayHoldToken(text string) bool {
	_, rest, isURL := strings.Cut(text, "://")
	return isURL && (loginOrQuery.MatchString(text) || slices.ContainsFunc(strings.Split(rest, "/")[1:], func(segment string) bool {
		return longSegment.MatchString(segment) && strings.ContainsFunc(segment, func(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) })
	}))
}
