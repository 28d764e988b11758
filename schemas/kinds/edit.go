package kinds

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// editDocs describes the attributes of anything that is put into a text file.
func editDocs(thing string) catalog.Docs {
	const outsideBlocks = " line that matches, or else at the end; never between markers that say `tfsystem` or `ANSIBLE MANAGED BLOCK`."
	return catalog.Docs{
		"path":     "The absolute path of the file.",
		"after":    "An RE2 expression. A new " + thing + " goes after the last" + outsideBlocks,
		"before":   "An RE2 expression. A new " + thing + " goes before the first" + outsideBlocks,
		"create":   "Create the file if it is missing. Destroy deletes it again if that leaves it empty.",
		"validate": validateDoc,
	}
}

// declarePart adds to a line or block the file that is made for it.
func declarePart(part schemas.Declaration, file field.FilePath, creates bool) []schemas.Declaration {
	part.Edits = file.Clean()
	if !creates || part.Absent {
		return []schemas.Declaration{part}
	}
	return []schemas.Declaration{part, Incidental(part.Edits, false, emptyFile)}
}

// LinePattern is an RE2 expression that is tried on one line at a time.
type LinePattern string

func (p LinePattern) Check() error {
	if p == "" {
		return errors.New("must not be empty, which would match every line")
	}
	return checkPattern(string(p))
}

// unsupportedSyntax is what Python and Perl have, and RE2 lacks.
var unsupportedSyntax = regexp.MustCompile(`\(\?<?[=!]|\(\?P=|\\[1-9]`)

func checkPattern(pattern string) error {
	if err := schemas.CheckText(pattern); err != nil {
		return err
	}
	_, err := regexp.Compile(pattern)
	switch {
	case err == nil:
		return nil
	case unsupportedSyntax.MatchString(pattern):
		return errors.New("is not an RE2 regular expression, which has no lookahead, lookbehind or backreference; match that text in a group, and write the group back")
	}
	return errors.New("is not an RE2 regular expression: " + strings.TrimPrefix(err.Error(), "error parsing regexp: "))
}

// CheckConfig refuses a pattern that can match no line. A state that holds one must still be refreshed.
func (p LinePattern) CheckConfig() error {
	if parsed, _ := syntax.Parse(string(p), syntax.Perl); strings.HasSuffix(string(p), "\n") || needsNewline(parsed) {
		return errors.New("holds a newline, but is tried on one line at a time; match a single line, and for a heredoc use chomp()")
	}
	return nil
}

// Regexp compiles a pattern that has passed Check. An empty one is nil.
func (p LinePattern) Regexp() *regexp.Regexp {
	if p == "" {
		return nil
	}
	return regexp.MustCompile(string(p))
}

// needsNewline reports whether an expression matches only text that has one.
func needsNewline(expression *syntax.Regexp) bool {
	switch expression.Op {
	case syntax.OpLiteral:
		return slices.Contains(expression.Rune, '\n')
	case syntax.OpAlternate:
		return !slices.ContainsFunc(expression.Sub, func(choice *syntax.Regexp) bool { return !needsNewline(choice) })
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(expression.Sub, needsNewline)
	case syntax.OpRepeat:
		return expression.Min > 0 && needsNewline(expression.Sub[0])
	}
	return false
}
