package file

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
)

func drawKeyLine(t *rapid.T) string {
	blob := "\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20" + strings.Repeat(rapid.StringMatching("[a-d]").Draw(t, "key"), 32)
	return rapid.SampledFrom([]string{"", "restrict ", `command="a \" b, c",no-pty `}).Draw(t, "options") +
		"ssh-ed25519 " + base64.StdEncoding.EncodeToString([]byte(blob)) + rapid.SampledFrom([]string{"", " me", ` "you`}).Draw(t, "comment")
}

func TestKeysConvergeAndLeaveOtherLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.OneOf(rapid.Custom(drawKeyLine), rapid.SampledFrom([]string{"# caf\xe9", " ", "junk"}))
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		file := text(strings.Join(rapid.SliceOfN(line, 0, 6).Draw(t, "file"), ending) + rapid.SampledFrom([]string{"", ending}).Draw(t, "end"))
		spec := schemas.AuthorizedKeys{
			Keys:      rapid.SliceOfN(rapid.Custom(drawKeyLine), 0, 3).Draw(t, "keys"),
			Dropped:   schemas.AuthorizedKeys{Keys: rapid.SliceOfN(rapid.Custom(drawKeyLine), 0, 1).Draw(t, "dropped")}.Fingerprints(),
			Ensure:    rapid.SampledFrom([]schemas.Ensure{schemas.Present, schemas.Absent}).Draw(t, "ensure"),
			Exclusive: rapid.Bool().Draw(t, "exclusive"),
		}
		drift := func(content text) []string {
			return spec.Drift(schemas.AuthorizedKeysState{UserExists: true, Lines: surveyKeys(content, spec)})
		}
		others := func(content text) (lines []string) {
			for _, line := range content.lines() {
				if surveyKeys(text(line), spec) == nil {
					lines = append(lines, string(line))
				}
			}
			return lines
		}
		edited := editKeys(file, spec)
		if drift(edited) != nil || !slices.Equal(others(edited), others(file)) || (drift(file) == nil) != slices.Equal(edited, file) {
			t.Fatalf("%q, with the drift %v, became %q, with %v", file, drift(file), edited, drift(edited))
		}
	})
}
