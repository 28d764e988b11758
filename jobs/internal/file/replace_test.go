package file

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
)

// expectEdit takes want for the result, or else for a part of the error.
func expectEdit(t *testing.T, name string, got text, err error, want string) {
	t.Helper()
	if err == nil && string(got) != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %q (%v), want %q", name, got, err, want)
	}
}

func TestReplace(t *testing.T) {
	const bom, sections = byteOrderMark, "k\n[a]\nk\n[b]\nk\n[b]\nk\n"
	for name, c := range map[string]struct {
		spec       kinds.Replace
		from, want string
	}{
		"each line":           {kinds.Replace{Match: `^k=(\d)$`, Replace: `j=\1`}, "k=1\nxk=2\nk=3", "j=1\nxk=2\nj=3"},
		"CRLF and a mark":     {kinds.Replace{Match: `^k=.*$`, Replace: "k=2"}, bom + "k=1\r\nk=\xff\r\n", bom + "k=2\r\nk=2\r\n"},
		"new lines":           {kinds.Replace{Match: `^a$`, Replace: `b\nc`}, "x\r\na\r\n", "x\r\nb\r\nc\r\n"},
		"a template's CRLF":   {kinds.Replace{Match: `^a$`, Replace: "b\r\nc"}, "a\n", "b\nc\n"},
		"across lines":        {kinds.Replace{Match: `^a\nb\n`}, "x\na\r\nb\r\ny\n", "x\ny\n"},
		"mixed endings stay":  {kinds.Replace{Match: `(a\nb\n)c`, Replace: `\1d`}, "a\r\nb\nc", "a\r\nb\nd"},
		"no match":            {kinds.Replace{Match: "z", Replace: "y"}, "a", "a"},
		"its own output":      {kinds.Replace{Match: `^(o=.*?)( x)?$`, Replace: `\1 x`}, "o=a\no=b x\n", "o=a x\no=b x\n"},
		"after":               {kinds.Replace{Match: "k", Replace: "j", After: `^\[b`}, sections, "k\n[a]\nk\n[b]\nj\n[b]\nj\n"},
		"before the last":     {kinds.Replace{Match: "k", Replace: "j", Before: `^\[b`}, sections, "j\n[a]\nj\n[b]\nj\n[b]\nk\n"},
		"between":             {kinds.Replace{Match: "k", Replace: "j", After: `\[a\]`, Before: `^\[`}, sections, "k\n[a]\nj\n[b]\nk\n[b]\nk\n"},
		"no such section":     {kinds.Replace{Match: "k", Replace: "j", After: `\[c\]`}, sections, sections},
		"grows":               {kinds.Replace{Match: `^(o=.*)$`, Replace: `\1 x`}, "a\no=1\n", "line 2 of the result would be changed again"},
		"needs another round": {kinds.Replace{Match: "aa", Replace: "a"}, "aaaa", "changed again"},
		"too large":           {kinds.Replace{Match: "a", Replace: kinds.Replacement(strings.Repeat("b", 1<<17))}, strings.Repeat("a", 1<<20), "limit of 64 MiB"},
	} {
		got, err := replaceOnce(text(c.from), c.spec)
		expectEdit(t, name, got, err, c.want)
	}
}

// recorded plays a host's record for one resource.
type recorded struct {
	undos map[string]*schemas.UndoStep
	held  []string
}

func (r *recorded) enter(spec schemas.Spec, found any) (all []schemas.Declaration) {
	earlier := r.undos
	all = catalog.Declare(spec, catalog.Change[any]{Before: found, Held: r.held, Undos: func(thing string) *schemas.UndoStep { return earlier[thing] }})
	r.undos, r.held = map[string]*schemas.UndoStep{}, nil
	for _, decl := range all {
		if r.undos[decl.Thing] = earlier[decl.Thing]; decl.Amends || earlier[decl.Thing] == nil {
			r.undos[decl.Thing] = decl.Undo
		}
		r.held = append(r.held, decl.Thing)
	}
	return all
}

func (r *recorded) replace(t rapid.TB, content text, spec kinds.Replace) text {
	edit, _ := replacements(content, spec)
	r.enter(spec, kinds.ReplaceState{Rewrite: edit})
	edited, err := replaceOnce(content, spec)
	if err != nil {
		t.Fatal(err)
	}
	return edited
}

func (r *recorded) undoReplace(content text) text {
	if step := r.undos[r.held[0]]; step != nil {
		content, _ = replaceOnce(content, catalog.SpecIn[kinds.Replace](step))
	}
	return content
}

func TestReplaceIsUndoneWhereItStillStands(t *testing.T) {
	check := kinds.Replace{Match: "check=0", Replace: "check=1"}
	drop := kinds.Replace{Match: `^drop.*\n`}
	for name, c := range map[string]struct {
		spec               kinds.Replace
		from, edited, want string
	}{
		"lines have moved":      {check, "a\ncheck=0\nb\n", "x\ny\ncheck=1\nz\n", "x\ny\ncheck=0\nz\n"},
		"a twin was there":      {check, "a\ncheck=1\nb\ncheck=0\n", "x\ncheck=1\ny\ncheck=1\n", "x\ncheck=1\ny\ncheck=0\n"},
		"a twin has come":       {check, "a\ncheck=0\n", "check=1\na\ncheck=1\n", "check=1\na\ncheck=0\n"},
		"only the twin is left": {check, "a\ncheck=1\nb\ncheck=0\n", "a\ncheck=1\nb\n", "a\ncheck=1\nb\n"},
		"edited since":          {check, "check=0\n", "check=10\n", "check=10\n"},
		"another setting":       {check, "check=0\n", "check=2\nother=1\n", "check=2\nother=1\n"},
		"the line has grown":    {check, `o="a check=0"`, `o="a check=1 b"`, `o="a check=0 b"`},
		"its start was edited":  {check, "a check=0 z\n", "b check=1 z\n", "b check=0 z\n"},
		"saved with CRLF":       {check, "a\ncheck=0\n", "a\r\ncheck=1\r\n", "a\r\ncheck=0\r\n"},
		"a removal":             {drop, "a\ndrop 1\ndrop 2\nb\n", "x\na\nc\n", "x\na\ndrop 1\ndrop 2\nc\n"},
		"a removal, from below": {drop, "a\ndrop\nb\n", "x\nb\n", "x\ndrop\nb\n"},
		"back already":          {drop, "a\ndrop\nb\n", "a\ndrop\nb\nc\n", "a\ndrop\nb\nc\n"},
	} {
		var record recorded
		record.replace(t, text(c.from), c.spec)
		expectEdit(t, name, record.undoReplace(text(c.edited)), nil, c.want)
	}
}

func TestTheRecordHasNoReplacement(t *testing.T) {
	const original = "user=ann\npassword=changeme\n"
	var record recorded
	content := text(original)
	for _, secret := range []kinds.Replacement{"password=first-secret", "password=other-secret"} {
		content = record.replace(t, content, kinds.Replace{Path: "/f", Match: "^password=.*", Replace: secret})
		undo := catalog.SpecIn[kinds.Replace](record.undos[record.held[0]])
		if len(undo.Restore) != 1 || string(undo.Restore[0].Text) != "changeme" || bytes.Contains(record.undos[record.held[0]].Spec, []byte("secret")) {
			t.Fatalf("the undo is %+v", undo)
		}
	}
	expectEdit(t, "the undo", record.undoReplace(content), nil, original)
}

func TestReplaceComesAndGoes(t *testing.T) {
	specs := []kinds.Replace{
		{Match: `^k=.*`, Replace: "k=1"}, {Match: `^k=\d\n`}, {Match: `^(k=)`, Replace: `#\1`}, {Match: `^\[a\]$`, Replace: `[b]\n[c]`}, {Match: `\n+`, Replace: `\n`},
	}
	rapid.Check(t, func(t *rapid.T) {
		original := drawSample(t).String()
		var record recorded
		content := text(original)
		for _, spec := range rapid.SliceOfN(rapid.SampledFrom(specs), 1, 3).Draw(t, "specs") {
			content = record.replace(t, content, spec)
		}
		if undone := record.undoReplace(content); string(undone) != original {
			t.Fatalf("%q became %q and then %q", original, content, undone)
		}
	})
}

func TestBackrefs(t *testing.T) {
	for name, c := range map[string]struct {
		spec       kinds.Line
		from, want string
	}{
		"the whole line":    {kinds.Line{Match: `(\w+)=old`, Line: `\1=new`}, byteOrderMark + " k=old # x\r\nz", byteOrderMark + "k=new\r\nz"},
		"no match":          {kinds.Line{Match: `^(k)=`, Line: `\1=1`}, "j=0\n", "j=0\n"},
		"its own output":    {kinds.Line{Match: `^#?(k)=`, Line: `\1=1`}, "#k=0\n#k=2\n", "#k=0\nk=1\n"},
		"no comment":        {kinds.Line{Match: `^#?(k)=`, Line: `\1=1`}, "k=0\n#k=2\n", "k=1\n#k=2\n"},
		"the first":         {kinds.Line{Match: `^(\w)=`, Line: `\1=1`, Matches: kinds.FirstMatch}, "a=0\nb=0\n", "a=1\nb=0\n"},
		"all comments":      {kinds.Line{Match: `^# (src .*)`, Line: `\1`, Matches: kinds.AllMatches}, "# src a\n# src b\n", "src a\nsrc b\n"},
		"one at each apply": {kinds.Line{Match: `^# (src .*)`, Line: `\1`}, "# src a\n# src b\n", `matches = "all"`},
		"grows":             {kinds.Line{Match: `^(o=.*)`, Line: `\1 x`}, "o=1\n", "line 1 of the result would be changed again"},
		"two lines":         {kinds.Line{Match: `^(a) (b)`, Line: `\1\n\2`}, "a b\r\n", "a\r\nb\r\n"},
	} {
		got, err := expandOnce(text(c.from), c.spec)
		expectEdit(t, name, got, err, c.want)
	}
	state, _ := surveyBackrefs(text("a=0\nb=1\n"), kinds.Line{Match: `^(\w)=`, Line: `\1=1`})
	if len(state.Rivals) != 2 || state.Rewrite.Splices != nil {
		t.Errorf("of two that match it has chosen: %+v", state)
	}
}
