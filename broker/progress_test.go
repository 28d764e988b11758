package broker

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
)

func TestOutputKeepsEveryCharacter(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.StringN(1, 20, -1).Draw(t, "text"), rapid.SampledFrom([]int{1, 3, 9000}).Draw(t, "times"))
		var got strings.Builder
		valid := true
		r := recorder{publish: func(output schemas.Output) {
			valid = valid && utf8.ValidString(output.Text) && len(output.Text) <= outputPiece
			got.WriteString(output.Text)
		}}
		for rest := []byte(text); len(rest) > 0; {
			size := rapid.IntRange(1+len(rest)/8, len(rest)).Draw(t, "size")
			r.write(schemas.Stdout, rest[:size])
			if rest = rest[size:]; rapid.Bool().Draw(t, "pause") {
				r.flush(false)
			}
		}
		r.close()
		if !valid || got.String() != text {
			t.Fatalf("pieces valid: %v; %d of %d bytes", valid, got.Len(), len(text))
		}
	})
}
