package keys

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func newSet(t *testing.T) Set {
	set := Set(filepath.Join(t.TempDir(), "keys"))
	if err := set.Create(true); err != nil {
		t.Fatal(err)
	}
	return set
}

func TestEachRoleHasOnlyItsOwnSecrets(t *testing.T) {
	set := newSet(t)
	var files []string
	_ = filepath.WalkDir(string(set), func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
		if !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, string(set)+"/"))
		}
		return nil
	})
	want := strings.Fields(`.gitignore auditor/ca.pem auditor/user.nk
		broker/auditor.users broker/broker.users broker/ca.key broker/ca.pem broker/provider.users broker/user.nk broker/worker.users
		provider/ca.pem provider/pool.pub provider/user.nk worker/ca.pem worker/pool.xk worker/user.nk`)
	if !slices.Equal(files, want) {
		t.Errorf("got %v", files)
	}
	if err := set.Create(true); err == nil {
		t.Error("keys were overwritten")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	set := newSet(t)
	worker := set.Folder(Worker)
	if err := set.RotatePool(); err != nil {
		t.Fatal(err)
	}
	want, _ := worker.PoolSeeds()
	for _, name := range []string{userFile, poolSeedFile, caFile} {
		content, _ := os.ReadFile(worker.file(name))
		saved := "\uFEFF\r\n# a note\r\n" + strings.TrimSpace(strings.ReplaceAll(string(content), "\n", " \r\n"))
		if err := os.WriteFile(worker.file(name), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := worker.PoolSeeds(); len(want) != 2 || !slices.Equal(got, want) {
		t.Errorf("got %d of %d pool keys: %v", len(got), len(want), err)
	}
	if _, _, err := worker.User(); err != nil {
		t.Error(err)
	}
	if ca, err := worker.CA(); ca == nil {
		t.Error(err)
	}
	if err := os.WriteFile(worker.UserFile(), []byte("\n"+want[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := worker.User(); err == nil || !strings.Contains(err.Error(), "user.nk:2 is not") || strings.Contains(err.Error(), want[0]) {
		t.Errorf("a key of another kind gave %v", err)
	}
}
