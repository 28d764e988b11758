package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "terraform.local/tfsystem/"

var checkout = os.DirFS("../../..")

// An arrow lists the other folders that a folder may import.
type arrow struct {
	to     []string
	reason string
}

// arrows leaves out cmd and deploy, which may import anything.
var arrows = map[string]arrow{
	"schemas":  {nil, "the wire contract is what all others depend on"},
	"jobs":     {[]string{"schemas"}, "a kind sees only the host interface, and so runs on every way of reaching a host"},
	"broker":   {[]string{"schemas"}, "the queue carries any job, and knows neither who sends it nor what it does"},
	"worker":   {[]string{"schemas", "jobs", "broker"}, "a worker also runs apart from Terraform, and meets the provider only in cmd"},
	"provider": {[]string{"schemas", "broker"}, "the provider reaches hosts only through the queue, so that every operation is recorded"},
}

// A source is a Go file, whatever system it builds for.
type source struct {
	path, pkg, doc string
	imports        []string
}

func (s source) isTest() bool { return strings.HasSuffix(s.path, "_test.go") }

func topFolder(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}

func sources(t *testing.T) []source {
	t.Helper()
	var all []source
	err := fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		file, err := readSource(name)
		all = append(all, file)
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("read %d Go files: %v", len(all), err)
	}
	return all
}

func readSource(name string) (source, error) {
	text, err := fs.ReadFile(checkout, name)
	if err != nil {
		return source{}, err
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly|parser.ParseComments)
	if err != nil {
		return source{}, err
	}
	file := source{path: name, pkg: parsed.Name.Name, doc: parsed.Doc.Text()}
	for _, spec := range parsed.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // It has parsed.
		file.imports = append(file.imports, imported)
	}
	return file, nil
}

func TestImportsFollowTheArrows(t *testing.T) {
	for _, file := range sources(t) {
		from := topFolder(file.path)
		arrow, bound := arrows[from]
		if !bound {
			continue
		}
		for _, imported := range file.imports {
			ours, isOurs := strings.CutPrefix(imported, module)
			to := topFolder(ours)
			usesLab := file.isTest() && strings.HasPrefix(ours+"/", "deploy/lab/")
			if isOurs && to != from && !usesLab && !slices.Contains(arrow.to, to) {
				t.Errorf("%s imports %s, but %s may import only %v: %s", file.path, ours, from, arrow.to, arrow.reason)
			}
		}
	}
}

func TestTopLevel(t *testing.T) {
	allowed := []string{
		"cmd", "broker", "worker", "jobs", "provider", "schemas", "deploy", "docs", "go.mod", "go.sum", "Makefile", "README.md",
		"bin", "dist", // made by make, and ignored by git
	}
	entries, err := fs.ReadDir(checkout, ".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !slices.Contains(allowed, name) {
			t.Errorf("%s is at the top level, which holds only dotfiles and %v; move it to the folder whose job it serves", name, allowed)
		}
	}
}

func TestPackagesAreDocumented(t *testing.T) {
	documented := map[string]bool{}
	for _, file := range sources(t) {
		if dir := path.Dir(file.path); !file.isTest() {
			documented[dir] = documented[dir] || strings.HasPrefix(file.doc, "Package "+file.pkg) ||
				file.pkg == "main" && strings.HasPrefix(file.doc, "Command ")
		}
	}
	for dir, found := range documented {
		if !found {
			t.Errorf(`%s has no doc comment; say what its job is, starting with "Package NAME" or "Command NAME"`, dir)
		}
	}
}
