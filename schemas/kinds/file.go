package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// File is a regular file. With none of the content fields set, its content is not managed.
type File struct {
	Path   string         `json:"path"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	Ownership
	Parentage
	// MaxMode has the only permissions that a new file may get if Mode is unset.
	MaxMode *schemas.Mode `json:"max_mode,omitempty"`

	Content       *string `json:"content,omitempty" secret:"always"`
	ContentBase64 []byte  `json:"content_base64,omitzero" secret:"always"`
	ContentWO     *string `json:"content_wo,omitempty" secret:"write-only"`
	// SHA256 stands for content that is not inline: the job's attachment, or
	// in an observe, the content to compare with.
	SHA256 string `json:"sha256,omitempty" secret:"always"`
	// Size is that of the attachment's content.
	Size int64 `json:"size,omitempty"`
	// ContentWOVersion tells readers of the log which write-only content is meant.
	ContentWOVersion *int64 `json:"content_wo_version,omitempty"`
	// KeepContent uses the content only to create a missing file.
	KeepContent bool `json:"keep_content,omitempty"`
	// ValidateWith is a command that must accept the new content; see CheckValidate.
	ValidateWith string `json:"validate,omitempty" secret:"command"`

	Report FileReport `json:"report,omitzero"`
}

// FileReport asks for more of a FileState than the comparison needs.
type FileReport struct {
	Digest bool `json:"digest,omitempty"`
	// Content asks for the content if it is not the wanted one and fits inline.
	Content bool `json:"content,omitempty"`
	Names   bool `json:"names,omitempty"`
	// Readers asks whether the file is Public.
	Readers bool `json:"readers,omitempty"`
}

// Parentage is how a file or a directory treats the directories above it.
type Parentage struct {
	// Parents creates those that are missing.
	Parents bool `json:"parents,omitempty"`
	// PruneTo, in a removal, also removes empty parents up to and including this one.
	PruneTo string `json:"prune_to,omitempty"`
}

// Node is what a host holds at a path.
type Node struct {
	Type schemas.FileType `json:"type,omitempty"`
	// LinkedTo is where the path leads if it is a symbolic link. The other fields describe that.
	LinkedTo string `json:"linked_to,omitempty"`
	// MissingFrom is the topmost missing parent. It is reported only with Parents.
	MissingFrom   string `json:"missing_from,omitempty"`
	schemas.Owned `json:"ownership,omitzero"`
}

// drift settles the cases in which the node's existence or type alone decides.
func (n Node) drift(ensure schemas.Ensure, wanted schemas.FileType) (drift []string, settled bool) {
	if n.Type != schemas.Missing && n.Type != wanted && ensure != schemas.Absent {
		return []string{"not a " + string(wanted)}, true
	}
	return ensure.Drift(n.Type != schemas.Missing || ensure == schemas.Absent && n.LinkedTo != "")
}

// FileState is what a host holds where a File should be.
type FileState struct {
	Node
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"`
	SHA256   string `json:"sha256,omitempty" secret:"always"`
	Content  []byte `json:"content,omitzero" secret:"reply"`
	// Public says that everyone on the host may read the file, and pass the directories above it.
	Public bool `json:"public,omitempty"`
}

// Kind implements Spec.
func (File) Kind() string { return "file" }

// Key implements Spec.
func (f File) Key() string { return f.Path }

// Locks implements Spec.
func (f File) Locks() []string { return []string{f.Path} }

// Validate implements Spec.
func (f File) Validate() error {
	content, name := f.inline()
	switch {
	case f.Content != nil && f.ContentWO != nil:
		return schemas.Field("content_wo", errors.New("conflicts with content"))
	case f.ContentBase64 != nil && name != "content_base64":
		return schemas.Field("content_base64", errors.New("conflicts with "+name))
	case f.Size < 0 || f.Size > schemas.MaxSource:
		return schemas.Field("size", errors.New("must be from 0 to the limit of 16 GiB"))
	}
	return cmp.Or(
		schemas.Field("path", schemas.CheckFilePath(f.Path)),
		schemas.Field("ensure", f.Ensure.Check()),
		f.validate(),
		schemas.Optional("prune_to", f.PruneTo, schemas.CheckPath),
		schemas.Field(name, CheckInlineSize(len(content))),
		schemas.Optional("validate", f.ValidateWith, CheckValidate),
	)
}

func (f File) inline() (content []byte, fieldName string) {
	switch {
	case f.Content != nil:
		return []byte(*f.Content), "content"
	case f.ContentWO != nil:
		return []byte(*f.ContentWO), "content_wo"
	}
	return f.ContentBase64, "content_base64"
}

// Inline is the content that the spec itself carries, or nil.
func (f File) Inline() []byte {
	content, _ := f.inline()
	return content
}

// Digest is the SHA-256 of the wanted content, or empty if any content will do.
func (f File) Digest() string {
	if content := f.Inline(); content != nil {
		return schemas.Digest(content)
	}
	return f.SHA256
}

// NeedsContent reports whether the file must be written, not just chmodded or chowned.
func (f File) NeedsContent(found FileState) bool {
	if found.Type != schemas.Regular {
		return true
	}
	wanted := f.Digest()
	return !f.KeepContent && wanted != "" && wanted != found.SHA256
}

// Drift implements Wanted.
func (f File) Drift(found FileState) []string {
	drift, settled := found.drift(f.Ensure, schemas.Regular)
	if settled {
		return drift
	}
	if f.NeedsContent(found) {
		drift = append(drift, "content")
	}
	return append(drift, f.drift(found.Owned)...)
}

// CheckInlineSize refuses content too large to travel in a spec.
func CheckInlineSize(size int) error {
	if size > schemas.MaxInlineContent {
		return fmt.Errorf("is %d bytes long; the limit for inline content is 16 MiB, so upload it with a file's source", size)
	}
	return nil
}

// CheckValidate accepts a shell command in which %s stands for the staged file.
func CheckValidate(command string) error {
	if !strings.Contains(command, "%s") {
		return errors.New(`must hold %s, which stands for the staged file, as in "visudo -cf %s"`)
	}
	return schemas.CheckText(command)
}
