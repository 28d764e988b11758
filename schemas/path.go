package schemas

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// FileType is what a path leads to.
type FileType string

// The file types. Missing is the zero value.
const (
	Missing   FileType = ""
	Regular   FileType = "file"
	Directory FileType = "directory"
	Symlink   FileType = "link"
	Special   FileType = "other"
)

// LockSuffix ends the names of the hidden directories that serve as locks.
const LockSuffix = ".tfsystem-lock"

// CheckPath accepts an absolute path that names its target plainly.
func CheckPath(path string) error {
	names := strings.Split(path, "/")
	switch {
	case len(path) > MaxPath:
		return fmt.Errorf("is %d bytes long; the limit for a path is %d", len(path), MaxPath)
	case !strings.HasPrefix(path, "/"):
		return fmt.Errorf("must be an absolute path, starting with /, not %q", path)
	case slices.Contains(names, ".."):
		// What ".." means depends on links, so it would defeat the guard on "/".
		return errors.New(`must not go through ".."`)
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > MaxFileName }):
		return fmt.Errorf("holds a name longer than the limit of %d bytes", MaxFileName)
	}
	return CheckText(path)
}

// CheckFilePath is CheckPath for something that is not a directory.
func CheckFilePath(path string) error {
	if strings.HasSuffix(path, "/") || strings.HasSuffix(path, "/.") {
		return fmt.Errorf("must end in a file name, not %q", path)
	}
	return CheckPath(path)
}
