package workspace

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
)

func TestOneLineKeepsTheValue(t *testing.T) {
	scope := &hcl.EvalContext{Variables: map[string]cty.Value{"v": cty.StringVal("x")}}
	for _, source := range []string{
		"{\n a = v # one\n \"b c\" = [\n 1, // two\n -2,\n ]\n (v) = { d: \"#${v}\" }\r\n}",
		"[<<-EOT\n  a\n  b\n  EOT\n, v]",
		"{\n for k in [v] :\n k => { a = k\n b = \"/* ${k}\" } /* c */\n if k != \"\"\n}",
		"(v == \"x\"\n ? [v][0]\n : null)",
	} {
		file := &module.File{Source: []byte(source)}
		var values [2]cty.Value
		for i := range values {
			expression, problems := hclsyntax.ParseExpression(file.Source, "", hcl.InitialPos)
			if !problems.HasErrors() {
				values[i], problems = expression.Value(scope)
			}
			if problems.HasErrors() || i == 1 && expression.Range().End.Line != 1 {
				t.Fatalf("%s: %v", file.Source, problems)
			}
			file = &module.File{Source: []byte(oneLine(file, expression))}
		}
		if !values[0].RawEquals(values[1]) {
			t.Errorf("%s became %s", source, file.Source)
		}
	}
}
