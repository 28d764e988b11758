package durable

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFailedSyncIsNotForgotten(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a", "b")
	tree := NewTree(root)
	if tree.Sync() == nil {
		t.Error("a missing folder was synced")
	}
	if err := MkdirAll(root); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Dir(root)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder above is %v, %v", info, err)
	}
	if tree.Sync() == nil {
		t.Error("a sync succeeded after one that may have lost writes")
	}
}
