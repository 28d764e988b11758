package kinds

import (
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// PartSize is the length of every part of a file but its last.
const PartSize = 2 << 20

// FilePart asks for one part of a regular file, so that one of any size can be fetched in constant memory.
type FilePart struct {
	schemas.NoLocks
	Path field.FilePath `json:"path"`
	// Index counts parts of 2 MiB, from 0.
	Index int64 `json:"index,omitempty"`
}

// FilePartState answers a FilePart. The last part is the first that is not full.
type FilePartState struct {
	Content []byte `json:"content,omitzero" secret:"reply"`
}

func (FilePart) Kind() string { return "file_part" }

func (p FilePart) Key() string { return string(p.Path) }

var _ schemas.CrossChecker = FilePart{}

func (p FilePart) CrossCheck() error {
	if p.Index < 0 || p.Index > schemas.MaxSource/PartSize {
		return schemas.Invalidf("index", "must lie within the limit of 16 GiB")
	}
	return nil
}
