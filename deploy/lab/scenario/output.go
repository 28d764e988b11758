package scenario

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// wrapWidth is the length past which an engine without a terminal may break a diagnostic's line.
const wrapWidth = 76

// overrideWarning is a title, a paragraph that lists the overrides, and a sentence of advice.
var overrideWarning = regexp.MustCompile(`\n?Warning: Provider development overrides are in effect\n\n(.+\n)+\n(.+\n)*?.*\.\n`)

// tidy drops the warning that the harness itself causes, and undoes the wrapping of diagnostics.
func tidy(output string) string {
	var tidied strings.Builder
	var previous string
	inDiagnostics := false
	for i, line := range strings.Split(overrideWarning.ReplaceAllString(output, ""), "\n") {
		title := strings.HasPrefix(line, "Error: ") || strings.HasPrefix(line, "Warning: ")
		inDiagnostics = inDiagnostics || title
		switch {
		case inDiagnostics && !title && continues(previous, line):
			tidied.WriteByte(' ')
		case i > 0:
			tidied.WriteByte('\n')
		}
		tidied.WriteString(line)
		previous = line
	}
	return tidied.String()
}

// continues reports whether line starts with a word that did not fit on the previous one.
// Indented lines are never wrapped.
func continues(previous, line string) bool {
	if previous == "" || line == "" || previous[0] == ' ' || line[0] == ' ' {
		return false
	}
	word, _, _ := strings.Cut(line, " ")
	return utf8.RuneCountInString(previous+" "+word) > wrapWidth
}
