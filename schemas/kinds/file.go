package kinds

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// File is a regular file. With none of the content fields set, its content is not managed.
type File struct {
	Path   field.FilePath `json:"path" attr:"required,key"`
	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	Ownership
	ParentOptions
	// MaxMode has the only permissions that a new file may get unless Mode gives it more.
	MaxMode *schemas.Mode `json:"max_mode,omitempty"`

	Content       *field.Content `json:"content,omitempty" secret:"always" attr:"importable,private,by_host,fetched,conflicts=content_base64|source|content_wo|content_by_host"`
	ContentBase64 field.Bytes    `json:"content_base64,omitzero" secret:"always" attr:"importable,private,same_as=content,conflicts=source|content_wo|content_by_host"`
	ContentWO     *field.Content `json:"content_wo,omitempty" secret:"write-only" attr:"optional,unrecoverable,same_as=content,conflicts=content_by_host"`
	// RemoteSource is a file on the host that has the content.
	RemoteSource field.FilePath `json:"remote_source,omitempty" attr:"optional,cleaned,unrecoverable,same_as=content,conflicts=content|content_base64|source|content_wo|content_by_host|template"`
	// Copied lets the file pass for a copy of a RemoteSource that has gone.
	Copied bool `json:"copied,omitempty"`
	// SHA256 stands for content that is not inline: the job's attachment, or
	// in an observe, the content to compare with.
	SHA256 string `json:"sha256,omitempty" secret:"always" attr:"same_as=content"`
	// InlineDigest spares the jobs that share a spec from each hashing its content, several times.
	InlineDigest string `json:"-"`
	// Size is that of the attachment's content.
	Size int64 `json:"size,omitempty"`
	// ContentWOVersion tells readers of the log which write-only content is meant.
	ContentWOVersion *int64 `json:"content_wo_version,omitempty" attr:"optional,unadopted"`
	// KeepContent uses the content only to create a missing file.
	KeepContent bool `json:"keep_content,omitempty"`
	// OnlyIfMissing does so too, and also leaves the content to others for good.
	OnlyIfMissing bool `json:"only_if_missing,omitempty" attr:"optional,setting"`
	// ValidateWith is a command that must accept the new content.
	ValidateWith ValidateCommand `json:"validate,omitempty" secret:"command" attr:"optional,setting"`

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

// FileState is what a host holds where a File should be.
type FileState struct {
	Node
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"`
	SHA256   string `json:"sha256,omitempty" secret:"always"`
	Content  []byte `json:"content,omitzero" secret:"reply"`
	// SourceSHA256 is that of the RemoteSource, if it is a file and matters.
	SourceSHA256 string `json:"source_sha256,omitempty" secret:"always"`
	// SHA512 answers a Download that has one.
	SHA512 string `json:"sha512,omitempty" secret:"always"`
	// Public says that everyone on the host may read the file, and pass the directories above it.
	Public bool `json:"public,omitempty"`
	// GuardsLogins says that sshd would refuse every key without the file. Only an undo looks for that.
	GuardsLogins bool `json:"guards_logins,omitempty"`
}

var _ schemas.Fingerprinted = FileState{}

var _ = catalog.Register[File, FileState](catalog.Resource{
	Doc: "A file, written atomically. With no content it only creates the file if need be, and sets its mode and owner. " +
		"If `path` is a symbolic link, the file that it leads to is written.\n\n" +
		"Without `mode`, a file that is there keeps its own. A new one follows the host's umask, but is no more open than its `source`, and is 0600 if it " +
		"comes from `content_wo` or lies in `/etc/cron.d`. " + privateNote + "\n\n" +
		"Destroy deletes a file that the resource created, unless somebody has changed its content. One that it found there or imported stays, with its " +
		"new content. A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Leading:   []string{"path", "source", "mode", "owner", "uid", "group", "gid"},
	Attributes: nodeDocs.With(catalog.Docs{
		"path":           "The absolute path.",
		"content":        "The text, up to 16 MiB. Terraform normalises text to Unicode NFC; where that matters, use `content_base64` or `source`.",
		"content_base64": "Any bytes, up to 16 MiB, in base64.",
		"content_wo": "Text that stays out of the plan, the state and the history. It is written when the file is missing, when the file was edited on " +
			"the host, and when `content_wo_version` changes. Writing another text under the same version is an error.",
		"remote_source": "The absolute path of a file on the same host, which the host copies itself. It is copied again when either differs: in the same " +
			"apply, if this refers to the resource that changes the source. A copy stays as it is if its source is deleted later. " +
			"Without `mode`, a copy is no more open than its source.",
		"only_if_missing": "Write the content only to create the file. Whatever the file holds later is no drift, and other resources may edit it. " +
			"The mode and owner are still managed.",
		"content_by_host":    "A text for each host, by its name as `hosts` or the group has it. Every member needs one.",
		"content_wo_version": "Change this to write a new `content_wo`.",
		"validate":           validateDoc,
	}),
})

var _ interface {
	catalog.Custom[FileState]
	catalog.Confidential
	catalog.Remover
	schemas.CrossChecker
	schemas.Resident
} = File{}

func (File) Kind() string { return "file" }

func (f File) Key() string { return string(f.Path) }

func (f File) Locks() []string { return []string{string(f.Path)} }

func (f File) ContentFile() string { return string(f.Path) }

func (f File) CrossCheck() error {
	if f.Size < 0 || f.Size > schemas.MaxSource {
		return schemas.Invalidf("size", "must be from 0 to the limit of 16 GiB")
	}
	switch {
	case f.RemoteSource == "" || f.Ensure == schemas.Absent:
	case f.SHA256 != "":
		return schemas.Invalidf("remote_source", "conflicts with sha256")
	case f.RemoteSource.Clean() == f.Path.Clean():
		return schemas.Invalidf("remote_source", "is the file itself")
	}
	return nil
}

func (f File) StaysOnHost() bool { return f.RemoteSource != "" }

// Inline reads the content that the spec itself carries, without a copy for each host.
func (f File) Inline() (content io.Reader, size int64) {
	if text := cmp.Or(f.Content, f.ContentWO); text != nil {
		return strings.NewReader(string(*text)), int64(len(*text))
	}
	return bytes.NewReader(f.ContentBase64), int64(len(f.ContentBase64))
}

// HasInline reports whether it carries any, which may be empty.
func (f File) HasInline() bool {
	return f.Content != nil || f.ContentWO != nil || f.ContentBase64 != nil
}

// Digest is the SHA-256 of the wanted content, or empty if any content will do.
func (f File) Digest() string {
	if f.InlineDigest != "" {
		return f.InlineDigest
	}
	if f.ContentBase64 != nil {
		return schemas.Digest(f.ContentBase64)
	}
	if text := cmp.Or(f.Content, f.ContentWO); text != nil {
		return schemas.DigestText(string(*text))
	}
	return f.SHA256
}

// NeedsContent reports whether the file must be written, not just chmodded or chowned.
func (f File) NeedsContent(found FileState) bool {
	if found.Type != schemas.Regular {
		return true
	}
	if f.KeepContent || f.OnlyIfMissing {
		return false
	}
	if f.RemoteSource != "" && found.SourceSHA256 == "" {
		return !f.Copied
	}
	wanted := cmp.Or(f.Digest(), found.SourceSHA256)
	return wanted != "" && wanted != found.SHA256
}

func (f File) Drift(found FileState) []schemas.Drift {
	if found.GuardsLogins {
		return nil
	}
	return f.driftWith(found, f.NeedsContent(found))
}

func (File) Leaves(found FileState) string {
	if found.GuardsLogins {
		return "sshd's RevokedKeys names it, and without it no key could log in"
	}
	return ""
}

func (f File) driftWith(found FileState, contentDiffers bool) []schemas.Drift {
	drift, settled := found.drift(f.Ensure, schemas.Regular)
	if settled {
		return drift
	}
	if contentDiffers {
		drift = append(drift, schemas.DriftContent)
	}
	return append(drift, f.drift(found.Node)...)
}

// ValidateCommand is a shell command in which %s stands for the staged file.
type ValidateCommand string

func (c ValidateCommand) Check() error {
	if !strings.Contains(string(c), "%s") {
		return errors.New(`must hold %s, which stands for the staged file, as in "visudo -cf %s"`)
	}
	return schemas.CheckText(c)
}

const validateDoc = "A command that must accept the new content before it is put in place, with `%s` for the staged file: `visudo -cf %s`."

// WantsContent is the attribute of Wants that no resource may edit a part of.
const WantsContent = "content"

var emptyFile = schemas.FingerprintOf("")

func (s FileState) Fingerprint() string {
	switch {
	case s.Type == schemas.Missing && s.LinkedTo == "":
		return ""
	case s.Type != schemas.Regular || s.LinkedTo != "":
		return "no file"
	}
	return schemas.Fingerprint(s.SHA256)
}

func (f File) Declare(change catalog.Change[FileState]) []schemas.Declaration {
	f.SHA256, f.Content, f.ContentBase64, f.ContentWO = f.Digest(), nil, nil, nil // So it is hashed once.
	return f.declare(change, f.NeedsContent(change.Before), schemas.Fingerprint(cmp.Or(f.Digest(), change.Before.SourceSHA256, emptyFile)))
}

func (f File) declare(change catalog.Change[FileState], written bool, content string) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	file, parents := declareNode(f.Path.Clean(), schemas.Regular, f.Ensure, f.Ownership, found.Node, looked)
	if file.Absent {
		return []schemas.Declaration{file}
	}
	switch digest := f.Digest(); {
	case f.OnlyIfMissing:
	case f.RemoteSource != "":
		file.Wants[WantsContent] = schemas.FingerprintOf("copy of " + f.RemoteSource.Clean())
	case digest != "":
		file.Wants[WantsContent] = schemas.Fingerprint(digest)
	}
	if f.RemoteSource != "" && file.Undo != nil { // Its look at the content stays on the host too.
		file.Undo = schemas.StepOf(File{Path: field.FilePath(file.Thing), Ensure: schemas.Absent, RemoteSource: f.RemoteSource})
	}
	file.Holds = schemas.Fingerprint(found.SHA256)
	if looked && written {
		file.Writes = content
	}
	if written && found.Type == schemas.Regular && found.Size > 0 {
		file.Overwrites = file.Thing
	}
	return append([]schemas.Declaration{file}, parents...)
}

// Admits reports whether the file's content has a line or block that another resource declares, or lacks one that is to be absent.
// Where it cannot tell, as of content that is not inline, it says yes.
func (f File) Admits(part string, absent bool) bool {
	if !f.HasInline() || f.OnlyIfMissing || !strings.Contains(part, "//line:") && !strings.Contains(part, "//block:") {
		return true
	}
	inline, _ := f.Inline()
	content, _ := io.ReadAll(inline) // It is in memory.
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\uFEFF"))) {
		text := strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r")
		marker, marks := ParseMarker(text)
		if strings.HasSuffix(part, "//line:"+schemas.FingerprintOf(text)) || marks && strings.HasSuffix(part, "//"+schemas.ThingIn("", "block", marker.Name)) {
			return !absent
		}
	}
	return absent
}

// WithRemoval keeps the undo, which removes the file too.
func (f File) WithRemoval(*schemas.UndoStep) schemas.Spec { return f }

func (f File) Effects(found FileState, _ catalog.Digester) []schemas.Effect {
	if found.GuardsLogins {
		return []schemas.Effect{{Verb: schemas.Releases, Thing: f.Path.Clean()}}
	}
	effect := nodeEffect(f.Path.Clean(), f.Ensure, f.Ownership, f.ParentOptions, found.Node)
	hasContent := f.HasInline() || f.SHA256 != "" || f.RemoteSource != ""
	effect.Clears = f.Ensure == schemas.Absent || found.Type == schemas.Missing || hasContent && !f.KeepContent && !f.OnlyIfMissing
	effect.Leave(!effect.Clears && !hasContent, "content", "content_base64", "content_wo", "content_wo_version", "sha256", "size", "source",
		"remote_source", "only_if_missing")
	if f.Copied {
		effect.Own = schemas.Fields{"copied": nil} // Another machine may have another file there.
	}
	if f.Ensure != schemas.Absent && f.SHA256 != "" && !f.HasInline() {
		effect.Unkept = []string{"source"}
	}
	return []schemas.Effect{effect}
}
