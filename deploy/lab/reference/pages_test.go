package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestUpdateTouchesOnlyGeneratedPages(t *testing.T) {
	docs := t.TempDir()
	byHand := pages{"development.md": "by hand", "guides/ssh.md": "by hand"}
	old := pages{"index.md": "same", "resources/file.md": "old", "resources/dropped.md": "old"}
	fresh := pages{"index.md": "same", "resources/file.md": "new", "functions/added.md": "new"}
	for _, set := range []pages{byHand, old} {
		if err := set.store(docs, slices.Collect(maps.Keys(set))); err != nil {
			t.Fatal(err)
		}
	}

	current, err := readPages(docs)
	stale := current.differingFrom(fresh)
	if want := []string{"functions/added.md", "resources/dropped.md", "resources/file.md"}; err != nil || !slices.Equal(stale, want) {
		t.Fatalf("stale pages are %q (%v), want %q", stale, err, want)
	}
	if err := fresh.store(docs, stale); err != nil {
		t.Fatal(err)
	}
	if got, err := readPages(docs); err != nil || !maps.Equal(got, fresh) {
		t.Errorf("pages are %q (%v), want %q", got, err, fresh)
	}
	for name, want := range byHand {
		if got, err := os.ReadFile(filepath.Join(docs, name)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}
