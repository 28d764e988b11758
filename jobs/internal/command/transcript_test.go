package command

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	m.Run()
}

func TestMaskingIgnoresChunkBoundaries(t *testing.T) {
	streams := []schemas.Stream{schemas.Stdout, schemas.Stderr}
	rapid.Check(t, func(t *rapid.T) {
		short := rapid.StringMatching(`[AB]{1,3}`).Draw(t, "short")
		long := rapid.StringMatching(`[AB]{4,6}`).Draw(t, "long")
		printed, recorded := map[schemas.Stream]string{}, map[schemas.Stream]string{}
		transcript := newTranscript(func(stream schemas.Stream, data []byte) { recorded[stream] += string(data) },
			map[string]string{"SHORT": short, "LONG": long, "EMPTY": ""})
		chunk := rapid.OneOf(rapid.StringMatching(`[AB\n]{0,3}`), rapid.SampledFrom([]string{long[:2], long[2:]}))
		for _, data := range rapid.SliceOfN(chunk, 10, 60).Draw(t, "chunks") {
			stream := rapid.SampledFrom(streams).Draw(t, "stream")
			printed[stream] += data
			buffer := []byte(data)
			transcript.write(stream, buffer)
			clear(buffer) // The host reuses its buffer.
		}
		for _, stream := range streams {
			want := strings.NewReplacer(long, mask, short, mask).Replace(printed[stream])
			if kept := string(transcript.close(stream)); kept != want || recorded[stream] != want {
				t.Fatalf("%s: kept %q and recorded %q, want %q", stream, kept, recorded[stream], want)
			}
		}
	})
}

func TestOnlyAPossibleSecretIsHeldBack(t *testing.T) {
	for name, c := range map[string]struct{ secret, printed, live, whole string }{
		"no secret":         {"", "a tok", "a tok", "a tok"},
		"a false start":     {"token", "a tok", "a ", "a tok"},
		"a dropped newline": {"token\r\n", "a token.", "a (write-only).", "a (write-only)."},
	} {
		live := ""
		transcript := newTranscript(func(_ schemas.Stream, data []byte) { live += string(data) }, map[string]string{"A": c.secret})
		transcript.write(schemas.Stdout, []byte(c.printed))
		if live != c.live {
			t.Errorf("%s: recorded %q at once, want %q", name, live, c.live)
		}
		if whole := string(transcript.close(schemas.Stdout)); whole != c.whole {
			t.Errorf("%s: kept %q, want %q", name, whole, c.whole)
		}
	}
}
