package inverse

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/schemas/lists"
)

// tree is the root module and the local modules under it.
type tree struct {
	// modules has each by the address of its call, without keys. That of the root is empty.
	modules map[string]*module.Module
	root    string
	// files has each by its path with all links followed.
	files map[string]*file
}

// place is a byte of a file.
type place struct {
	file *file
	at   int
}

// add enters a module and the local ones that it calls.
func (t *tree) add(address string, m *module.Module, config *tfjson.ConfigModule) error {
	t.modules[address] = m
	if config == nil {
		return nil
	}
	for name, call := range config.ModuleCalls {
		if !strings.HasPrefix(call.Source, "./") && !strings.HasPrefix(call.Source, "../") {
			continue
		}
		child, err := m.Child(call.Source)
		if err == nil {
			err = t.add(strings.TrimPrefix(address+".module."+name, "."), child, call.Module)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// identity is the same for all paths to a file. It is empty if there is no such file.
func identity(path string) string {
	absolute, err := filepath.Abs(path)
	if err == nil {
		absolute, _ = filepath.EvalSymlinks(absolute)
	}
	return absolute
}

func (t *tree) fileOf(source *module.File) *file {
	id := identity(source.Path)
	if t.files[id] == nil {
		t.files[id] = newFile(source.Path, source.Source)
	}
	return t.files[id]
}

// pathIn returns the path that an expression of the module in dir gives, if it refers to nothing but path.module and its like.
func (t *tree) pathIn(dir string, expression hclsyntax.Expression) (path string, isLiteral bool) {
	paths := map[string]cty.Value{"module": cty.StringVal(dir), "root": cty.StringVal(t.root)}
	value, problems := expression.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"path": cty.ObjectVal(paths)}})
	if problems.HasErrors() || value.Type() != cty.String || value.IsNull() {
		return "", false
	}
	return filepath.Clean(value.AsString()), true
}

func (t *tree) contentFile(dir string, name hclsyntax.Expression) (read *file, obstacle string) {
	path, isLiteral := t.pathIn(dir, name)
	if !isLiteral {
		return nil, "the name of its file is computed"
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err.Error()
	}
	id := "content " + identity(path)
	if t.files[id] == nil {
		t.files[id] = newFile(path, content)
		t.files[id].isContent = true
	}
	return t.files[id], ""
}

// skipSharedFiles leaves a content file alone unless all that name it ask for the same edit.
func (t *tree) skipSharedFiles(differences []*Difference) {
	asking := map[splice][]*Difference{}
	for _, d := range differences {
		if len(d.splices) == 1 && d.splices[0].file.isContent {
			asking[d.splices[0]] = append(asking[d.splices[0]], d)
		}
	}
	if len(asking) == 0 {
		return
	}
	mentions := t.mentions()
	for edit, askers := range asking {
		for _, m := range mentions[identity(edit.file.path)] {
			if !slices.ContainsFunc(askers, func(d *Difference) bool { return d.reader == m.place }) {
				for _, d := range askers {
					d.leave(fmt.Sprintf("%s:%d uses %s too, and does not differ in the same way", m.file.path, m.line, edit.file.path))
				}
				break
			}
		}
	}
}

type mention struct {
	place
	line int
}

// mentions finds the strings in the configuration that are the path of a file.
func (t *tree) mentions() map[string][]mention {
	found := map[string][]mention{}
	for _, address := range lists.Keys(t.modules) {
		m := t.modules[address]
		for _, block := range m.All {
			source := t.fileOf(block.File)
			_ = hclsyntax.VisitAll(block.Body, func(node hclsyntax.Node) hcl.Diagnostics { // The visitor reports nothing.
				if text, isText := node.(*hclsyntax.TemplateExpr); isText {
					if path, isLiteral := t.pathIn(m.Dir, text); isLiteral {
						id, start := identity(path), text.Range().Start
						found[id] = append(found[id], mention{place{source, start.Byte}, start.Line})
					}
				}
				return nil
			})
		}
	}
	return found
}
