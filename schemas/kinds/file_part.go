package kinds

import (
	"cmp"
	"errors"

	"terraform.local/tfsystem/schemas"
)

// PartSize is the length of every part of a file but its last.
const PartSize = 2 << 20

// FilePart asks for one part of a regular file, so that one of any size can be fetched in constant memory.
type FilePart struct {
	schemas.Unlocked
	Path string `json:"path"`
	// Index counts parts of 2 MiB, from 0.
	Index int64 `json:"index,omitempty"`
}

// FilePartState answers a FilePart. The last part is the first that is not full.
type FilePartState struct {
	Content []byte `json:"content,omitzero" secret:"reply"`
}

// Kind implements Spec.
func (FilePart) Kind() string { return "file_part" }

// Key implements Spec.
func (p FilePart) Key() string { return p.Path }

// Validate implements Spec.
func (p FilePart) Validate() error {
	var outside error
	if p.Index < 0 || p.Index > schemas.MaxSource/PartSize {
		outside = errors.New("must lie within the limit of 16 GiB")
	}
	return cmp.Or(schemas.Field("path", schemas.CheckFilePath(p.Path)), schemas.Field("index", outside))
}
