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

var checkout = os.DirFS("../../..")

// A source is a Go file, whatever system it builds for. Its imports of our packages lack the module's name.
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
		file.imports = append(file.imports, strings.TrimPrefix(imported, module))
	}
	return file, nil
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
