package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// A Tree is a folder whose files others append to or replace. It is safe for concurrent use.
type Tree struct {
	root string
	skip []string

	passes atomic.Uint64
	mu     sync.Mutex
	// synced has each file and folder as it was just before its last sync.
	synced map[string]fs.FileInfo
	// failed stays, since the kernel reports a lost write only once.
	failed error
}

// NewTree leaves out the files and folders with the given names.
func NewTree(root string, skip ...string) *Tree {
	return &Tree{root: root, skip: skip, synced: map[string]fs.FileInfo{}}
}

// Sync returns once all that was written before the call is on disk. Callers that wait at the same time share one pass.
func (t *Tree) Sync() error {
	before := t.passes.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.passes.Load() == before && t.failed == nil {
		t.passes.Add(1)
		t.failed = t.syncFolder(t.root)
	}
	return t.failed
}

// Used reports whether Sync has been called.
func (t *Tree) Used() bool { return t.passes.Load() > 0 }

func (t *Tree) syncFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	grown := false
	for _, entry := range entries {
		if slices.Contains(t.skip, entry.Name()) {
			continue
		}
		isNew, err := t.syncEntry(filepath.Join(folder, entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		grown = grown || isNew
	}
	if !grown {
		return nil
	}
	return Sync(folder)
}

func (t *Tree) syncEntry(path string) (isNew bool, err error) {
	now, err := os.Lstat(path)
	if err != nil {
		return false, err
	}
	last := t.synced[path]
	t.synced[path] = now
	isNew = last == nil || !os.SameFile(last, now)
	switch {
	case now.IsDir():
		err = t.syncFolder(path)
	case isNew || now.Size() != last.Size() || !now.ModTime().Equal(last.ModTime()):
		err = Sync(path)
	}
	return isNew, err
}
