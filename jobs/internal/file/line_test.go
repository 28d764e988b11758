package file

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	_ = flag.Set("rapid.checks", "2000")
	goleak.VerifyTestMain(m)
}

func TestEdit(t *testing.T) {
	const bom = byteOrderMark
	plain, setting := kinds.Line{Line: "b"}, kinds.Line{Line: "k=1", Match: `^k=\d$`, After: "^a"}
	for name, c := range map[string]struct {
		spec       kinds.Line
		from, want string
	}{
		"empty file":              {plain, "", "b\n"},
		"only a mark":             {plain, bom, bom + "b\n"},
		"found behind a mark":     {plain, bom + "b", bom + "b"},
		"no final newline":        {plain, "a", "a\nb\n"},
		"CRLF, no final newline":  {plain, "a\r\nc", "a\r\nc\r\nb\r\n"},
		"half of a CRLF":          {plain, "a\r\nc\r", "a\r\nc\r\nb\r\n"},
		"lines compare whole":     {plain, "#b\nb \nB\n", "#b\nb \nB\nb\n"},
		"after the last":          {kinds.Line{Line: "b", After: "^a$"}, "a\na\r\nc\n", "a\na\r\nb\r\nc\n"},
		"before the first":        {kinds.Line{Line: "b", Before: "^a$"}, bom + "a\r\na\n", bom + "b\r\na\r\na\n"},
		"no anchor":               {kinds.Line{Line: "b", Before: "x"}, "a\n", "a\nb\n"},
		"match wins over after":   {setting, "k=2\r\na\n", "k=1\r\na\n"},
		"match wins over before":  {kinds.Line{Line: "k=1", Match: "^k", Before: "a"}, "a\nk=2", "a\nk=1"},
		"after when none matches": {setting, "a\nc\n", "a\nk=1\nc\n"},
		"no guess among settings": {setting, "k=2\nk=1\n", "k=2\nk=1\n"},
		"setting before comment":  {kinds.Line{Line: "k=1", Match: "k="}, "k=2\n #k=3\n;k=4\n", "k=1\n #k=3\n;k=4\n"},
		"else the last comment":   {kinds.Line{Line: "k=1", Match: "k="}, "#k=2\n#k=3\n", "#k=2\nk=1\n"},
		"all, but no comment":     {kinds.Line{Line: "k=1", Match: "k=", Matches: kinds.AllMatches}, "k=2\n#k=3\nk=4", "k=1\n#k=3\nk=1"},
		"a comment of our own":    {kinds.Line{Line: "#k=1", Match: "k="}, "k=2\n#k=3\n", "#k=1\n#k=3\n"},
		"the pattern decides":     {kinds.Line{Line: "a", Match: "b", Ensure: schemas.Absent}, "a\nb\n", "a\n"},
		"replacement is literal":  {kinds.Line{Line: `$1\1`, Match: "(a)"}, "a\n", "$1\\1\n"},
	} {
		if got := edit(text(c.from), c.spec); string(got) != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// sample is a file, kept in the parts that it was made of.
type sample struct {
	mark  string
	lines []string // With their endings.
}

func (s sample) String() string { return s.mark + strings.Join(s.lines, "") }

func drawSample(t *rapid.T) sample {
	body := rapid.SampledFrom([]string{"k=1", "k=2", "k=\xff", "#k=1", "[a]", "", " ", "caf\xe9", "\x00", "a\rb"})
	s := sample{mark: rapid.SampledFrom([]string{"", byteOrderMark}).Draw(t, "mark")}
	for _, line := range rapid.SliceOfN(body, 0, 8).Draw(t, "lines") {
		s.lines = append(s.lines, line+rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
	}
	if rapid.Bool().Draw(t, "no final newline") {
		s.lines = append(s.lines, body.Filter(func(line string) bool { return line != "" }).Draw(t, "last line"))
	}
	return s
}

func bare(line string) string { return strings.TrimRight(line, "\r\n") }

// drawSpec also returns a function that tells, without a regexp, which lines the spec is about.
func drawSpec(t *rapid.T) (kinds.Line, func(line string) bool) {
	spec := kinds.Line{Line: "k=1", Match: kinds.LinePattern(rapid.SampledFrom([]string{"", "^k=", "^$"}).Draw(t, "match"))}
	if spec.Match != "" {
		spec.Matches = rapid.SampledFrom([]kinds.Matches{kinds.FirstMatch, kinds.LastMatch, kinds.AllMatches}).Draw(t, "matches")
	}
	anchor := rapid.SampledFrom([]*kinds.LinePattern{&spec.After, &spec.Before}).Draw(t, "side")
	*anchor = rapid.SampledFrom([]kinds.LinePattern{"", `^\[a\]$`, "^"}).Draw(t, "anchor")
	return spec, func(line string) bool {
		return bare(line) == string(spec.Line) || spec.Match == "^k=" && strings.HasPrefix(line, "k=") || spec.Match == "^$" && bare(line) == ""
	}
}

func mustConverge(t *rapid.T, from string, spec kinds.Line) string {
	edited := edit(text(from), spec)
	if state, _ := survey(edited, spec); len(spec.Drift(state)) > 0 || !slices.Equal(edit(edited, spec), edited) {
		t.Fatalf("%q became %q, which is not settled: %+v", from, edited, state)
	}
	return string(edited)
}

// unended drops the ending that an unfinished last line gained when a line was put after it.
func unended(edited, original string) string {
	if strings.HasSuffix(original, "\n") {
		return edited
	}
	return bare(edited)
}

func TestPresentTouchesOnlyWhatIsChosen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := drawSample(t)
		spec, concerns := drawSpec(t)
		original := file.String()
		got := mustConverge(t, original, spec)

		order := slices.Backward(file.lines)
		if spec.Matches == kinds.FirstMatch {
			order = slices.All(file.lines)
		}
		if slices.ContainsFunc(file.lines, concerns) {
			for i, line := range order {
				if !concerns(line) {
					continue
				}
				if file.lines[i] = string(spec.Line) + line[len(bare(line)):]; spec.Matches != kinds.AllMatches {
					break
				}
			}
			if got != file.String() {
				t.Fatalf("%q became %q, want %q", original, got, file)
			}
			return
		}
		rest, marked := strings.CutPrefix(got, file.mark)
		lines := slices.Collect(strings.Lines(rest))
		others := sample{file.mark, slices.DeleteFunc(slices.Clone(lines), concerns)}
		if !marked || len(lines) != len(file.lines)+1 || unended(others.String(), original) != original {
			t.Fatalf("%q became %q", original, got)
		}
	})
}

func TestAbsentKeepsEveryOtherByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := drawSample(t)
		spec, concerns := drawSpec(t)
		spec.Ensure = schemas.Absent
		got := mustConverge(t, file.String(), spec)
		goes := func(line string) bool { return concerns(line) && (spec.Match != "^$" || bare(line) == "") }
		if file.lines = slices.DeleteFunc(file.lines, goes); got != file.String() {
			t.Fatalf("got %q, want %q", got, file)
		}
	})
}

func TestUndoRestoresTheOriginal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := drawSample(t).String()
		spec, _ := drawSpec(t)
		edited := mustConverge(t, original, spec)
		if edited == original {
			return
		}
		before, _ := survey(text(original), spec)
		var undo kinds.Line
		declared := spec.Declare(catalog.Change[kinds.LineState]{Before: before, Looked: true})
		if err := json.Unmarshal(declared[0].Undo.Spec, &undo); err != nil {
			t.Fatal(err)
		}
		undone := mustConverge(t, edited, withLineText(text(edited), undo))
		if before.Other == nil {
			undone = unended(undone, original)
		}
		if undone != original {
			t.Fatalf("%q became %q and then %q", original, edited, undone)
		}
	})
}

// Copying the file once for each removed line is how an edit turns quadratic.
func TestRemovalCopiesTheFileOnce(t *testing.T) {
	allocations := func(lines int) float64 {
		content := text(strings.Repeat("a\nb\n", lines))
		return testing.AllocsPerRun(5, func() { edit(content, kinds.Line{Ensure: schemas.Absent, Line: "a"}) })
	}
	if few, many := allocations(100), allocations(10_000); many > few {
		t.Errorf("%v allocations for a short file, %v for a long one", few, many)
	}
}

func BenchmarkEdit(b *testing.B) {
	for _, size := range []int{1 << 20, schemas.MaxEditedFile} {
		b.Run(fmt.Sprintf("%dMiB", size>>20), func(b *testing.B) {
			content := text(strings.Repeat("keep = 12345678\ndrop = 12345678\n", size/32))
			b.SetBytes(int64(size))
			for b.Loop() {
				edit(content, kinds.Line{Ensure: schemas.Absent, Match: "^drop"})
			}
		})
	}
}

func TestPatternsThatNeedANewline(t *testing.T) {
	for pattern, refused := range map[string]bool{
		"a\nb": true, `^a\nb`: true, "a|b\n": true, `(a\n)+`: true, "a\r\n": true,
		"[^\n]*": false, `a(\n|$)`: false, `a\n?`: false, `a\s+b`: false, `a\\n`: false,
	} {
		if err := cmp.Or(kinds.LinePattern(pattern).Check(), kinds.LinePattern(pattern).CheckConfig()); (err != nil) != refused {
			t.Errorf("%q: %v", pattern, err)
		}
	}
}
