package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

// TestUnknownValues walks the schema, and makes each attribute and each element unknown in turn.
//
// The values come from the blocks of testdata/unknown whose name starts with "sample". A resource or
// data source that has none there takes the first block of its example. In each copy NNN becomes a number of its own. An attribute that no sample
// sets turns out to be null. Other blocks are applied as they are.
func TestUnknownValues(t *testing.T) {
	// The first round creates. In the second the values are unknown again, and turn out unchanged.
	rounds := map[scenario.Engine]int{scenario.Terraform: 2, scenario.OpenTofu: 1}
	for _, engine := range scenario.Engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			w := scenario.NewWorkspace(t, engine)
			w.Host("web", lab.Options{Flavor: lab.Systemd})
			w.Host("spare", lab.Options{Flavor: lab.Systemd})
			samples, support := readSamples(t)
			variants := vary(t, samples, readJSON[tfjson.ProviderSchemas](t, w, "providers", "schema", "-json"))
			w.WriteFile("main.tf", support+gate+configuration(variants))

			var round string
			for n := range rounds[engine] {
				round = fmt.Sprint("-var=round=", n)
				w.Plan(round, "-out=plan")
				checkPlan(t, readJSON[tfjson.Plan](t, w, "show", "-json", "plan"), variants)
				w.Apply("plan")
			}
			if plan, changes := w.Plan(round); changes {
				t.Fatalf("the plan after %s is not empty:\n%s", round, plan.Stdout)
			}
			expectNoDrift(t, w)
		})
	}
}

const gate = `
variable "round" {}
resource "terraform_data" "gate" {
  input            = 0
  triggers_replace = var.round
}
`

func later(expression string) string { return "[" + expression + "][terraform_data.gate.output]" }

// commonValues are for the attributes that every kind has.
var commonValues = map[string]string{"host": `"web"`, "hosts": `["web"]`, "sudo": "true", "timeout": `"5m"`, "description": `"a name"`}

type sample struct {
	*hclsyntax.Block
	file []byte
}

func (s sample) kind() string { return s.Type + " " + s.Labels[0] }

func readSamples(t *testing.T) (samples map[string][]sample, support string) {
	t.Helper()
	samples = map[string][]sample{}
	paths, _ := filepath.Glob("testdata/unknown/*.tf")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file, problems := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		for _, block := range file.Body.(*hclsyntax.Body).Blocks {
			if s := (sample{block, text}); block.Body.Attributes["alias"] != nil || len(block.Labels) == 2 && strings.HasPrefix(block.Labels[1], "sample") {
				samples[s.kind()] = append(samples[s.kind()], s)
			} else {
				support += string(block.Range().SliceBytes(text)) + "\n"
			}
		}
	}
	examples, _ := filepath.Glob("../../" + examplesDir + "/*/system_*/*source.tf")
	for _, path := range examples {
		if s := sampleOfExample(t, path); samples[s.kind()] == nil {
			samples[s.kind()] = []sample{s}
		}
	}
	return samples, support
}

// sampleOfExample is the first block of the type that an example shows, on the provider's host.
func sampleOfExample(t *testing.T, path string) sample {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	file, problems := hclwrite.ParseConfig(text, path, hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	mode := map[string]string{"resource.tf": "resource", "data-source.tf": "data"}[filepath.Base(path)]
	for _, block := range file.Body().Blocks() {
		if block.Type() == mode && block.Labels()[0] == filepath.Base(filepath.Dir(path)) {
			for name := range commonValues {
				block.Body().RemoveAttribute(name)
			}
			parsed := parseSnippet(t, path, string(block.BuildTokens(nil).Bytes()))
			return sample{parsed.body.Blocks[0], []byte(parsed.text)}
		}
	}
	t.Fatalf("%s has no block of its type", path)
	return sample{}
}

// An edit replaces the bytes of a sample from start to end, to make the value at path unknown.
type edit struct {
	sample
	path       string
	start, end int
	text       string
}

// company is the same for the edits that share a copy of their sample. Most have one to themselves, so that
// no unknown value hides the handling of another. But each copy of the provider block is a process, and
// the attributes that all kinds have are handled by the same code.
func (e edit) company() string {
	switch {
	case e.Type == "provider" && !slices.Contains([]string{"host", "groups", "inventory"}, e.path):
		return e.path[:strings.LastIndex(e.path, ".")+1] + "*"
	case e.start == e.end && e.Labels[0] != "system_file" && slices.Contains([]string{"deferred", "host", "on_destroy", "rollout", "sudo", "timeout", "when"}, e.path):
		return "*"
	}
	return e.path
}

// A variant is a copy of one sample, with its edits.
type variant struct {
	sample
	edits []edit
}

func vary(t *testing.T, samples map[string][]sample, schemas tfjson.ProviderSchemas) (all []variant) {
	t.Helper()
	kinds := map[string]*tfjson.Schema{}
	for address, provider := range schemas.Schemas {
		if !strings.HasSuffix(address, "/system") {
			continue
		}
		kinds["provider system"] = provider.ConfigSchema
		for name, schema := range provider.ResourceSchemas {
			kinds["resource "+name] = schema
		}
		for name, schema := range provider.DataSourceSchemas {
			kinds["data "+name] = schema
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if len(samples[kind]) == 0 {
			t.Fatalf("%s has no example, and no sample in testdata/unknown", kind)
		}
		found := walk{}
		for _, s := range samples[kind] {
			written := map[string]hclsyntax.Expression{}
			for name, attribute := range s.Body.Attributes {
				written[name] = attribute.Expr
			}
			found.attributes(s, "", kinds[kind].Block.Attributes, written, s.OpenBraceRange.End.Byte)
		}
		all = append(all, found.variants()...)
	}
	if len(all) == 0 {
		t.Fatal("the engine reported no schema")
	}
	return all
}

// walk gathers one edit for each path of a kind.
type walk map[string]edit

func (w walk) attributes(s sample, parent string, schema map[string]*tfjson.SchemaAttribute, written map[string]hclsyntax.Expression, opening int) {
	for name, attribute := range schema {
		path := strings.TrimPrefix(parent+"."+name, ".")
		_, covered := w[path]
		if expression := written[name]; expression != nil {
			w.expression(s, path, expression, attribute.AttributeNestedType)
		} else if attribute.Optional && !covered {
			value, common := commonValues[path]
			if !common {
				value = "null"
			}
			w[path] = edit{s, path, opening, opening, "\n" + name + " = " + later(value) + "\n"}
		}
	}
}

func (w walk) expression(s sample, path string, expression hclsyntax.Expression, nested *tfjson.SchemaNestedAttributeType) {
	at := expression.Range()
	w[path] = edit{s, path, at.Start.Byte, at.End.Byte, later(string(at.SliceBytes(s.file)) + "\n")}
	var element *tfjson.SchemaNestedAttributeType
	if nested != nil {
		element = &tfjson.SchemaNestedAttributeType{Attributes: nested.Attributes, NestingMode: tfjson.SchemaNestingModeSingle}
	}
	switch collection := expression.(type) {
	case *hclsyntax.TupleConsExpr:
		if len(collection.Exprs) > 0 {
			w.expression(s, path+".0", collection.Exprs[0], element)
		}
	case *hclsyntax.ObjectConsExpr:
		written := map[string]hclsyntax.Expression{}
		for _, item := range collection.Items {
			written[strings.Trim(string(item.KeyExpr.Range().SliceBytes(s.file)), `"`)] = item.ValueExpr
		}
		if nested != nil && nested.NestingMode == tfjson.SchemaNestingModeSingle {
			w.attributes(s, path, nested.Attributes, written, collection.OpenRange.End.Byte)
			return
		}
		for key, value := range written {
			w.expression(s, path+"."+key, value, element)
		}
	}
}

func (w walk) variants() (all []variant) {
	for _, path := range slices.Sorted(maps.Keys(w)) {
		e := w[path]
		if n := slices.IndexFunc(all, func(v variant) bool { return v.Block == e.Block && v.edits[0].company() == e.company() }); n >= 0 {
			all[n].edits = append(all[n].edits, e)
		} else {
			all = append(all, variant{e.sample, []edit{e}})
		}
	}
	return all
}

func (v variant) name() string { return strings.ReplaceAll(v.edits[0].path, ".", "-") }

func (v variant) body() string {
	var body strings.Builder
	at := v.OpenBraceRange.Start.Byte
	for _, e := range slices.SortedStableFunc(slices.Values(v.edits), func(a, b edit) int { return a.start - b.start }) {
		body.WriteString(string(v.file[at:e.start]) + e.text)
		at = e.end
	}
	return body.String() + string(v.file[at:v.CloseBraceRange.End.Byte])
}

func configuration(variants []variant) string {
	var all strings.Builder
	for n, v := range variants {
		body := strings.ReplaceAll(v.body(), "NNN", strconv.Itoa(100+n))
		if v.Type != "provider" {
			fmt.Fprintf(&all, "%s %q %q %s\n", v.Type, v.Labels[0], v.name(), body)
			continue
		}
		fmt.Fprintf(&all, "provider \"system\" %s\n", body)
		target := `hosts = ["@all"]`
		if v.name() == "host" {
			target = ""
		}
		fmt.Fprintf(&all, "resource \"system_file\" \"provider-%s\" {\nprovider = system.sample%d\n%s\npath = \"/tmp/provider%[2]d\"\n}\n", v.name(), 100+n, target)
	}
	return all.String()
}

func checkPlan(t *testing.T, plan tfjson.Plan, variants []variant) {
	t.Helper()
	unknown := map[string]map[string]any{}
	for _, change := range plan.ResourceChanges {
		unknown[change.Address], _ = change.Change.AfterUnknown.(map[string]any)
	}
	for _, v := range variants {
		address := v.Labels[0] + "." + v.name()
		if v.Type == "data" {
			address = "data." + address
		}
		for _, e := range v.edits {
			attribute, _, _ := strings.Cut(e.path, ".")
			if v.Type == "provider" || strings.HasSuffix(attribute, "_wo") { // A plan shows neither.
				continue
			}
			if shown, _ := json.Marshal(unknown[address][attribute]); !strings.Contains(string(shown), "true") {
				t.Errorf("%s: %s does not show as known after apply", address, e.path)
			}
		}
		if v.Type == "resource" && v.name() == "timeout" && (unknown[address]["id"] == true || unknown[address]["sha256"] == true) {
			t.Errorf("%s: id and sha256 follow from the configuration, and must be known at plan", address)
		}
	}
}

func readJSON[T any](t *testing.T, w *scenario.Workspace, args ...string) (value T) {
	t.Helper()
	result := w.Run(args...)
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("%s: %v\n%s%s", args, err, result.Stdout, result.Stderr)
	}
	return value
}
