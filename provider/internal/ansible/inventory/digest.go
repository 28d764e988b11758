package inventory

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// Digest changes with any file that Load might read, whatever its Overlay. Load reports those that cannot be read.
func Digest(path string) string {
	files, folders := []string{}, []string{path}
	if !isFolder(path) {
		files, folders = []string{path}, []string{filepath.Join(filepath.Dir(path), "group_vars"), filepath.Join(filepath.Dir(path), "host_vars")}
	}
	for _, folder := range folders {
		found, _ := filesUnder(folder, func(name string, _ bool) bool { return !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") })
		files = append(files, found...)
	}
	hash := sha256.New()
	for _, file := range files {
		content, _ := readFile(file)
		name, _ := filepath.Rel(filepath.Dir(path), file) // It lies beneath.
		fmt.Fprintf(hash, "%q %x\n", name, sha256.Sum256(content))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
