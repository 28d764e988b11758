package hcltext

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Quote writes text, which must be UTF-8, as a quoted string.
func Quote(text string) string { return Inline(cty.StringVal(text)) }

// Heredoc is the layout of a heredoc.
type Heredoc struct {
	// Marker gets a number if a line of the text looks like it.
	Marker string
	// Indent starts each line that is not blank. It is left out where HCL would take away more than it.
	Indent string
	// MarkerIndent starts the closing line.
	MarkerIndent string
	// Verbatim asks for <<, where <<- is the default.
	Verbatim bool
	// CRLF ends the opening line as a file from Windows does, and lets the text's lines end so too.
	CRLF bool
}

var templateEscaper = strings.NewReplacer("${", "$${", "%{", "%%{")

// Write returns text as a heredoc, up to its closing marker. It reports false if none can hold the
// text: it lacks a final newline, or has characters that only an escape would show.
func (h Heredoc) Write(text string) (source string, exact bool) {
	visible, newline := text, "\n"
	if h.CRLF {
		visible, newline = strings.ReplaceAll(text, "\r\n", "\n"), "\r\n"
	}
	if strings.ContainsFunc(visible, func(r rune) bool { return !strconv.IsGraphic(r) && r != '\n' && r != '\t' }) {
		return "", false
	}
	escaped := templateEscaper.Replace(text)
	marker := unusedMarker(h.Marker, escaped)
	if !h.Verbatim {
		source = "<<-" + marker + newline + indentLines(escaped, h.Indent) + h.MarkerIndent + marker
		if evaluatesTo(source, text) {
			return source, true
		}
		h.MarkerIndent = ""
	}
	source = "<<" + marker + newline + escaped + h.MarkerIndent + marker
	return source, evaluatesTo(source, text)
}

func unusedMarker(wanted, text string) string {
	taken := map[string]bool{}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, wanted) {
			taken[line] = true
		}
	}
	marker := wanted
	for n := 2; taken[marker]; n++ {
		marker = wanted + strconv.Itoa(n)
	}
	return marker
}

// indentLines leaves blank lines alone, as HCL does when it takes the indentation away.
func indentLines(text, indent string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			indented.WriteString(indent)
		}
		indented.WriteString(line)
	}
	return indented.String()
}

func evaluatesTo(source, text string) bool {
	expression, problems := hclsyntax.ParseExpression([]byte(source+"\n"), "", hcl.InitialPos)
	if problems.HasErrors() {
		return false
	}
	value, problems := expression.Value(nil)
	return !problems.HasErrors() && value.RawEquals(cty.StringVal(text))
}

var login = regexp.MustCompile(`[a-z]://[^/\s@"]+@`)

// HasLogin reports whether text holds a URL with a user, a token or a password in it.
func HasLogin(text string) bool { return login.MatchString(text) }
