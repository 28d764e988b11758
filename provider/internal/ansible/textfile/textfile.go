// Package textfile turns a file as an editor saved it into text.
package textfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode reads UTF-8, or UTF-16 with a byte order mark. Lines end in LF in the result, and hold no control character but tabs.
func Decode(file string, data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w; save the file as UTF-8", file, err)
	}
	text := lineEnds.Replace(string(data))
	line := 1
	for at, r := range text {
		switch {
		case r == '\n':
			line++
		case r == 0, r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)):
			return "", fmt.Errorf("%s:%d: this is not UTF-8, but perhaps Latin-1 or UTF-16; save the file as UTF-8", file, line)
		case r < ' ' && r != '\t':
			return "", fmt.Errorf("%s:%d: the line holds the control character %U; remove it", file, line, r)
		case r == '\ufeff':
			return "", fmt.Errorf("%s:%d: a byte order mark in the middle of the file, as is left by joining files; remove it", file, line)
		}
	}
	return text, nil
}
