package file

import (
	"bytes"
	"iter"

	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/sshkey"
)

// keyLines yields each line with its ending, and without. As for sshd, a byte order mark is a part of the first.
func keyLines(content []byte) iter.Seq2[[]byte, string] {
	return func(yield func([]byte, string) bool) {
		for whole := range bytes.Lines(content) {
			if !yield(whole, string(bytes.TrimSuffix(bytes.TrimSuffix(whole, []byte("\n")), []byte("\r")))) {
				return
			}
		}
	}
}

// surveyKeys picks the lines that the spec is about.
func surveyKeys(content []byte, spec kinds.AuthorizedKeys) (lines [][]byte) {
	goal := spec.Goal()
	for _, line := range keyLines(content) {
		_, named := goal[sshkey.Parse(line).Fingerprint]
		if sshkey.IsKeyLine(line) && (named || spec.AsFound || spec.ClaimsAll()) {
			lines = append(lines, []byte(line))
		}
	}
	return lines
}

func keySetOf(lines [][]byte) sshkey.Set {
	return sshkey.NewSet(kinds.AuthorizedKeysState{Lines: lines}.Keys())
}

// editKeys removes the keys that are to go, and changes a key where its first line stands. It adds none.
func editKeys(content []byte, spec kinds.AuthorizedKeys) []byte {
	goal, settled := spec.Goal(), spec.Settled(keySetOf(surveyKeys(content, spec)))
	ending, edited := text(content).endingNear(len(content)), []byte{}
	for whole, line := range keyLines(content) {
		fingerprint := sshkey.Parse(line).Fingerprint
		if !sshkey.IsKeyLine(line) || settled(fingerprint) {
			edited = append(edited, whole...)
			continue
		}
		for _, key := range goal[fingerprint] {
			edited = append(edited, key.Line+ending...)
		}
		delete(goal, fingerprint)
	}
	return edited
}

// addKeys puts at the end the spec's keys that are neither in content nor among the lines of other files.
func addKeys(content []byte, spec kinds.AuthorizedKeys, elsewhere [][]byte) []byte {
	goal, held := spec.Goal(), keySetOf(append(surveyKeys(content, spec), elsewhere...))
	ending, added := text(content).endingNear(len(content)), ""
	for _, key := range sshkey.In(spec.Keys...) {
		if held[key.Fingerprint] != nil {
			continue
		}
		held[key.Fingerprint] = goal[key.Fingerprint]
		for _, line := range goal[key.Fingerprint] {
			added += line.Line + ending
		}
	}
	switch {
	case added == "" || len(content) == 0 || bytes.HasSuffix(content, []byte("\n")):
		ending = ""
	case bytes.HasSuffix(content, []byte("\r")):
		ending = "\n"
	}
	return append(bytes.Clone(content), ending+added...)
}
