package shell

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"strings"
)

// A marker divides a stream. A script prints it, then some words and a newline.
// It starts with a byte that the script only names, so a script that is echoed holds no marker.
type marker string

const markerStart = '\x1e'

func newMarker() marker { return marker(string(markerStart) + rand.Text()) }

// print is the command that prints the marker and one word of shell.
func (m marker) print(word string) string {
	return `printf '\036` + string(m[1:]) + `%s\n' ` + word
}

// say is a command, with its semicolon, that prints the marker and a word to standard error.
func (m marker) say(word string) string { return m.print(word) + " >&2; " }

// printBoth is print for standard output and standard error.
func (m marker) printBoth(word string) string {
	return m.print(word) + "; " + m.print("''") + " >&2"
}

// scan passes what comes before the marker to sink, as it arrives, and returns the words after it.
func (m marker) scan(stream *bufio.Reader, sink func([]byte)) (string, error) {
	mark := []byte(m)
	for held := 0; ; {
		_, err := stream.Peek(held + 1)
		data, _ := stream.Peek(stream.Buffered())
		if at := bytes.Index(data, mark); at >= 0 {
			sink(data[:at])
			_, _ = stream.Discard(at + len(mark))
			words, err := stream.ReadString('\n')
			return strings.TrimSuffix(words, "\n"), err
		}
		held = 0
		if at := bytes.LastIndexByte(data, markerStart); err == nil && at >= 0 && bytes.HasPrefix(mark, data[at:]) {
			held = len(data) - at
		}
		sink(data[:len(data)-held])
		_, _ = stream.Discard(len(data) - held)
		if err != nil {
			return "", err
		}
	}
}

// capture keeps the start of a stream.
type capture struct {
	limit   int
	kept    []byte
	dropped bool
}

// keep returns the part of data that it had room for.
func (c *capture) keep(data []byte) []byte {
	if room := c.limit - len(c.kept); len(data) > room {
		data, c.dropped = data[:room], true
	}
	c.kept = append(c.kept, data...)
	return data
}

func (c *capture) write(data []byte) { c.keep(data) }
