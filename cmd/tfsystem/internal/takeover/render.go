package takeover

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/blocks"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/schemas/field"
)

// render returns the blocks of a group: its resource, its import, and a variable for each attribute with a password.
func (g *group) render(names blocks.Names, variesByHost bool) []string {
	resourceType := "system_" + g.Kind
	name := names.Take(resourceType, g.candidateNames(variesByHost)...)
	before, after := g.id()
	body := []string{"host = " + hcltext.Quote(g.Host)}
	imports := []string{"to = " + resourceType + "." + name, "id = " + hcltext.Quote(before+g.Host+after)}
	if len(g.hosts) > 1 {
		hosts := make([]cty.Value, len(g.hosts))
		for i, host := range g.hosts {
			hosts[i] = cty.StringVal(host)
		}
		each := "for_each = toset(" + hcltext.Value(cty.TupleVal(hosts), hcltext.Step) + ")"
		id := strings.TrimSuffix(hcltext.Quote(before), `"`) + "${each.key}" + hcltext.Quote(after)[1:]
		body, imports = []string{each, "host = each.key"}, []string{each, imports[0] + "[each.key]", "id = " + id}
	}
	var long, variables []string
	for _, attribute := range slices.SortedFunc(maps.Keys(g.attributes), g.order()) {
		source := hcltext.Value(g.attributes[attribute], hcltext.Step)
		if f, _ := g.kind().Attributes.Named(attribute); f.Has(field.Credentials) && hasPassword(g.attributes[attribute]) && !strings.Contains(g.Key, source[1:len(source)-1]) {
			variable := names.Take("var", name+"_"+attribute)
			source = "var." + variable
			variables = append(variables, block("variable "+hcltext.Quote(variable), "sensitive = true"))
		}
		if line := attribute + " = " + source; strings.Contains(source, "\n") {
			long = append(long, "", line)
		} else {
			body = append(body, line)
		}
	}
	resource := comments(g.remarks) + block("resource "+hcltext.Quote(resourceType)+" "+hcltext.Quote(name), append(body, long...)...)
	return append([]string{resource, block("import", imports...)}, variables...)
}

// candidateNames are for the block, the shortest first.
func (g *group) candidateNames(variesByHost bool) []string {
	at, name := textOf(g.attributes, "path"), textOf(g.attributes, "name")
	short := cmp.Or(name, textOf(g.attributes, "user"), g.Key)
	content, _ := g.kind().PrivateKey()
	switch words := strings.Fields(textOf(g.attributes, content.Name)); {
	case len(words) > 0:
		short = path.Base(at) + "_" + words[0]
	case at != "" && name == "":
		short = path.Base(at)
	}
	if variesByHost {
		return []string{short + "_" + g.Host}
	}
	return []string{short, cmp.Or(at, short), short + "_" + g.Host}
}

// order compares the names of attributes: the kind's leading ones come first, and then the others by the alphabet.
func (g *group) order() func(a, b string) int {
	leading := g.kind().Resource.Leading
	if leading == nil {
		leading = g.kind().Attributes.With(field.Key).Names()
	}
	leading = append([]string{"sudo"}, leading...)
	place := func(name string) uint { return uint(slices.Index(leading, name)) } // Those that are not there come last.
	return func(a, b string) int { return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a, b)) }
}

// hasPassword finds one in a URL, or in a map of settings.
func hasPassword(value cty.Value) bool {
	source, isMap := hcltext.Inline(value), value.Type().IsObjectType()
	return isMap && strings.Contains(source, "password") || (isMap || value.Type() == cty.String) && hcltext.HasLogin(source)
}

func block(head string, lines ...string) string {
	return string(hclwrite.Format([]byte(head + " {\n" + strings.Join(lines, "\n") + "\n}\n")))
}

func comments(lines []string) (text string) {
	for _, line := range lines {
		text += "# " + line + "\n"
	}
	return text
}
