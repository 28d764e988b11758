package shell

import (
	"bufio"
	"bytes"
	"io"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPrintfPrintsAnyBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tricky := rapid.SampledFrom([]byte("-%\\'\n01\x00\x81"))
		data := bytes.Repeat(
			rapid.SliceOf(rapid.OneOf(tricky, rapid.Byte())).Draw(t, "bytes"),
			rapid.SampledFrom([]int{1, 1, 1, 5000}).Draw(t, "repeats"),
		)
		sh := exec.Command("/bin/sh")
		sh.Stdin = strings.NewReader(Printf(data))
		if printed, err := sh.Output(); err != nil || !bytes.Equal(printed, data) {
			t.Fatalf("printed %d bytes that differ, with the error %v", len(printed), err)
		}
	})
}

func TestAMarkerIsFoundHoweverTheStreamIsCut(t *testing.T) {
	mark := newMarker()
	nearMiss := rapid.Map(rapid.IntRange(0, len(mark)-1), func(n int) string { return string(mark[:n]) + "\x1e" })
	rapid.Check(t, func(t *rapid.T) {
		before := strings.Join(rapid.SliceOf(rapid.OneOf(nearMiss, rapid.String())).Draw(t, "before"), "")
		var pieces []io.Reader
		for rest := before + string(mark) + "7\nafter"; rest != ""; {
			cut := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			pieces, rest = append(pieces, strings.NewReader(rest[:cut])), rest[cut:]
		}
		stream := bufio.NewReaderSize(io.MultiReader(pieces...), 64)
		var passed []byte
		words, err := mark.scan(stream, func(data []byte) { passed = append(passed, data...) })
		after, _ := io.ReadAll(stream)
		if err != nil || string(passed) != before || words != "7" || string(after) != "after" {
			t.Fatalf("got %q, %q, %q and the error %v", passed, words, after, err)
		}
	})
}
