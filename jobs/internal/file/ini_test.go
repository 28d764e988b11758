package file

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// ini converges a text as the job does.
func (r *recorded) ini(content text, spec kinds.Ini) (text, error) {
	found := surveyIni(content, spec)
	if found.Doubt != "" {
		return nil, errDoubt(found.Doubt)
	}
	r.enter(spec, found)
	return editIni(content, spec)
}

// undoIni takes back the keys in one job, and then the section.
func (r *recorded) undoIni(t rapid.TB, content text) text {
	var keys schemas.Spec
	var section []kinds.Ini
	for _, thing := range r.held {
		switch undo := catalog.SpecIn[kinds.Ini](r.undos[thing]); {
		case undo.Undo == nil:
		case undo.Undo.Section:
			section = append(section, undo)
		case keys == nil:
			keys = undo
		default:
			keys, _ = undo.Merge(keys)
		}
	}
	if keys != nil {
		section = slices.Insert(section, 0, keys.(kinds.Ini))
	}
	for _, undo := range section {
		if content = undoIni(content, undo); surveyIni(content, undo).Differs {
			t.Fatalf("the undo would change %q again", content)
		}
	}
	return content
}

func TestIni(t *testing.T) {
	const bom = byteOrderMark
	set := kinds.Ini{Section: "s", Values: kinds.IniValues{"k": new("1")}}
	remove := kinds.Ini{Section: "s", Values: kinds.IniValues{"k": nil}}
	top := kinds.Ini{Values: set.Values}
	with := func(change func(*kinds.Ini)) kinds.Ini {
		spec := set
		change(&spec)
		return spec
	}
	for name, c := range map[string]struct {
		spec       kinds.Ini
		from, want string
	}{
		"empty file":           {set, "", "[s]\nk = 1\n"},
		"new section":          {set, "[t]\r\nk=0", "[t]\r\nk=0\r\n\r\n[s]\r\nk=1\r\n"},
		"in its own style":     {set, bom + "[ s ] ; x\r\n\tk\t= 0 # old\r\n", bom + "[ s ] ; x\r\n\tk\t= 1\r\n"},
		"there already":        {set, "[s]\nk=1 \nk = 1", "[s]\nk=1 \nk = 1"},
		"after the last key":   {set, "[s]\n  a = 0\n\n# about t\n[t]\n", "[s]\n  a = 0\n  k = 1\n\n# about t\n[t]\n"},
		"after its default":    {set, "[s]\n;k = 0\n; k is good\na = 0\n[t]\n#k=0\n", "[s]\n;k = 0\nk = 1\n; k is good\na = 0\n[t]\n#k=0\n"},
		"copies go":            {set, "[s]\nk=0\nk=1\n[t]\nk=3\n[s]\na=0\nk=4\n", "[s]\nk=1\n[t]\nk=3\n[s]\na=0\n"},
		"all copies go":        {remove, "[s]\nk\nk=0\na=0\n#k=5\nk=\n  x\n", "[s]\na=0\n#k=5\n"},
		"nothing to remove":    {remove, "[t]\nk=0", "[t]\nk=0"},
		"a colon":              {set, "[s]\nk: http://h/?a=b\n", "[s]\nk: 1\n"},
		"an empty value":       {set, "[s]\nk =\n", "[s]\nk = 1\n"},
		"a bare key":           {set, "[s]\nk\n", "[s]\nk = 1\n"},
		"an indented list":     {set, "[s]\nk =\n  a = b\n  # c\n  d\n\n  e>=1\nz=0\n", "[s]\nk = 1\nz=0\n"},
		"inside a list":        {set, "[s]\na =\n  k = 0\n", "[s]\na =\n  k = 0\nk = 1\n"},
		"a backslash":          {set, "[s]\nk=a \\\nb=c\nz=0\n", "[s]\nk=1\nz=0\n"},
		"before a backslash":   {set, "[s]\na=b\\\n", "[s]\nk=1\na=b\\\n"},
		"indented keys":        {set, "[s]\n a =\n\t\tk = 0\n", "[s]\n a =\n\t\tk = 1\n"},
		"before any section":   {top, "# file\n\n# about s\n[s]\nk=0\n", "# file\nk=1\n\n# about s\n[s]\nk=0\n"},
		"below an opening":     {top, bom + ";<?php exit ?>\n[s]\n", bom + ";<?php exit ?>\nk = 1\n[s]\n"},
		"no section at all":    {top, "# file", "# file\nk = 1\n"},
		"a separator is meant": {with(func(i *kinds.Ini) { i.Separator = "=" }), "[s]\nk = 1\n", "[s]\nk=1\n"},
		"spaces alone":         {with(func(i *kinds.Ini) { i.Separator = " " }), "[s]\nk a=b\n", "[s]\nk 1\n"},
		"systemd's reset":      {with(func(i *kinds.Ini) { i.Path = "/etc/systemd/x" }), "[s]\nk=\nk=0\n", "[s]\nk=\nk=1\n"},
		"both spellings named": {with(func(i *kinds.Ini) { i.Values = kinds.IniValues{"k": new("1"), "K": nil} }), "[s]\nK=0\n", "[s]\nk = 1\n"},
		"a key in other case":  {set, "[s]\nk=1\nK=0\n", "line 3 spells one of the keys otherwise"},
		"a dash":               {with(func(i *kinds.Ini) { i.Values = kinds.IniValues{"a_b": nil} }), "[s]\na-b=0\n", "line 2 spells one"},
		"a section's case":     {set, "[S]\n", "line 1 spells the section otherwise"},
		"overridden there":     {set, "[s]\n[S]\nk=0\n", "line 3 sets one of the keys"},
		"a key or a value":     {set, "[s]\na=0\n  k=0\n", "take line 3 for a part"},
		"a path or more":       {set, "[s]\nk=C:\\\na=0\n", "take line 3 for a part"},
	} {
		var record recorded
		got, err := record.ini(text(c.from), c.spec)
		if expectEdit(t, name, got, err, c.want); err == nil {
			expectEdit(t, name+", undone", record.undoIni(t, got), nil, c.from)
		}
	}
}

func TestIniUndoSparesOthersEdits(t *testing.T) {
	var record recorded
	spec := kinds.Ini{Section: "s", Values: kinds.IniValues{"a": new("1"), "b": new("1"), "c": nil, "d": new("1")}}
	if _, err := record.ini(text("[s]\na=0\nb=0\nx=0\nc=0\n"), spec); err != nil {
		t.Fatal(err)
	}
	expectEdit(t, "the undo", record.undoIni(t, text("[s]\ny=0\nd=1\na=1\nb=2\nx=5\nz=0\n")), nil, "[s]\ny=0\na=0\nb=2\nx=5\nc=0\nz=0\n")
}

// checkIni converges specs with the same keys in turn, and undoes them.
func checkIni(t rapid.TB, original string, specs ...kinds.Ini) (undone text, done bool) {
	var record recorded
	content := text(original)
	for _, spec := range specs {
		edited, err := record.ini(content, spec)
		if err != nil {
			return nil, false
		}
		if again, err := editIni(edited, spec); err != nil || !slices.Equal(again, edited) {
			t.Fatalf("%q became %q, and then %q (%v)", content, edited, again, err)
		}
		content = edited
	}
	return record.undoIni(t, content), true
}

func TestIniComesAndGoes(t *testing.T) {
	line := rapid.SampledFrom([]string{"[s]", "[t]", "a=0", "a = 1", "b=0", "b", "c: 0", "b=\n  x\n  y=z", "a=x \\\n y", ";a=0", "# b = 0", "", "x=\xff"})
	value := rapid.SampledFrom([]*string{nil, new(""), new("1"), new("a=b: c")})
	rapid.Check(t, func(t *rapid.T) {
		original := strings.Join(rapid.SliceOfN(line, 0, 8).Draw(t, "lines"), "\n") + rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end")
		original = strings.ReplaceAll(original, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
		spec := kinds.Ini{
			Section: rapid.SampledFrom([]kinds.IniSection{"", "s"}).Draw(t, "section"),
			Values:  rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), value).Draw(t, "values"),
		}
		if undone, done := checkIni(t, original, spec); !done || string(undone) != original {
			t.Fatalf("%q came back as %q (%v)", original, undone, done)
		}
	})
}

func TestIniUndoOutlastsUpdates(t *testing.T) {
	const original = "[s]\nk = found\nz=0\n"
	version := func(value *string) kinds.Ini { return kinds.Ini{Section: "s", Values: kinds.IniValues{"k": value}} }
	undone, _ := checkIni(t, original, version(new("first")), version(nil), version(new("second")), version(nil))
	expectEdit(t, "the undo", undone, nil, original)
}

func FuzzIni(f *testing.F) {
	f.Add("[s]\r\nk =\r\n  a\\\r\n[t]", "s", "k", "v", "")
	f.Add("k\tv\n", "", "k", "", " ")
	f.Fuzz(func(t *testing.T, content, section, key, value, separator string) {
		spec := kinds.Ini{Path: "/f", Section: kinds.IniSection(section), Values: kinds.IniValues{key: &value}, Separator: kinds.IniSeparator(separator)}
		if field.Validate(spec) != nil {
			return
		}
		if _, done := checkIni(t, "", spec); !done {
			t.Fatalf("%+v is valid, but cannot be written", spec)
		}
		checkIni(t, content, spec)
	})
}
