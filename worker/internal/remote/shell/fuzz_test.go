package shell

import (
	"bufio"
	"bytes"
	"io"
	"testing"
)

func FuzzMarker(f *testing.F) {
	const m marker = "\x1eMARK"
	f.Add([]byte("a\x1eMA\x1e"), uint8(3))
	f.Fuzz(func(t *testing.T, output []byte, piece uint8) {
		if bytes.Contains(output, []byte(m)) {
			return
		}
		var reads []io.Reader
		for stream := bytes.NewBufferString(string(output) + string(m) + "words\nnext"); stream.Len() > 0; {
			reads = append(reads, bytes.NewReader(stream.Next(int(piece)+1)))
		}
		var got []byte
		stream := bufio.NewReaderSize(io.MultiReader(reads...), 64)
		words, err := m.scan(stream, func(data []byte) { got = append(got, data...) })
		if rest, _ := io.ReadAll(stream); !bytes.Equal(got, output) || words != "words" || string(rest) != "next" || err != nil {
			t.Fatalf("%q is split into %q, %q and %q: %v", output, got, words, rest, err)
		}
	})
}
