package inverse

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
)

type object = map[string]any

func testSchema() *tfjson.SchemaBlock {
	free := &tfjson.SchemaAttribute{Optional: true, AttributeType: cty.DynamicPseudoType}
	leaf := &tfjson.SchemaBlock{Attributes: map[string]*tfjson.SchemaAttribute{"a": free, "b": free}}
	return &tfjson.SchemaBlock{
		Attributes: map[string]*tfjson.SchemaAttribute{
			"a": free, "b": free,
			"set":    {Optional: true, AttributeType: cty.Set(cty.String)},
			"hidden": {Optional: true, AttributeType: cty.String, Sensitive: true},
		},
		NestedBlocks: map[string]*tfjson.SchemaBlockType{"rule": {NestingMode: tfjson.SchemaNestingModeList, Block: leaf}},
	}
}

// compareOne compares a block with a plan that is made up. The scenarios do the same with real ones.
func compareOne(t *testing.T, schema *tfjson.SchemaBlock, source string, change tfjson.Change) (c *Comparison, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "main.tf")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	root, err := module.Load(filepath.Dir(path), false)
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	change.Actions = tfjson.Actions{tfjson.ActionUpdate}
	plan := &tfjson.Plan{ResourceChanges: []*tfjson.ResourceChange{{Address: "x.y", Mode: tfjson.ManagedResourceMode, Type: "x", Change: &change}}}
	schemas := &tfjson.ProviderSchemas{Schemas: map[string]*tfjson.ProviderSchema{"": {ResourceSchemas: map[string]*tfjson.Schema{"x": {Block: schema}}}}}
	if c, err = Compare(root, plan, schemas); err != nil {
		t.Fatal(err)
	}
	return c, path
}

func written(t *testing.T, c *Comparison, path string) string {
	t.Helper()
	if _, err := Write(c.Edits()); err != nil {
		t.Fatalf("%v\n%s", err, linesOf(c))
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func linesOf(c *Comparison) (text string) {
	for _, d := range c.Differences {
		text += d.String() + "\n"
	}
	for _, e := range c.Edits() {
		diff, err := e.Diff()
		text += fmt.Sprintln(diff, err)
	}
	return text
}

// author makes up values, and writes them in the layouts that people use.
type author struct {
	*rand.Rand
	crlf bool
}

func (a author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a author) value(depth int) any {
	switch kind := a.IntN(7); {
	case kind == 0:
		return json.Number(a.pick("0", "1", "-2.5"))
	case kind == 1:
		return a.IntN(2) == 0
	case kind < 4 || depth == 0:
		return a.pick("", "x", "y", "${z} %{w}", "one\ntwo\n", "one\n  EOT\n", " a\n b\n", "one\r\ntwo\r\n", "é\"\\\x1b", "no\nend")
	case kind < 6:
		list := []any{}
		for range a.IntN(4) {
			list = append(list, a.value(depth-1))
		}
		return list
	}
	return a.fields(depth-1, "k", "for", "two words")
}

func (a author) fields(depth int, names ...string) object {
	fields := object{}
	for _, name := range names {
		if a.IntN(3) > 0 {
			fields[name] = a.value(depth)
		}
	}
	return fields
}

func (a author) resource() object {
	resource, rules, set := a.fields(2, "a", "b"), []any{}, []any{}
	for range a.IntN(4) {
		rules = append(rules, a.fields(1, "a", "b"))
	}
	for _, member := range []string{"p", "q", "r", "s"} {
		if a.IntN(2) == 0 {
			set = append(set, member)
		}
	}
	resource["rule"], resource["set"] = rules, set
	return resource
}

func (a author) enclose(brackets string, items []string, indent string) string {
	if a.IntN(2) == 0 {
		return brackets[:1] + a.pick("", " ") + strings.Join(items, a.pick(",", ", ", ",\n")) + brackets[1:]
	}
	text := brackets[:1] + a.pick("", " # open") + "\n"
	for i, item := range items {
		comma := ","
		if brackets == "{}" || i == len(items)-1 {
			comma = a.pick(",", "")
		}
		text += indent + "  " + item + comma + a.pick("", " # item", "\n") + "\n"
	}
	return text + indent + brackets[1:]
}

func (a author) write(value any, indent string) string {
	var items []string
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			items = append(items, a.write(element, indent+"  "))
		}
		return a.enclose("[]", items, indent)
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, hcltext.Key(name)+a.pick(" = ", "=", ": ")+a.write(value[name], indent+"  "))
		}
		return a.enclose("{}", items, indent)
	}
	return fmt.Sprintf(a.pick("%s", "%s", "(%s)"), hcltext.Inline(engine.Value(value)))
}

func (a author) block(head string, fields object, indent string) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch text, isText := fields[name].(string); {
		case name == "rule":
			for _, rule := range fields[name].([]any) {
				items = append(items, a.block(name, rule.(object), indent+"  "))
			}
		case name == "set":
			members := slices.Clone(fields[name].([]any))
			a.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
			items = append(items, "set = "+fmt.Sprintf(a.pick("%s", "toset(%s)"), a.write(members, indent+"  ")))
		case isText && !a.crlf:
			items = append(items, name+" = "+hcltext.Value(cty.StringVal(text), indent+"  "))
		default:
			items = append(items, name+" = "+a.write(fields[name], indent+"  "))
		}
	}
	if one := strings.Join(items, "\n"); !strings.Contains(one, "\n") && !strings.HasPrefix(one, "rule") && a.IntN(2) == 0 {
		return head + " { " + one + " }"
	}
	text := head + " {\n"
	for _, item := range items {
		text += a.pick("", "\n", "# above"+indent+".\n") + indent + "  " + item + "\n"
	}
	return text + indent + "}"
}

// meaning is what a body says, with its set in order.
func meaning(t *testing.T, body *hclsyntax.Body) cty.Value {
	fields, rules := map[string]cty.Value{}, []cty.Value{}
	for name, attribute := range body.Attributes {
		value, problems := unwrap(attribute.Expr).Value(nil)
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		if fields[name] = value; name == "set" {
			members := value.AsValueSlice()
			slices.SortFunc(members, func(a, b cty.Value) int { return strings.Compare(a.AsString(), b.AsString()) })
			fields[name] = cty.TupleVal(members)
		}
	}
	for _, block := range body.Blocks {
		rules = append(rules, meaning(t, block.Body))
	}
	if _, isTop := fields["set"]; isTop {
		fields["rule"] = cty.TupleVal(rules)
	}
	return cty.ObjectVal(fields)
}

func FuzzEditsSayWhatWasFound(f *testing.F) {
	for seed := range uint64(400) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		a := author{rand.New(rand.NewPCG(seed, 0)), seed%4 == 0}
		planned, found := a.resource(), a.resource()
		const above, below = "# first\nlocals {   odd=1 }\n", "\n/* last */"
		source := above + a.block(`resource "x" "y"`, planned, "") + below
		if a.crlf {
			source = strings.ReplaceAll(source, "\n", "\r\n")
		}
		c, path := compareOne(t, testSchema(), source, tfjson.Change{Before: found, After: planned})
		edited := written(t, c, path)
		file, _ := hclsyntax.ParseConfig([]byte(edited), "", hcl.InitialPos) // Write has parsed it.
		got := meaning(t, file.Body.(*hclsyntax.Body).Blocks[1].Body)
		plain := strings.ReplaceAll(edited, "\r\n", "\n")
		switch want := engine.Value(found); {
		case hcltext.Inline(got) != hcltext.Inline(want):
			t.Errorf("it says %s\nand not %s", hcltext.Inline(got), hcltext.Inline(want))
		case a.crlf && !isAllCRLF(edited):
			t.Error("a line ends otherwise")
		case !strings.HasPrefix(plain, above) || !strings.HasSuffix(plain, below) || strings.Count(edited, "# above.") != strings.Count(source, "# above."):
			t.Error("what is around it has changed")
		}
		if t.Failed() {
			t.Logf("from\n%s\nto\n%s\nby\n%s", source, edited, linesOf(c))
		}
	})
}

func TestSecretsAreNeitherShownNorEdited(t *testing.T) {
	source := "resource \"x\" \"y\" {\n  hidden = \"hunter1\"\n  a = [{ n = 1, key = \"hunter2\" }, \"ftp://me:hunter3@host\"]\n  b = { old = \"hunter4\" }\n}\n"
	c, path := compareOne(t, testSchema(), source, tfjson.Change{
		After:           object{"hidden": "hunter1", "a": []any{object{"n": 1.0, "key": "hunter2"}, "ftp://me:hunter3@host"}, "b": object{"old": "hunter4"}},
		AfterSensitive:  object{"a": []any{object{"key": true}}, "b": object{"old": true}},
		Before:          object{"hidden": "hunter5", "a": []any{object{"n": 2.0, "key": "hunter6"}, "ftp://me:hunter3@host"}, "b": object{"new": "hunter7", "plain": "p"}},
		BeforeSensitive: object{"b": object{"new": true}},
	})
	if shown := linesOf(c); strings.Contains(shown, "hunter") || strings.Count(shown, isSecretReason) != 4 {
		t.Errorf("it shows:\n%s", shown)
	}
	want := strings.NewReplacer("n = 1", "n = 2", `"hunter4"`, `"hunter4", plain = "p"`).Replace(source)
	if got := written(t, c, path); got != want {
		t.Errorf("it wrote:\n%s", got)
	}
}

func TestTheOlderSDK(t *testing.T) {
	schema := &tfjson.SchemaBlock{Attributes: map[string]*tfjson.SchemaAttribute{
		"id":      {Optional: true, Computed: true, AttributeType: cty.String},
		"note":    {Optional: true, AttributeType: cty.String},
		"ingress": {Optional: true, Computed: true, AttributeType: cty.Set(cty.Object(map[string]cty.Type{"port": cty.Number, "self": cty.Bool}))},
	}}
	c, path := compareOne(t, schema, "resource \"x\" \"y\" {\n  ingress { port = 22 }\n}\n", tfjson.Change{
		After:  object{"id": "new", "ingress": []any{object{"port": 22.0, "self": nil}}},
		Before: object{"id": "old", "note": "", "ingress": []any{object{"port": 80.0, "self": false}, object{"port": 22.0, "self": false}}},
	})
	if got := written(t, c, path); got != "resource \"x\" \"y\" {\n  ingress { port = 22 }\n\n  ingress {\n    port = 80\n  }\n}\n" {
		t.Errorf("it wrote:\n%s", got)
	}
}

func TestWhatIsMadeIsLeftAlone(t *testing.T) {
	for body, reason := range map[string]string{
		"dynamic \"rule\" {\n}":             "a dynamic block makes it",
		"rule { a = local.a }":              "it refers to local.a",
		"rule { a = upper(\"x\") }":         "it is the result of upper()",
		"rule { a = 1 + 1 }":                "it is computed",
		"rule { a = file(\"${var.a}/b\") }": "the name of its file is computed",
	} {
		c, _ := compareOne(t, testSchema(), "resource \"x\" \"y\" {\n"+body+"\n}\n", tfjson.Change{
			After: object{"rule": []any{object{"a": "X"}}}, Before: object{"rule": []any{object{"a": "Y"}}},
		})
		if len(c.Differences) != 1 || c.Differences[0].LeftAlone != reason || len(c.Edits()) > 0 {
			t.Errorf("%s gives:\n%s", body, linesOf(c))
		}
	}
}

func TestAFileThatChangesMeanwhileIsKept(t *testing.T) {
	c, path := compareOne(t, testSchema(), `resource "x" "y" { a = 1 }`, tfjson.Change{After: object{"a": 1.0}, Before: object{"a": 2.0}})
	undo, err := Write(c.Edits())
	if err == nil {
		err = os.WriteFile(path, []byte("# mine"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	_, again := Write(c.Edits())
	if undone := undo(); undone == nil || again == nil {
		t.Errorf("the undo gave %v, and a write %v", undone, again)
	}
	if text, _ := os.ReadFile(path); string(text) != "# mine" {
		t.Errorf("it now holds %q", text)
	}
}
