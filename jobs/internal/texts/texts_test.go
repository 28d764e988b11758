package texts

import (
	"reflect"
	"strings"
	"testing"
)

func TestReading(t *testing.T) {
	for _, c := range []struct{ got, want any }{
		{Significant(" a \r\n\n\t# b\nc # d"), []string{"a", "c # d"}},
		{Rows("a|b\nwarning\n|\na|b|c\nc|d", "|", 2), [][]string{{"a", "b"}, {"", ""}, {"c", "d"}}},
		{NulEnded("a\x00\x00b\nc\x00cut sh"), []string{"a", "", "b\nc"}},
		{UnescapeMount(`/a\040b\134040`), `/a b\040`},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %#v, want %#v", c.got, c.want)
		}
	}
}

func FuzzEditingKeepsEveryOtherByte(f *testing.F) {
	for _, seed := range []string{"", "\n", "a\r\n\nb", "\uFEFFa\n\xff\r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		marked := EditLines(text, func(line string) string { return "#" + line })
		if back := EditLines(marked, func(line string) string { return line[1:] }); back != text {
			t.Fatalf("%q came back as %q", text, back)
		}
		ended := Terminated(text)
		if !strings.HasPrefix(ended, text) || len(marked)-len(text) != strings.Count(ended, "\n") {
			t.Fatalf("%q is marked as %q, and ended as %q", text, marked, ended)
		}
	})
}
