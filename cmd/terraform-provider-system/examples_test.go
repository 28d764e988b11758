package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/provider"
)

const examplesDir = "provider/examples"

var checkout = os.DirFS("../..")

func TestExamplesCoverTheProvider(t *testing.T) {
	system, _ := provider.New("test", nil)
	offered, err := providerserver.NewProtocol6(system)().GetMetadata(t.Context(), &tfprotov6.GetMetadataRequest{})
	if err != nil || len(offered.Resources) == 0 {
		t.Fatalf("the provider lists no resources: %+v, %v", offered, err)
	}
	uses := map[string]string{"provider/provider.tf": `provider "system"`}
	for _, resource := range offered.Resources {
		uses["resources/"+resource.TypeName+"/resource.tf"] = fmt.Sprintf("resource %q", resource.TypeName)
	}
	for _, data := range offered.DataSources {
		uses["data-sources/"+data.TypeName+"/data-source.tf"] = fmt.Sprintf("data %q", data.TypeName)
	}
	for _, list := range offered.ListResources {
		uses["list-resources/"+list.TypeName+"/list-resource.tfquery.hcl"] = fmt.Sprintf("list %q", list.TypeName)
	}
	for _, function := range offered.Functions {
		uses["functions/"+function.Name+"/function.tf"] = "provider::system::" + function.Name + "("
	}
	for name, use := range uses {
		if text, _ := fs.ReadFile(checkout, path.Join(examplesDir, name)); !strings.Contains(string(text), use) {
			t.Errorf("%s/%s must exist and show %s", examplesDir, name, use)
		}
	}
}

// Each snippet is a module of one root, so that a single run validates them all.
func TestExamplesAreValid(t *testing.T) {
	w := scenario.NewWorkspace(t, scenario.Terraform)
	if err := os.CopyFS(w.Dir+"/"+examplesDir, os.DirFS("../../"+examplesDir)); err != nil {
		t.Fatal(err)
	}
	if result := w.Run("fmt", "-check", "-recursive", examplesDir); result.ExitCode != 0 {
		t.Errorf("run terraform fmt on:\n%s%s", result.Stdout, result.Stderr)
	}

	versions := readSnippetText(t, os.DirFS(w.Dir), "versions.tf")
	root := `resource "terraform_data" "unknown" {}` + "\n"
	for i, snippet := range slices.Concat(exampleSnippets(t), manualSnippets(t)) {
		root += snippet.install(w, fmt.Sprint("snippet", i), versions)
	}
	w.WriteFile("main.tf", root+`provider "system" {}`)
	queries, _ := fs.Glob(checkout, examplesDir+"/list-resources/*/*.tfquery.hcl")
	for _, name := range queries {
		w.WriteFile(path.Base(path.Dir(name))+".tfquery.hcl", readSnippetText(t, checkout, name))
	}
	for _, command := range [][]string{{"get"}, {"validate", "-query"}} {
		if result := w.Run(command...); result.ExitCode != 0 {
			t.Fatalf("terraform %s:\n%s", command, result.Stderr)
		}
	}
}

// A snippet is a module that the documentation shows.
type snippet struct {
	dir   string
	files []snippetFile
}

type snippetFile struct {
	name, text string
	body       *hclsyntax.Body
}

func readSnippetText(t *testing.T, fsys fs.FS, name string) string {
	t.Helper()
	text, err := fs.ReadFile(fsys, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parseSnippet(t *testing.T, name, text string) snippetFile {
	t.Helper()
	file, diagnostics := hclsyntax.ParseConfig([]byte(text), name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		t.Error(diagnostics)
		return snippetFile{name: name, body: &hclsyntax.Body{}}
	}
	return snippetFile{name, text, file.Body.(*hclsyntax.Body)}
}

func exampleSnippets(t *testing.T) []snippet {
	dirs, _ := fs.Glob(checkout, examplesDir+"/*s/*")
	var snippets []snippet
	for _, dir := range append(dirs, examplesDir+"/provider") {
		example := snippet{dir: dir}
		names, _ := fs.Glob(checkout, dir+"/*.tf")
		for _, name := range names {
			example.files = append(example.files, parseSnippet(t, name, readSnippetText(t, checkout, name)))
		}
		snippets = append(snippets, example)
	}
	return snippets
}

var hclFence = regexp.MustCompile("(?ms)^ *```(?:hcl|terraform)\r?\n(.*?)^ *```")

// manualSnippets returns the configurations in the README and the guides, named PAGE/LINE.
func manualSnippets(t *testing.T) []snippet {
	readme, _ := fs.Glob(checkout, "README.md")
	guides, _ := fs.Glob(checkout, "docs/guides/*.md")
	var snippets []snippet
	for _, page := range slices.Concat(readme, guides) {
		text := readSnippetText(t, checkout, page)
		for _, at := range hclFence.FindAllStringSubmatchIndex(text, -1) {
			dir := fmt.Sprintf("%s/line%d", page, strings.Count(text[:at[0]], "\n")+1)
			snippets = append(snippets, snippet{dir, []snippetFile{parseSnippet(t, dir+"/main.tf", text[at[2]:at[3]])}})
		}
	}
	if len(snippets) == 0 {
		t.Error("found no configuration in the README or the guides")
	}
	return snippets
}

// install writes the snippet's module, and returns what the root needs to call it. Required
// variables are unknown. Import and list blocks move to the root, as no other module may have them.
func (s snippet) install(w *scenario.Workspace, module, versions string) string {
	var arguments, imports, users string
	for _, file := range s.files {
		text := file.text
		for _, block := range file.body.Blocks {
			attributes := block.Body.Attributes
			switch {
			case block.Type == "variable" && attributes["default"] == nil:
				arguments += strings.Join(block.Labels, "") + " = terraform_data.unknown.output\n"
			case block.Type == "list":
				list := string(block.Range().SliceBytes([]byte(file.text)))
				text = strings.Replace(text, list, "", 1)
				w.WriteFile(module+block.Labels[1]+".tfquery.hcl", strings.Replace(list, block.Labels[1]+`"`, module+`"`, 1))
			case block.Type == "provider":
				users += providerUser(block)
			case block.Type == "import" && attributes["to"] != nil:
				text = strings.Replace(text, string(block.Range().SliceBytes([]byte(file.text))), "", 1)
				// A resource takes one import, and TestImportExamplesAgree tries those by identity.
				if attributes["for_each"] == nil && attributes["identity"] == nil {
					to := attributes["to"].Expr.Range().SliceBytes([]byte(file.text))
					imports += fmt.Sprintf("import {\nto = module.%s.%s # %s\nid = \"any\"\n}\n", module, to, file.name)
				}
			}
		}
		if strings.Contains(text, "required_providers") {
			versions = ""
		}
		w.WriteFile(file.name, text)
	}
	w.WriteFile(s.dir+"/scaffold.tf", versions+users)
	return fmt.Sprintf("module %q {\nsource = %q\n%s}\n%s", module, "./"+s.dir, arguments, imports)
}

// providerUser returns a block that uses a provider block. Terraform validates no unused one.
func providerUser(block *hclsyntax.Block) string {
	name, reference := "default", "system"
	if alias := block.Body.Attributes["alias"]; alias != nil {
		value, _ := alias.Expr.Value(nil)
		name, reference = value.AsString(), "system."+value.AsString()
	}
	return fmt.Sprintf("data \"system_dir\" \"uses_%s\" {\nprovider = %s\npath = \"/\"\n}\n", name, reference)
}
