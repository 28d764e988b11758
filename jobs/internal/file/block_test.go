package file

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// expand writes the markers of the blocks x and y for ( ) and { }.
var expand = strings.NewReplacer("(", "# BEGIN tfsystem[x]", ")", "# END tfsystem[x]", "{", "# BEGIN tfsystem[y]", "}", "# END tfsystem[y]").Replace

func TestEditBlock(t *testing.T) {
	for name, c := range map[string]struct {
		spec       kinds.Block
		from, want string
	}{
		"no final newline":    {kinds.Block{}, "a", "a\n(\nb\n)\n"},
		"the file's endings":  {kinds.Block{}, "a\r\n", "a\r\n(\r\nb\r\n)\r\n"},
		"ends the file":       {kinds.Block{}, "(\nold\n)", "(\nb\n)"},
		"markers were edited": {kinds.Block{}, "\t( \n  )\nz", "(\nb\n)\nz"},
		"another style":       {kinds.Block{Comment: "/* %s */"}, "(\n)\n", "/* BEGIN tfsystem[x] */\nb\n/* END tfsystem[x] */\n"},
		"only a mention":      {kinds.Block{}, "grep '(' f\n", "grep '(' f\n(\nb\n)\n"},
		"after a block":       {kinds.Block{After: "^k"}, "{\nk\n}\nz\n", "{\nk\n}\n(\nb\n)\nz\n"},
		"before a block":      {kinds.Block{Before: "^k"}, "a\n{\nk\n}\n", "a\n(\nb\n)\n{\nk\n}\n"},
		"another's damage":    {kinds.Block{}, "{\n", "{\n(\nb\n)\n"},
		"no end":              {kinds.Block{}, "a\n(\nb\n", "line 2 begins the block"},
		"no beginning":        {kinds.Block{}, ")\n(\n", "line 1 ends the block"},
		"begun twice":         {kinds.Block{}, "(\na\n(\n)\n", "too many in line 3"},
		"doubled":             {kinds.Block{Ensure: schemas.Absent}, "(\n)\n(\n)\n", "too many in line 3"},
		"holds another":       {kinds.Block{}, "(\n{\n}\n)\n", "line 2, inside the block"},
	} {
		c.spec.Name, c.spec.Content = "x", new(kinds.BlockContent("b"))
		got, err := editBlock(text(expand(c.from)), c.spec)
		if err == nil && string(got) != expand(c.want) || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func TestLinesStayOutOfBlocks(t *testing.T) {
	if got := edit(text(expand("(\nMatch a\n)\n")), kinds.Line{Line: "k", Before: "^Match"}); string(got) != expand("k\n(\nMatch a\n)\n") {
		t.Errorf("got %q", got)
	}
}

// checkBlockComesAndGoes adds a block that the file lacks, and undoes that.
func checkBlockComesAndGoes(t rapid.TB, file string, spec kinds.Block) {
	before := surveyBlock(text(file), spec)
	added, err := editBlock(text(file), spec)
	if drift := spec.Drift(surveyBlock(added, spec)); err != nil || drift != nil {
		t.Fatalf("%q has the drift %v (%v)", added, drift, err)
	}
	removed, err := editBlock(added, kinds.Block{Name: spec.Name, Ensure: schemas.Absent, Unterminate: before.Unterminated})
	if err != nil || string(removed) != file {
		t.Fatalf("%q came back as %q (%v)", file, removed, err)
	}
}

func TestBlockLeavesEveryOtherByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkBlockComesAndGoes(t, drawSample(t).String(), kinds.Block{
			Name:    "x",
			Content: new(kinds.BlockContent(rapid.StringMatching(`([a #é]{0,3}\r?\n){0,3}a?`).Draw(t, "content"))),
			Comment: kinds.CommentStyle(rapid.SampledFrom([]string{"", "//", "; ", "REM", "<!-- %s -->", "{#%s#}", "--[[ %s ]]"}).Draw(t, "comment")),
			After:   kinds.LinePattern(rapid.SampledFrom([]string{"", "^k", "^$"}).Draw(t, "after")),
		})
	})
}

func FuzzBlock(f *testing.F) {
	f.Add("a\r\n\xff", "x", "b\r\n\nc", "<!-- %s -->")
	f.Add(expand("{\nk\n}\n"), "a b: %s", "", "#")
	f.Fuzz(func(t *testing.T, file, name, content, comment string) {
		spec := kinds.Block{Path: "/f", Name: kinds.BlockName(name), Content: new(kinds.BlockContent(content)), Comment: kinds.CommentStyle(comment)}
		// Half of a CRLF at the end is completed, and stays so.
		if found := surveyBlock(text(file), spec); field.Validate(spec) == nil && !found.Exists && found.Damage == "" && !strings.HasSuffix(file, "\r") {
			checkBlockComesAndGoes(t, file, spec)
		}
	})
}
