package main

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// judgeTree expects exactly a round's files. Until all is calm, a worker that has lost the host may still have a lock there.
func (v *verdict) judgeTree(h *host, name string, round int, tree fs.FS, calm bool) {
	missing := treeOf(round)
	var wrong []string
	err := fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		switch want, wanted := missing[file]; {
		case err != nil || file == "." || file == treeSubdir:
			return err
		case !calm && entry.IsDir() && strings.HasSuffix(file, schemas.LockSuffix):
			return fs.SkipDir
		case !wanted:
			wrong = append(wrong, file)
		default:
			delete(missing, file)
			content, readErr := fs.ReadFile(tree, file)
			if info, err := entry.Info(); err != nil || readErr != nil || string(content) != want || info.Mode() != fileMode {
				wrong = append(wrong, file)
			}
		}
		return nil
	})
	v.expect(exactTrees, err == nil && len(missing)+len(wrong) == 0,
		"%s: the tree of %s in round %d lacks %q, and has %q wrong or left over (%v)", h, name, round, slices.Sorted(maps.Keys(missing)), wrong, err)
}

// judgeLeftovers looks beside the trees, once all is calm.
func (v *verdict) judgeLeftovers(h *host, trees fs.FS) {
	hidden, err := fs.Glob(trees, ".*")
	v.expect(exactTrees, err == nil && len(hidden) == 0, "%s has %q left over in %s", h, hidden, treesDir)
}
