// Package module reads the source files of a Terraform module, and keeps their bytes.
package module

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// File is a file of a module.
type File struct {
	Path   string
	Source []byte
}

// Text is the source in a range.
func (f *File) Text(r hcl.Range) string { return string(r.SliceBytes(f.Source)) }

// IsOverride reports whether the file amends the blocks of the others.
func (f *File) IsOverride() bool {
	stem := strings.TrimSuffix(filepath.Base(f.Path), filepath.Ext(f.Path))
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

// Block is a block at the top of a file.
type Block struct {
	*hclsyntax.Block
	File *File
}

// Module is the blocks of a folder's files.
type Module struct {
	Dir string
	// HasJSON says that there are files in JSON too. They are not read.
	HasJSON bool
	// All has the blocks in the order of the files.
	All []Block

	blocks, overrides map[string][]Block
	tofu              bool
}

// Load reads the files that the engine would. For OpenTofu, main.tofu takes the place of main.tf.
func Load(dir string, tofu bool) (*Module, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	m := &Module{Dir: dir, tofu: tofu, blocks: map[string][]Block{}, overrides: map[string][]Block{}}
	for _, entry := range entries {
		name := entry.Name()
		stem, isTF := strings.CutSuffix(name, ".tf")
		shadows := func(other os.DirEntry) bool { return other.Name() == stem+".tofu" }
		switch {
		case entry.IsDir() || strings.HasPrefix(name, "."):
		case strings.HasSuffix(name, ".tf.json") || tofu && strings.HasSuffix(name, ".tofu.json"):
			m.HasJSON = true
		case tofu && isTF && slices.ContainsFunc(entries, shadows):
		case isTF || tofu && strings.HasSuffix(name, ".tofu"):
			if err := m.read(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

// Child loads the module that a local source names.
func (m *Module) Child(source string) (*Module, error) {
	return Load(filepath.Join(m.Dir, source), m.tofu)
}

func (m *Module) read(path string) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file := &File{path, source}
	body, err := file.Parse()
	if err != nil {
		return err
	}
	index := m.blocks
	if file.IsOverride() {
		index = m.overrides
	}
	for _, block := range body.Blocks {
		m.All = append(m.All, Block{block, file})
		for n := range len(block.Labels) + 1 {
			key := keyOf(block.Type, block.Labels[:n])
			index[key] = append(index[key], Block{block, file})
		}
	}
	return nil
}

// Parse fails with the place of the first fault, and does not quote the source there.
func (f *File) Parse() (*hclsyntax.Body, error) {
	parsed, problems := hclsyntax.ParseConfig(f.Source, f.Path, hcl.InitialPos)
	if problems.HasErrors() {
		return nil, fmt.Errorf("%s does not parse: %w", f.Path, problems[0])
	}
	return parsed.Body.(*hclsyntax.Body), nil
}

// Blocks lists those with a keyword whose labels start with the given ones. Those of override files come last, as they are applied.
func (m *Module) Blocks(keyword string, labels ...string) []Block {
	key := keyOf(keyword, labels)
	return slices.Concat(m.blocks[key], m.overrides[key])
}

func keyOf(keyword string, labels []string) string {
	return keyword + "\x00" + strings.Join(labels, "\x00")
}
