package file

import (
	"bytes"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func FuzzLineEdit(f *testing.F) {
	f.Add([]byte("a\r\nk=0\r\nb"), "k=1", "^k=", "", false)
	f.Add([]byte(byteOrderMark+"a\n\xff\r"), "b", "", "^a", false)
	f.Add([]byte("a\na\nb"), "a", "b", "", true)
	f.Fuzz(func(t *testing.T, content []byte, line, match, after string, absent bool) {
		spec := kinds.Line{Path: "/f", Line: kinds.LineText(line), Match: kinds.LinePattern(match), After: kinds.LinePattern(after)}
		if match != "" {
			spec.Matches = []kinds.Matches{"", kinds.FirstMatch, kinds.LastMatch, kinds.AllMatches}[len(content)%4]
		}
		if absent {
			spec.Ensure = schemas.Absent
		}
		if field.Validate(spec) != nil {
			return
		}
		edited := edit(bytes.Clone(content), spec)
		if state, _ := survey(edited, spec); len(spec.Drift(state)) > 0 && (state.Rivals == nil || !bytes.Equal(edited, content)) {
			t.Fatalf("%q became %q, which still differs: %v", content, edited, spec.Drift(state))
		}
		others := func(content text) (all [][]byte) {
			for _, other := range content.lines() {
				if string(other) != line && (match == "" || !kinds.LinePattern(match).Regexp().Match(other)) {
					all = append(all, other)
				}
			}
			return all
		}
		if !bytes.Equal(bytes.Join(others(content), []byte("\n")), bytes.Join(others(edited), []byte("\n"))) {
			t.Fatalf("%q became %q, with other lines changed", content, edited)
		}
	})
}
