package pyyaml

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The library's errors have no fields, only words.
var (
	libraryError  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	// For these it counts lines from 0.
	parserProblem = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)|^found undefined tag handle`)
)

// likelyCauses are hard to see, or to guess from the library's words.
var likelyCauses = []struct {
	form *regexp.Regexp
	text string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab, where YAML needs spaces"},
	{regexp.MustCompile(`(?m)(^ *-?|:)\x{a0}`), "has a no-break space, where YAML needs a plain one"},
	{regexp.MustCompile("(?m)^```"), "is a fence of Markdown"},
	{regexp.MustCompile(`(?m)^ *//`), "starts with //, but a comment starts with #"},
}

// syntaxError gives the library's error our form, and the likely cause.
func (s source) syntaxError(err error, text string) error {
	parts := libraryError.FindStringSubmatch(err.Error())
	problem := parts[2]
	line, _ := strconv.Atoi(parts[1])
	if line == 0 || parserProblem.MatchString(problem) {
		line++
	}
	if anchor := unknownAnchor.FindStringSubmatch(problem); anchor != nil {
		// The name may be a password that starts with *.
		before, _, _ := strings.Cut(text, "*"+anchor[1])
		return fmt.Errorf("%s: the alias has no anchor; a value that starts with * needs quotes around it", s.at(1+strings.Count(before, "\n")))
	}
	for _, cause := range likelyCauses {
		if at := cause.form.FindStringIndex(text); at != nil {
			problem += fmt.Sprintf("; line %d %s", 1+strings.Count(text[:at[0]], "\n"), cause.text)
		}
	}
	return fmt.Errorf("%s: invalid YAML at or below this line: %s", s.at(line), problem)
}
