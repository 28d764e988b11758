package main

import (
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// generated matches the pages that tfplugindocs writes. All else under docs is written by hand.
var generated = []string{"index.md", "resources/*.md", "data-sources/*.md", "list-resources/*.md", "functions/*.md"}

// pages has the text of each generated page, by its path in a docs folder.
type pages map[string]string

func readPages(dir string) (pages, error) {
	found := pages{}
	for _, pattern := range generated {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // Only a malformed pattern fails.
		for _, name := range names {
			text, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			found[name] = string(text)
		}
	}
	return found, nil
}

// differingFrom names the pages that only one side has, or whose texts differ.
func (p pages) differingFrom(other pages) []string {
	all := maps.Clone(p)
	maps.Copy(all, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		mine, inMine := p[name]
		theirs, inTheirs := other[name]
		return inMine == inTheirs && mine == theirs
	})
}

// store writes the named pages to dir, and deletes there those that p lacks.
func (p pages) store(dir string, names []string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		log.Print("updating ", path)
		if err := p.storeOne(name, path); err != nil {
			return err
		}
	}
	return nil
}

func (p pages) storeOne(name, path string) error {
	text, wanted := p[name]
	if !wanted {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
