package planned

import (
	"bytes"
	"os"
	"path/filepath"

	"terraform.local/tfsystem/schemas"
)

func (l *Log) privateFile(resource string) string {
	return filepath.Join(l.dir+"-private", schemas.Digest([]byte(resource))[:32])
}

// HoldPrivate keeps the private state of a resource that is to be updated, since Terraform drops that if the provider
// dies in the update. version is one line that names the state. It does its best.
func (l *Log) HoldPrivate(resource, version string, private []byte) {
	file := l.privateFile(resource)
	if os.MkdirAll(filepath.Dir(file), 0o700) == nil && os.WriteFile(file+".new", append([]byte(version+"\n"), private...), 0o600) == nil {
		_ = os.Rename(file+".new", file)
	}
}

// HeldPrivate is nil unless that very version is held.
func (l *Log) HeldPrivate(resource, version string) []byte {
	held, _ := os.ReadFile(l.privateFile(resource))
	if private, matches := bytes.CutPrefix(held, []byte(version+"\n")); matches {
		return private
	}
	return nil
}

// ReleasePrivate is for a resource whose private state Terraform has.
func (l *Log) ReleasePrivate(resource string) { _ = os.Remove(l.privateFile(resource)) }
