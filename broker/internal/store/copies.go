package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// copyPrefix starts the name of a folder in which tfsystem serve keeps its copy of the history.
const copyPrefix = "served-"

// NewCopy returns an empty folder for a copy of a history, which lasts until remove is called. It is within the history,
// where an erase finds it, unless that is read-only.
func NewCopy(history string) (dir string, remove func(), err error) {
	_ = RemoveCopies(history) // Others may be in use.
	dir, lock, err := newLocked(history, copyPrefix)
	if err != nil {
		dir, err = os.MkdirTemp("", "tfsystem-serve-")
	}
	return dir, func() {
		_ = os.RemoveAll(dir) // The next process tries again.
		if lock != nil {
			_ = lock.Close()
		}
	}, err
}

// RemoveCopies deletes those that killed processes have left, and fails if another is in use.
func RemoveCopies(history string) error {
	entries, err := os.ReadDir(history)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), copyPrefix) {
			err = errors.Join(err, removeCopy(filepath.Join(history, entry.Name())))
		}
	}
	return err
}

func removeCopy(dir string) error {
	lock := flock.New(filepath.Join(dir, lockFile))
	defer lock.Close()
	switch locked, err := lock.TryLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !locked:
		return fmt.Errorf("tfsystem serve is running, and has a copy of the history in %s; stop it first", dir)
	}
	return os.RemoveAll(dir)
}
