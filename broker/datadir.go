package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"terraform.local/tfsystem/broker/internal/whole"
	"terraform.local/tfsystem/broker/keys"
)

const (
	keyFile    = "key"
	lockFile   = "lock"
	ignoreFile = ".gitignore"
	historyDir = "history"
	keysDir    = "keys"
)

// ScratchDir is the folder of a data folder that its users may write to, even before it has a key.
const ScratchDir = "scratch"

// harmless is what a folder may hold before it has a key.
var harmless = []string{keyFile, keyFile + whole.DraftSuffix, lockFile, ignoreFile, historyDir, keysDir, ScratchDir, ".gitkeep", ".DS_Store", "lost+found"}

// prepareDataDir makes dir private and hidden from git, and returns its key.
func prepareDataDir(dir string) (*poolKey, error) {
	if err := whole.MkdirAll(dir); err != nil {
		return nil, err
	}
	key, err := readKey(dir)
	if errors.Is(err, fs.ErrNotExist) {
		key, err = createKey(dir)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		if err := os.Chmod(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if ignore := filepath.Join(dir, ignoreFile); !exists(ignore) {
		// Several processes may be here at once, and so cannot share a draft.
		if err := os.WriteFile(ignore, []byte("*\n"), 0o600); err != nil {
			return nil, err
		}
		if err := whole.Sync(ignore); err != nil {
			return nil, err
		}
	}
	return key, whole.MkdirAll(filepath.Join(dir, historyDir))
}

func readKey(dir string) (*poolKey, error) {
	path := filepath.Join(dir, keyFile)
	seed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := parsePoolKey(seed)
	if err != nil {
		return nil, fmt.Errorf("%s is not a key (%w); restore it, or delete it and lose what the history holds sealed", path, err)
	}
	return key, nil
}

func createKey(dir string) (*poolKey, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !slices.Contains(harmless, entry.Name()) {
			return nil, fmt.Errorf("it holds %q, and would be made private and hidden from git; choose a new or empty folder", entry.Name())
		}
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if path := filepath.Join(dir, keyFile); !exists(path) {
		seed, err := newSeed()
		if err != nil {
			return nil, err
		}
		if err := whole.Write(path, append(seed, '\n')); err != nil {
			return nil, err
		}
	}
	return readKey(dir)
}

// ensureLogins makes the keys with which other processes reach an embedded server.
func ensureLogins(dir string) error {
	set := embeddedKeys(dir)
	if exists(set.Folder(keys.Provider).UserFile()) && exists(set.Folder(keys.Auditor).UserFile()) {
		return nil
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	for _, folder := range []keys.Folder{set.Folder(keys.Provider), set.Folder(keys.Auditor)} {
		if err := whole.MkdirAll(string(folder)); err != nil {
			return err
		}
		if err := folder.EnsureUser(); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
