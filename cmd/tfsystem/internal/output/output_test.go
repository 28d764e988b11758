package output

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestJSONSurvivesEscaping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text")
		var out bytes.Buffer
		var got string
		(&Console{Stdout: &out}).JSON(want)
		if err := json.Unmarshal(out.Bytes(), &got); err != nil || got != want || strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), unicode.IsControl) {
			t.Fatalf("printed %q (%v)", &out, err)
		}
	})
}
