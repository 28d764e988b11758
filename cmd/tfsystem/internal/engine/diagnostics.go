package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// diagnostics words the errors in a log of JSON lines. It leaves out the source
// lines that they quote, since those may hold secrets.
func diagnostics(log []byte) string {
	var said []string
	for line := range bytes.Lines(log) {
		var message struct{ Diagnostic *tfjson.Diagnostic }
		if json.Unmarshal(line, &message) != nil || message.Diagnostic == nil {
			continue
		}
		d := message.Diagnostic
		if d.Severity != tfjson.DiagnosticSeverityError {
			continue
		}
		text := d.Summary
		if d.Range != nil {
			text = fmt.Sprintf("%s:%d: %s", d.Range.Filename, d.Range.Start.Line, text)
		}
		if d.Detail != "" {
			text += "\n  " + strings.ReplaceAll(strings.TrimSpace(d.Detail), "\n", "\n  ")
		}
		said = append(said, text)
	}
	return strings.Join(said, "\n")
}

// Printable escapes all that a terminal might obey, but for newlines and tabs.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || r == '\n' || r == '\t' {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}
