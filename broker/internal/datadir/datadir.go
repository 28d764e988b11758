// Package datadir sets up a provider's data_dir: a private folder with the keys and the history of its embedded queues.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/keys"
)

const (
	keyFile    = "key"
	lockFile   = "lock"
	ignoreFile = ".gitignore"
	historyDir = "history"
	keysDir    = "keys"
)

// Scratch is the folder of a data_dir that its users may write to, even before it has a key.
const Scratch = "scratch"

// allowedNames is what a folder may hold before it has a key.
var allowedNames = []string{keyFile, keyFile + durable.TempSuffix, lockFile, ignoreFile, historyDir, keysDir, Scratch, ".gitkeep", ".DS_Store", "lost+found"}

// Dir is the path of a data_dir.
type Dir string

func (d Dir) file(name string) string { return filepath.Join(string(d), name) }

// History is the folder of the stores and the archive.
func (d Dir) History() string { return d.file(historyDir) }

// Keys has the logins to the embedded servers.
func (d Dir) Keys() keys.Set { return keys.Set(d.file(keysDir)) }

// Prepare makes the folder private and hidden from git, and returns its key.
func (d Dir) Prepare() (*seal.PoolKey, error) {
	if err := durable.MkdirAll(string(d)); err != nil {
		return nil, err
	}
	key, err := d.ReadKey()
	if errors.Is(err, fs.ErrNotExist) {
		key, err = d.createKey()
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(string(d)); err != nil || info.Mode().Perm() != 0o700 {
		if err := os.Chmod(string(d), 0o700); err != nil {
			return nil, err
		}
	}
	if ignore := d.file(ignoreFile); !durable.Exists(ignore) {
		// Several processes may be here at once, and so cannot share a temporary file.
		if err := os.WriteFile(ignore, []byte("*\n"), 0o600); err != nil {
			return nil, err
		}
		if err := durable.Sync(ignore); err != nil {
			return nil, err
		}
	}
	return key, durable.MkdirAll(d.file(historyDir))
}

// ReadKey returns the key that protects what the history keeps.
func (d Dir) ReadKey() (*seal.PoolKey, error) {
	path := d.file(keyFile)
	seed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := seal.ParsePoolKey(strings.TrimSpace(string(seed)))
	if err != nil {
		return nil, fmt.Errorf("%s is not a key (%w); restore it, or delete it and lose the encrypted content, commands and output in the history", path, err)
	}
	return key, nil
}

func (d Dir) createKey() (*seal.PoolKey, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !slices.Contains(allowedNames, entry.Name()) {
			return nil, fmt.Errorf("it holds %q, but a data_dir needs a folder of its own, which is made private and hidden from git; choose a new or empty folder", entry.Name())
		}
	}
	if err := d.ensureSeed(d.file(keyFile), nkeys.CreateCurveKeys); err != nil {
		return nil, err
	}
	return d.ReadKey()
}

// Logins returns the public keys with which other processes reach an embedded server in some roles. It makes those that are missing.
func (d Dir) Logins(roles ...keys.Role) (map[keys.Role][]string, error) {
	logins := map[keys.Role][]string{}
	for _, role := range roles {
		folder := d.Keys().Folder(role)
		if err := d.ensureSeed(folder.UserFile(), nkeys.CreateUser); err != nil {
			return nil, err
		}
		_, public, err := folder.User()
		if err != nil {
			return nil, err
		}
		logins[role] = []string{public}
	}
	return logins, nil
}

// ensureSeed writes a new key to path, unless this or another process has done so.
func (d Dir) ensureSeed(path string, create func() (nkeys.KeyPair, error)) error {
	if durable.Exists(path) {
		return nil
	}
	lock := flock.New(d.file(lockFile))
	defer lock.Close()
	if err := lock.Lock(); err != nil || durable.Exists(path) {
		return err
	}
	seed, _, err := keys.Generate(create)
	if err := errors.Join(err, durable.MkdirAll(filepath.Dir(path))); err != nil {
		return err
	}
	return durable.Write(path, []byte(seed+"\n"))
}
