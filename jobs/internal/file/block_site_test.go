package file

import (
	"cmp"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// marked is what Ansible's blockinfile writes.
func marked(marker kinds.MarkerTemplate, lines string) string {
	begin, end := marker.Lines()
	return begin + "\n" + lines + "\n" + end + "\n"
}

func TestBlocksOfAnsibleAreTakenOver(t *testing.T) {
	const unnamed = "# {mark} " + kinds.AnsibleBlock
	ours := expand("(\nb\n)\n")
	for _, marker := range []kinds.MarkerTemplate{"# {mark} x", unnamed + " x", unnamed + ": x", unnamed + " - x", "<!-- {mark} x -->", "; {mark} x", "## {mark} x ##"} {
		crlf := strings.NewReplacer("\n", "\r\n").Replace
		got, err := editBlock(text(crlf(marked(marker, "old")+"z\n")), kinds.Block{Name: "x", Content: new(kinds.BlockContent("b")), TakeOver: true})
		expectEdit(t, string(marker), got, err, crlf(marked(marker, "b")+"z\n"))
	}
	for name, c := range map[string]struct {
		spec       kinds.Block
		from, want string
	}{
		"the default, by name":  {kinds.Block{Name: kinds.AnsibleBlock}, marked(unnamed, "old"), marked(unnamed, "b")},
		"the default, by lines": {kinds.Block{}, marked(unnamed, "b") + "z", ours + "z"},
		"another's default":     {kinds.Block{}, marked(unnamed, "old"), marked(unnamed, "old") + ours},
		"a longer name":         {kinds.Block{}, marked("# {mark} x y", "b"), marked("# {mark} x y", "b") + ours},
		"no comment":            {kinds.Block{}, marked("-----{mark} x-----", "b"), marked("-----{mark} x-----", "b") + ours},
		"half is only a remark": {kinds.Block{}, "# BEGIN x\n", "# BEGIN x\n" + ours},
		"ours comes first":      {kinds.Block{}, marked("# {mark} x", "old") + expand("(\n)\n"), marked("# {mark} x", "old") + ours},
		"content of another":    {kinds.Block{}, expand("{\n# BEGIN x\n# END x\n}\n"), expand("{\n# BEGIN x\n# END x\n}\n") + ours},
		"two of that name":      {kinds.Block{}, marked("# {mark} x", "") + marked(unnamed+" x", ""), "line 6 marks a second block"},
		"another inside":        {kinds.Block{}, marked("# {mark} x", marked(unnamed, "")), "line 2, inside the block"},
		"a marker":              {kinds.Block{Marker: "# app {mark}"}, marked("# app {mark}", "old"), marked("# app {mark}", "b")},
		"a new marker":          {kinds.Block{Marker: "# app {mark}"}, "a\n", "a\n" + marked("# app {mark}", "b")},
		"a marker for ours":     {kinds.Block{Marker: "# app {mark}"}, ours + "z", marked("# app {mark}", "b") + "z"},
		"half of a marker":      {kinds.Block{Marker: "# app {mark}"}, "# app BEGIN\n", "no line ends it"},
		"absent":                {kinds.Block{Ensure: schemas.Absent}, "a\n" + marked("# {mark} x", "old"), "a\n"},
		"not placed inside":     {kinds.Block{After: "^old"}, marked(unnamed, "old") + "z\n", marked(unnamed, "old") + ours + "z\n"},
	} {
		c.spec.Name, c.spec.Content, c.spec.TakeOver = cmp.Or(c.spec.Name, "x"), new(kinds.BlockContent("b")), true
		got, err := editBlock(text(c.from), c.spec)
		if expectEdit(t, name, got, err, c.want); err == nil && c.spec.Drift(surveyBlock(got, c.spec)) != nil {
			t.Errorf("%s: %q still differs", name, got)
		}
	}
}

func FuzzForeignMarker(f *testing.F) {
	f.Add("  <!-- END ANSIBLE MANAGED BLOCK x -->")
	f.Fuzz(func(t *testing.T, line string) {
		marker, title := kinds.ParseForeignMarker(line)
		if read, is := kinds.MarkerTemplate(marker.Name).Read(line); title != "" && !strings.Contains(line, "{mark}") && (!is || read.End != marker.End) {
			t.Fatalf("%q is no line of its own template %q", line, marker.Name)
		}
	})
}
