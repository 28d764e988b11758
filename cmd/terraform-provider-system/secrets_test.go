package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

const (
	// anyMarker starts them all. They differ in where they belong.
	anyMarker = "Mk7Qz4vR"
	// valueMarker belongs in the state, and in the file that its resource names, unless that has it in a URL, as -value-url.
	valueMarker = anyMarker + "-value"
	// argvMarker also belongs in a process list.
	argvMarker = anyMarker + "-argv"
	// writeOnlyMarker belongs only in private files.
	writeOnlyMarker = anyMarker + "-wo"
)

const markerVariables = `
variable "marker" { sensitive = true }
variable "argv_marker" { sensitive = true }
variable "write_only_marker" { ephemeral = true }

provider "system" {
  alias         = "refused"
  host          = "web"
  ssh           = { user = "careful" }
  sudo          = true
  sudo_password = var.write_only_marker
}
`

const loginWithPassword = `
provider "system" {
  ssh           = { user = "careful", password = var.password }
  sudo_password = var.password
}
`

// TestNoKindLeaksASecret walks the schema, and puts a marker in every attribute that takes text and is not one
// of publicNames. The rest of each block comes from the samples of TestUnknownValues.
func TestNoKindLeaksASecret(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("strace")
	labtest.Require(t, err == nil, "strace is not installed")
	h := &hunt{Workspace: scenario.NewWorkspace(t, scenario.Terraform), t: t, succeeded: map[string]bool{}, failed: map[string]bool{}}
	web := h.Host("web", lab.Options{Flavor: lab.Systemd})
	h.Host("spare", lab.Options{Flavor: lab.Systemd})
	kinds := kindsOf(readJSON[tfjson.ProviderSchemas](t, h.Workspace, "providers", "schema", "-json"))
	samples, support := readSamples(t)
	h.WriteFile("main.tf", support+markerVariables)
	h.WriteFile("override.tf", loginWithPassword)
	h.Env = append(h.Env, "TF_VAR_marker="+valueMarker, "TF_VAR_argv_marker="+argvMarker, "TF_VAR_write_only_marker="+writeOnlyMarker)

	var plain []probe
	for kind, attributes := range kinds {
		if len(samples[kind]) == 0 {
			t.Fatalf("%s has no example, and no sample in testdata/unknown", kind)
		}
		if attributes["host"] != nil {
			plain = append(plain, probe{sample: samples[kind][0], plain: true})
		}
	}
	probes := h.marked(kinds, samples, plain)
	for _, p := range probes {
		if failing, can := p.sabotaged(kinds[p.kind()]); can {
			probes = append(probes, failing)
		}
	}
	for _, p := range plain {
		probes = append(probes, p, probe{sample: p.sample, changes: map[string]string{"provider": "system.refused", "when": "null"}})
	}

	h.Env = append(h.Env, "TF_LOG=debug", "TF_LOG_PATH="+h.path("debug.log"))
	_, err = web.Run("touch /run/began")
	must(t, err)
	stopTrace, err := web.TracePrograms(t.Context(), h.path("programs.log"))
	must(t, err)
	h.accepted(probes, "plan", "-out=plan")
	declared := declaredFiles(readJSON[tfjson.Plan](t, h.Workspace, "show", "-json", "plan"))
	h.run("apply", "plan")
	h.expectNone(writeOnlyMarker, "terraform.tfstate")
	h.expectNone(lab.Password, "terraform.tfstate")
	if h.expectPrivate(web, declared) == 0 {
		t.Error("the search of the host misses even the files that were declared")
	}
	h.run("plan", "-refresh-only")
	findings, notes := checkDrift(h.Workspace)
	if h.printed.WriteString(findings + notes); !strings.Contains(findings, `"result":"same"`) {
		t.Errorf("tfsystem drift has checked nothing:\n%s", notes)
	}
	h.run("destroy", "-auto-approve", "-refresh=false") // By now some data sources fail.
	stopTrace()
	h.expectPrivate(web, declared)

	for kind, attributes := range kinds {
		if attributes["host"] != nil && (!h.succeeded[kind] || !h.failed[kind]) {
			t.Errorf("%s has succeeded: %v, and failed: %v", kind, h.succeeded[kind], h.failed[kind])
		}
	}
	h.WriteFile("debug.log", h.ownLog())
	h.WriteFile("printed.log", h.printed.String())
	h.expectNone(anyMarker, ".tfsystem", "debug.log", "printed.log")
	h.expectNone(lab.Password, ".tfsystem", "debug.log", "printed.log", "programs.log")
	h.expectNone(valueMarker, "programs.log")
	h.expectNone(writeOnlyMarker, "programs.log")
	if found, _ := scenario.FindMarker(argvMarker, h.path("programs.log")); len(found) == 0 {
		t.Error("the trace of programs misses even the arguments of argv")
	}
}

// kindsOf has the attributes of each resource and data source, named as by sample.kind.
func kindsOf(schemas tfjson.ProviderSchemas) map[string]map[string]*tfjson.SchemaAttribute {
	kinds := map[string]map[string]*tfjson.SchemaAttribute{}
	for address, provider := range schemas.Schemas {
		if !strings.HasSuffix(address, "/system") {
			continue
		}
		for name, schema := range provider.ResourceSchemas {
			kinds["resource "+name] = schema.Block.Attributes
		}
		for name, schema := range provider.DataSourceSchemas {
			kinds["data "+name] = schema.Block.Attributes
		}
	}
	return kinds
}

// declaredFiles has the name of each file that a resource is to write: its path or, as for a repository, its name.
func declaredFiles(plan tfjson.Plan) (names []string) {
	for _, change := range plan.ResourceChanges {
		attributes, _ := change.Change.After.(map[string]any)
		if name, has := cmp.Or(attributes["path"], attributes["name"]).(string); has {
			names = append(names, name)
		}
	}
	return names
}

// A hunt is a workspace, and all that its engine has said.
type hunt struct {
	*scenario.Workspace
	t                 *testing.T
	printed           strings.Builder
	succeeded, failed map[string]bool
	// kindIn has the kind of each file's probe.
	kindIn map[string]string
}

func (h *hunt) path(name string) string { return filepath.Join(h.Dir, name) }

// marked returns one probe for each place that accepts a marker. An attribute that refuses all its spellings, such as a mode, holds no secret.
func (h *hunt) marked(kinds map[string]map[string]*tfjson.SchemaAttribute, samples map[string][]sample, plain []probe) []probe {
	var probes []probe
	var sensitive []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		for _, name := range slices.Sorted(maps.Keys(kinds[kind])) {
			attribute := kinds[kind][name]
			if !takesText(attribute) || slices.Contains(publicNames, name) || kinds[kind]["host"] == nil {
				continue
			}
			probes = append(probes, probesOf(samples[kind], name, attribute)...)
			if attribute.Sensitive {
				sensitive = append(sensitive, kind+" "+name+" ")
			}
		}
	}
	probes = slices.DeleteFunc(h.validated(append(probes, plain...)), func(p probe) bool { return p.plain })
	probes = slices.CompactFunc(probes, func(a, b probe) bool { return a.place == b.place })
	for _, place := range sensitive {
		if !slices.ContainsFunc(probes, func(p probe) bool { return strings.HasPrefix(p.place, place) }) {
			h.t.Errorf("%sis sensitive, and refuses every spelling of the marker", place)
		}
	}
	return probes
}

// validated writes the markers out, since validate takes every variable for unknown.
func (h *hunt) validated(probes []probe) (valid []probe) {
	h.write(probes, strings.NewReplacer("var.marker", `"`+valueMarker+`"`, "var.argv_marker", `"`+argvMarker+`"`, "var.write_only_marker", `"`+writeOnlyMarker+`"`))
	var files []string
	for _, problem := range readJSON[tfjson.ValidateOutput](h.t, h.Workspace, "validate", "-json").Diagnostics {
		if problem.Severity == tfjson.DiagnosticSeverityError && problem.Range != nil {
			files = append(files, problem.Range.Filename)
		}
	}
	return withoutFiles(probes, files)
}

// accepted runs the engine, and again without the probes that it blames, until it succeeds.
func (h *hunt) accepted(probes []probe, args ...string) {
	for {
		h.write(probes, strings.NewReplacer())
		result, blamed := h.run(args...)
		if result.ExitCode == 0 {
			return
		}
		left := withoutFiles(probes, blamed)
		if len(left) == len(probes) {
			h.t.Fatalf("%s fails, and for no probe:\n%s%s", args, result.Stdout, result.Stderr)
		}
		probes = left
	}
}

const firstProbe = 100

func probeFile(index int) string { return fmt.Sprintf("probe%d.tf", firstProbe+index) }

func withoutFiles(probes []probe, files []string) (left []probe) {
	for n, p := range probes {
		if !slices.Contains(files, probeFile(n)) {
			left = append(left, p)
		}
	}
	return left
}

func (h *hunt) write(probes []probe, replacer *strings.Replacer) {
	old, _ := filepath.Glob(h.path("probe*.tf")) // The pattern is well-formed.
	for _, file := range old {
		must(h.t, os.Remove(file))
	}
	h.kindIn = map[string]string{}
	for n, p := range probes {
		h.kindIn[probeFile(n)] = p.kind()
		h.WriteFile(probeFile(n), replacer.Replace(p.block(firstProbe+n)))
	}
}

// run notes how each kind fared, and returns the files that errors point to.
func (h *hunt) run(args ...string) (result scenario.Result, blamed []string) {
	result = h.Run(slices.Insert(args, 1, "-json")...)
	h.printed.WriteString(result.Stdout + result.Stderr)
	for line := range strings.Lines(result.Stdout) {
		var message struct {
			Type       string
			Diagnostic tfjson.Diagnostic
			Hook       struct {
				Action   string
				Resource struct {
					Type string `json:"resource_type"`
				}
			}
		}
		must(h.t, json.Unmarshal([]byte(line), &message))
		kind := map[string]string{"create": "resource ", "read": "data "}[message.Hook.Action] + message.Hook.Resource.Type
		switch problem := message.Diagnostic; {
		case message.Type == "apply_complete":
			h.succeeded[kind] = true
		case problem.Severity == tfjson.DiagnosticSeverityError && problem.Range != nil:
			blamed = append(blamed, problem.Range.Filename)
			h.failed[h.kindIn[problem.Range.Filename]] = true
			h.t.Logf("%s: %s", problem.Range.Filename, problem.Summary)
		}
	}
	return result, blamed
}

// ownLog leaves out the lines in which Terraform itself prints the value of any dynamic attribute in the state, such as triggers.
func (h *hunt) ownLog() string {
	log, err := os.ReadFile(h.path("debug.log"))
	must(h.t, err)
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(string(log))), func(line string) bool {
		return strings.Contains(line, "UpgradeResourceState: ignoring dynamic block")
	}), "")
}

func (h *hunt) expectNone(marker string, names ...string) {
	h.t.Helper()
	for _, name := range names {
		found, err := scenario.FindMarker(marker, h.path(name))
		must(h.t, err)
		for _, file := range found {
			content, _ := os.ReadFile(file) // It only adds to the message.
			at := max(0, strings.Index(string(content), marker))
			h.t.Errorf("%s holds %s: %q", file, marker, content[max(0, at-400):min(len(content), at+100)])
		}
	}
}

// expectPrivate looks through the new files as an account that owns none of them, and counts the markers that it finds.
func (h *hunt) expectPrivate(host *lab.Host, declared []string) (found int) {
	h.t.Helper()
	const search = `find / \( -path /proc -o -path /sys -o -path /dev \) -prune -o -type f -cnewer /run/began -readable -exec grep -aoH "$0[-a-z]*" {} +`
	printed, _ := host.Command(h.t.Context(), "nobody", "sh", "-c", search, anyMarker).Output() // Some directories are closed to it.
	lines := slices.Compact(strings.Fields(string(printed)))
	for _, line := range lines {
		file, marker, _ := strings.Cut(line, ":")
		name := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
		if marker != valueMarker || !slices.Contains(declared, file) && !slices.Contains(declared, name) {
			h.t.Errorf("anyone on the host can read %s in %s", marker, file)
		}
	}
	return len(lines)
}
