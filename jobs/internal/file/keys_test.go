package file

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/sshkey"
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
		mark := rapid.SampledFrom([]string{"", sshkey.ByteOrderMark}).Draw(t, "mark")
		file := []byte(mark + strings.Join(rapid.SliceOfN(line, 0, 6).Draw(t, "file"), ending) + rapid.SampledFrom([]string{"", ending}).Draw(t, "end"))
		spec := kinds.AuthorizedKeys{
			Keys:      rapid.SliceOfN(rapid.Custom(drawKeyLine), 0, 3).Draw(t, "keys"),
			Dropped:   kinds.AuthorizedKeys{Keys: rapid.SliceOfN(rapid.Custom(drawKeyLine), 0, 1).Draw(t, "dropped")}.Fingerprints(),
			Ensure:    rapid.SampledFrom([]schemas.Ensure{schemas.Present, schemas.Absent}).Draw(t, "ensure"),
			Exclusive: rapid.Bool().Draw(t, "exclusive"),
		}
		if rapid.Bool().Draw(t, "relabeled") {
			spec.Relabeled = spec.Fingerprints()
		}
		drift := func(content []byte) []schemas.Drift {
			return spec.Drift(kinds.AuthorizedKeysState{UserExists: true, Lines: surveyKeys(content, spec)})
		}
		others := func(content []byte) (lines []string) {
			for _, line := range keyLines(content) {
				if surveyKeys([]byte(line), spec) == nil {
					lines = append(lines, line)
				}
			}
			return lines
		}
		edited := addKeys(editKeys(file, spec), spec, nil)
		if drift(edited) != nil || !slices.Equal(others(edited), others(file)) || (drift(file) == nil) != slices.Equal(edited, file) {
			t.Fatalf("%q, with the drift %v, became %q, with %v", file, drift(file), edited, drift(edited))
		}
	})
}
