package rewrite

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	_ = flag.Set("rapid.checks", "3000")
	os.Exit(m.Run())
}

func TestTemplate(t *testing.T) {
	const groups, none = `(?P<key>k)=(v)(x)?`, `k=v`
	for _, c := range []struct{ pattern, text, want string }{
		{groups, `\2:\1`, "v:k"},
		{groups, `\g<key>\g<2>0\g<0>`, "kv0k=v"},
		{groups, `[\3]`, "[]"},
		{groups, `a\n\tb\\1\.\&\é`, "a\n\tb\\1\\.\\&\\é"},
		{groups, `\101\0441\0`, "A$1\x00"},
		{groups, `$2x${key}$key ${1}0`, "vxkk k0"},
		{groups, `$HOME ${PATH} $$ $`, "$HOME ${PATH} $$ $"},
		{groups, `\1 $1 $0 $key`, "k $1 $0 $key"},
		{none, `shift $1`, "shift $1"},
		{groups, `\4`, "none of the 3"},
		{groups, `\10`, "none of the 3"},
		{groups, `$4`, "none of the 3"},
		{groups, `\g<other>`, "none of the 3"},
		{groups, `\g<-1>`, "none of the 3"},
		{none, `\1`, "none of the 0"},
		{none, `#$0`, "ambiguous"},
		{none, `C:\dir`, "double it"},
		{none, `\g<1`, "double it"},
		{none, `a\`, "double it"},
	} {
		pattern := regexp.MustCompile(c.pattern)
		template, err := ParseTemplate(c.text, pattern)
		got := string(template.Expand([]byte("k=v"), pattern.FindStringSubmatchIndex("k=v")))
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %q (%v), want %q", c.text, got, err, c.want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(`\1\g<b>$2\044\`)
	pattern := regexp.MustCompile(`(a)(?P<b>b)?`)
	f.Fuzz(func(t *testing.T, text string) {
		if template, err := ParseTemplate(text, pattern); err == nil {
			template.Expand([]byte("a"), pattern.FindStringSubmatchIndex("a"))
		}
		template, err := ParseTemplate(strings.NewReplacer(`\`, `\\`, `$`, `\044`).Replace(text), pattern)
		if got := string(template.Expand(nil, nil)); err != nil || got != text {
			t.Fatalf("%q, escaped, came back as %q (%v)", text, got, err)
		}
	})
}

func drawEdit(t *rapid.T, text []byte) Edit {
	edit := Edit{Text: text}
	for at := 0; at <= len(text) && rapid.IntRange(0, 3).Draw(t, "more") > 0; {
		start := rapid.IntRange(at, len(text)).Draw(t, "start")
		at = rapid.IntRange(start, min(start+4, len(text))).Draw(t, "end")
		edit.Add(Splice{start, at, []byte(rapid.StringMatching(`[ab \n]{0,4}`).Draw(t, "new"))})
	}
	return edit
}

func TestMarksTakeBackEditsInTurn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := rapid.StringMatching(`[ab \n]{0,20}`).Draw(t, "text")
		text, marks := []byte(original), []Mark(nil)
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			edit := drawEdit(t, text)
			marks, _ = edit.Inverse(Locate(text, marks).Splices).Marks()
			text = edit.Result()
		}
		if undone := string(Locate(text, marks).Result()); undone != original {
			t.Fatalf("%q became %q and then %q", original, text, undone)
		}
	})
}

func TestMarksAreBounded(t *testing.T) {
	text := []byte(strings.Repeat("a\n", 2*maxLineVisits/MaxMarks))
	for name, splices := range map[string][]Splice{
		"many":  make([]Splice, MaxMarks+1),
		"large": {{Text: make([]byte, MaxMarkedBytes+1)}},
		"slow":  make([]Splice, MaxMarks),
	} {
		if _, fits := (Edit{text, splices}).Marks(); fits {
			t.Errorf("%s: they fit", name)
		}
	}
}
