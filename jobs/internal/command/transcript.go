package command

import (
	"bytes"
	"cmp"
	"slices"

	"terraform.local/tfsystem/schemas"
)

const mask = "(write-only)"

// transcript collects and records a command's output, with write-only values
// masked: a command that prints one must not put it in the log or the state.
type transcript struct {
	record  func(schemas.Stream, []byte)
	secrets [][]byte // Longest first, so one that holds another is masked whole.
	// held is the end of a stream that may be the start of a secret.
	held, kept map[schemas.Stream][]byte
}

func newTranscript(record func(schemas.Stream, []byte), writeOnly map[string]string) *transcript {
	t := &transcript{record: record, held: map[schemas.Stream][]byte{}, kept: map[schemas.Stream][]byte{}}
	for _, value := range writeOnly {
		// A value read from a file ends in a newline, which most ways of printing it drop.
		if secret := bytes.TrimSpace([]byte(value)); len(secret) > 0 {
			t.secrets = append(t.secrets, secret)
		}
	}
	slices.SortFunc(t.secrets, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	return t
}

func (t *transcript) write(stream schemas.Stream, data []byte) {
	t.held[stream] = append(t.held[stream], data...)
	t.release(stream, false)
}

// close ends a stream and returns all of it.
func (t *transcript) close(stream schemas.Stream) []byte {
	t.release(stream, true)
	return t.kept[stream]
}

func (t *transcript) release(stream schemas.Stream, final bool) {
	rest, from := t.held[stream], len(t.kept[stream])
	kept := t.kept[stream]
	if len(t.secrets) == 0 {
		kept, rest = append(kept, rest...), rest[:0]
	}
	for len(rest) > 0 {
		if !final && slices.ContainsFunc(t.secrets, func(secret []byte) bool { return len(rest) < len(secret) && bytes.HasPrefix(secret, rest) }) {
			break
		}
		if i := slices.IndexFunc(t.secrets, func(secret []byte) bool { return bytes.HasPrefix(rest, secret) }); i >= 0 {
			kept, rest = append(kept, mask...), rest[len(t.secrets[i]):]
		} else {
			kept, rest = append(kept, rest[0]), rest[1:]
		}
	}
	t.held[stream], t.kept[stream] = rest, kept
	if len(kept) > from {
		t.record(stream, kept[from:])
	}
}
