package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
)

// publicNames are the attributes that name a thing, which the history and the errors show. Any other that takes text must hide it.
var publicNames = strings.Fields(`description host hosts path dir creates source remote_source target file virtualenv home shell
	name names name_by_host pattern version version_constraint allow_removals suites components
	user owner group groups members comment
	include exclude patterns requirements package question section marker entries address ref zone`)

// A probe is a copy of a sample in which some attributes have other expressions.
type probe struct {
	sample
	changes map[string]string
	// place is where it has the marker. The probes of one place spell that in different ways.
	place string
	// plain marks the one probe of a kind that is the sample as it is. The others wait for it, since they may dispute its thing.
	plain bool
}

func (p probe) with(changes map[string]string) probe {
	p.changes = maps.Clone(p.changes)
	maps.Copy(p.changes, changes)
	return p
}

func (s sample) text(of hcl.Range) string { return string(of.SliceBytes(s.file)) }

func (p probe) expressions() map[string]string {
	all := map[string]string{}
	for name, attribute := range p.Body.Attributes {
		all[name] = p.text(attribute.Expr.Range())
	}
	delete(all, "sensitive") // The default is what is tested.
	maps.Copy(all, p.changes)
	return all
}

func (p probe) block(number int) string {
	block := fmt.Sprintf("%s %q \"probeNNN\" {\n", p.Type, p.Labels[0])
	switch {
	case p.plain:
		block = strings.Replace(block, "probeNNN", "plain", 1)
	case p.Type == "resource":
		block += "depends_on = [" + p.Labels[0] + ".plain]\n"
	}
	for name, expression := range p.expressions() {
		block += name + " = " + expression + "\n"
	}
	return strings.ReplaceAll(block+"}\n", "NNN", strconv.Itoa(number))
}

// probesOf puts the marker in each text of an attribute that a sample sets, or else sets the attribute itself.
func probesOf(samples []sample, name string, attribute *tfjson.SchemaAttribute) (probes []probe) {
	marker := "var.marker"
	switch {
	case attribute.WriteOnly:
		marker = "var.write_only_marker"
	case name == "argv":
		marker = "var.argv_marker"
	}
	add := func(s sample, place, before, text, after string) {
		for _, spelling := range spellings(text, marker) {
			probes = append(probes, probe{sample: s, changes: map[string]string{name: before + spelling + after}, place: s.kind() + " " + name + " " + place})
		}
	}
	for _, s := range samples {
		if written := s.Body.Attributes[name]; written != nil {
			whole := written.Expr.Range()
			for _, at := range textsIn(written.Expr) {
				add(s, at.String(), string(s.file[whole.Start.Byte:at.Start.Byte]), s.text(at), string(s.file[at.End.Byte:whole.End.Byte]))
			}
		}
	}
	switch of := attribute.AttributeType; {
	case len(probes) > 0 || name == "rollout": // All kinds have that by the same code.
	case of == cty.String || of == cty.DynamicPseudoType:
		add(samples[0], "", "", `"true"`, "")
	case of.IsListType():
		add(samples[0], "", "[", `"true"`, "]")
	case of.IsMapType():
		add(samples[0], "", "{ A = ", `"true"`, " }")
	}
	return probes
}

func takesText(attribute *tfjson.SchemaAttribute) bool {
	of := attribute.AttributeType
	if of != cty.NilType && of.IsCollectionType() {
		of = of.ElementType()
	}
	return (attribute.Required || attribute.Optional) && of != cty.Number && of != cty.Bool
}

func textsIn(expression hclsyntax.Expression) (texts []hcl.Range) {
	switch e := expression.(type) {
	case *hclsyntax.TemplateExpr:
		return []hcl.Range{e.Range()}
	case *hclsyntax.TupleConsExpr:
		for _, element := range e.Exprs {
			texts = append(texts, textsIn(element)...)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			texts = append(texts, textsIn(item.ValueExpr)...)
		}
	}
	return texts
}

// spellings are expressions that add the marker to a text, those first that most likely keep its meaning.
func spellings(text, marker string) []string {
	const unserved = `"https://127.0.0.1:1/${MARKER}-url"`
	forms := []string{`"${TEXT} # ${MARKER}"`, `MARKER`, `base64encode(MARKER)`, `format("$6$salt$%s", MARKER)`}
	switch {
	case strings.Contains(text, "://"):
		forms = slices.Insert(forms, 0, `"${replace(TEXT, "http://", "http://ci:${MARKER}@")}/${MARKER}-url"`)
	case strings.HasPrefix(text, `"/`):
		forms = slices.Insert(forms, 0, `"file://${TEXT}/${MARKER}-url"`, unserved)
	case strings.Contains(text, ":/"):
		forms = slices.Insert(forms, 0, unserved)
	}
	for n, form := range forms {
		forms[n] = strings.NewReplacer("TEXT", text, "MARKER", marker).Replace(form)
	}
	return forms
}

// sabotaged returns a copy of a probe that is likely to fail late, where a program has seen the marker.
func (p probe) sabotaged(schema map[string]*tfjson.SchemaAttribute) (_ probe, can bool) {
	const tellAll = `set -x; env; cat; `
	written, loud := p.expressions(), map[string]string{}
	if written["ensure"] == `"absent"` {
		loud["ensure"] = "null"
	}
	if written["verify"] == "false" {
		loud["verify"] = "null"
	}
	if written["command"] != "" {
		loud["command"] = `"` + tellAll + `${` + written["command"] + `}; exit 1"`
	}
	if schema["validate"] != nil && p.changes["validate"] == "" {
		loud["validate"] = `"` + tellAll + `cat %s; exit 1"`
	} else if schema["validate"] != nil {
		loud["validate"] = `"` + tellAll + `false %s ${replace(` + written["validate"] + `, "#", "; :")}; exit 1"`
	}
	return p.with(loud), len(loud) > 0 && written["rollout"] == "" // A rollout that fails keeps all other probes off the host.
}
