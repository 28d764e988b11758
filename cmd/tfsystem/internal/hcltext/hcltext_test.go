package hcltext

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

var awkward = []string{
	"$", "%", "{", "}", "${", "%{", "$${", "%%{", "~", "\n", "\n", "\n", "\r\n", "\r", " ", "  ", "\t", "EOT", "EOT2",
	`"`, `\`, "a", "for", "null", "é", "\u0301", "\u00a0", "\x00", "\x1b", "\u202e", "\ufeff", "\U000e0001",
}

func texts() *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(awkward), 0, 10), func(parts []string) string { return strings.Join(parts, "") })
}

func values(depth int) *rapid.Generator[cty.Value] {
	kinds := []*rapid.Generator[cty.Value]{
		rapid.Map(texts(), cty.StringVal),
		rapid.Map(texts(), func(text string) cty.Value { return cty.StringVal(text + "\nb\n") }),
		rapid.Map(rapid.Int64(), cty.NumberIntVal),
		rapid.SampledFrom([]cty.Value{cty.True, cty.NullVal(cty.DynamicPseudoType), cty.MustParseNumberVal("0.1"), cty.MustParseNumberVal("1e30")}),
	}
	if depth > 0 {
		keys := rapid.Map(texts(), cty.NormalizeString)
		kinds = append(kinds, rapid.Map(rapid.SliceOfN(values(depth-1), 0, 3), cty.TupleVal), rapid.Map(rapid.MapOfN(keys, values(depth-1), 0, 3), cty.ObjectVal))
	}
	return rapid.OneOf(kinds...)
}

func expectRoundTrip(t rapid.TB, value cty.Value) {
	for _, source := range []string{Value(value, ""), Value(value, "\t"), Inline(value)} {
		file, problems := hclsyntax.ParseConfig([]byte("a = "+source+"\n"), "", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatalf("%s\n%s", source, problems)
		}
		got, problems := file.Body.(*hclsyntax.Body).Attributes["a"].Expr.Value(nil)
		if problems.HasErrors() || !got.RawEquals(value) {
			t.Fatalf("%s\nis %#v, want %#v; %v", source, got, value, problems)
		}
		if strings.ContainsFunc(source, func(r rune) bool { return !strconv.IsGraphic(r) && r != '\n' && r != '\t' }) {
			t.Fatalf("%q is not fit for a terminal", source)
		}
	}
}

func TestValuesParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { expectRoundTrip(t, values(2).Draw(t, "value")) })
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "$${a}\n%%{b}\n", "$$${", "a\r\nb\r\n", "EOT\n EOT2\n", "  a\n  b\n", "a\n \n\nb\n", "a\nb", "$\n$\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if utf8.ValidString(text) {
			expectRoundTrip(t, cty.ObjectVal(map[string]cty.Value{text: cty.StringVal(text)}))
		}
	})
}

func TestLayout(t *testing.T) {
	got := "a = " + Value(cty.ObjectVal(map[string]cty.Value{
		"a b":      cty.ListVal([]cty.Value{cty.NumberIntVal(1), cty.NumberIntVal(2)}),
		"content":  cty.StringVal("${x}\n\n  EOT\n"),
		"indented": cty.StringVal(" a\n b\n"),
		"rules":    cty.TupleVal([]cty.Value{cty.MapVal(map[string]cty.Value{"on": cty.True})}),
		"z":        cty.StringVal("one line\n"),
	}), "") + "\n"
	const want = `a = {
  "a b"    = [1, 2]
  content  = <<-EOT2
    $${x}

      EOT
  EOT2
  indented = <<EOT
 a
 b
EOT
  rules = [
    {
      on = true
    },
  ]
  z = "one line\n"
}
`
	if formatted := string(hclwrite.Format([]byte(got))); got != want || formatted != want {
		t.Errorf("got\n%s\nwhich is formatted as\n%s\nwant\n%s", got, formatted, want)
	}
}
