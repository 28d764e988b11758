package planned

import (
	"os"
	"path/filepath"

	"terraform.local/tfsystem/schemas"
)

func (l *Log) privateFile(resource string) string {
	return filepath.Join(l.dir+"-private", schemas.Digest([]byte(resource))[:32])
}

// HoldPrivate keeps a resource's private state during its update, since Terraform drops that if the provider dies. It does its best.
func (l *Log) HoldPrivate(resource string, private []byte) (release func()) {
	file := l.privateFile(resource)
	if os.MkdirAll(filepath.Dir(file), 0o700) == nil && os.WriteFile(file+".new", private, 0o600) == nil {
		_ = os.Rename(file+".new", file)
	}
	return func() { _ = os.Remove(file) }
}

// HeldPrivate is what an update that never ended has kept, or nil.
func (l *Log) HeldPrivate(resource string) []byte {
	private, _ := os.ReadFile(l.privateFile(resource))
	return private
}
