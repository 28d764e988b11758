package resources

import (
	"slices"
	"unicode/utf8"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

var fileDocs = templateDocs.With(catalog.Docs{
	"source": "A file of up to 16 GiB on the machine that runs Terraform. It stays out of the state, and is refused if it changes between plan and apply.",
	"backup": "`false` overwrites content that this provider did not write without [keeping a copy](../guides/lifecycle.md#backups) on the host.",
	"sha256": "The digest of the content, in hex. Null if the content is write-only, by host, from a template or `remote_source`, or not managed.",
})

type file struct {
	declare.Base[kinds.File, kinds.FileState, fileMemo]
	Source localPath `json:"source" attr:"optional,conflicts=content_wo|content_by_host"`
	Backup *bool     `json:"backup" attr:"optional"`
	SHA256 string    `json:"sha256" attr:"computed,private"`
	fileTemplate

	// loaded is set during an apply of a Source.
	loaded loadedSource
}

type fileMemo struct {
	secretMemo
	// Source and Copy recognise the remote source that was last copied, and its content then.
	Source string `json:"source,omitempty"`
	Copy   string `json:"copy,omitempty"`
}

func copyMemo(salt string, source field.FilePath, digest string) fileMemo {
	return fileMemo{Source: schemas.FingerprintOf(source.Clean()), Copy: schemas.FingerprintOf(salt + digest)}
}

func (f *file) Follows() string {
	if f.Spec.RemoteSource == "" || f.Spec.OnlyIfMissing || f.IsAbsent() {
		return ""
	}
	return f.Spec.RemoteSource.Clean()
}

func (f *file) Plan(plan *lifecycle.Planning) {
	f.Base.Plan(plan)
	f.planTemplate()
	switch {
	case f.IsAbsent() || f.IsNull("content", "content_base64", "source"):
	case !f.IsKnown("ensure", "content", "content_base64", "source"):
		f.SetUnknown("sha256")
	case f.Source != "":
		f.SetUnknown("sha256")
		f.SHA256 = planSource(plan, f.Source, digestFile)
	case f.Spec.Content != nil && schemas.IsPrivateDigest(string(*f.Spec.Content)), schemas.IsPrivateDigest(string(f.Spec.ContentBase64)):
		f.SHA256 = plan.Prior.Text("sha256")
	default:
		f.SHA256 = f.Spec.Digest()
	}
}

// watchesWriteOnly reports whether the file was last written from content_wo, which the state does not show.
func (f *file) watchesWriteOnly(memo fileMemo) bool {
	return memo.Verifier != "" && f.IsNull("sha256", "content_by_host", "template", "remote_source") && !f.IsAbsent() && !f.Spec.OnlyIfMissing
}

func (f *file) ToSpec(on lifecycle.On[fileMemo]) (kinds.File, lifecycle.Need) {
	if f.IsAbsent() {
		return kinds.File{Path: f.Spec.Path, Ensure: schemas.Absent}, lifecycle.IfDifferent
	}
	spec, need := f.Base.ToSpec(on)
	spec.Ensure, spec.MaxMode = "", f.loaded.maxMode
	if f.Source != "" {
		spec.SHA256, spec.Size = f.SHA256, f.loaded.size
		if f.loaded.content != nil {
			spec.ContentBase64, spec.SHA256 = f.loaded.content, ""
		}
	}
	all := on.Purpose == lifecycle.Import
	if on.Purpose != lifecycle.Apply && spec.OnlyIfMissing && !all {
		return kinds.File{Path: spec.Path, Ownership: spec.Ownership}, need
	}
	if on.Purpose != lifecycle.Apply && spec.RemoteSource != "" { // If the source has gone, the Inspector judges the copy.
		return kinds.File{Path: spec.Path, Ownership: spec.Ownership, RemoteSource: spec.RemoteSource, Copied: true}, need
	}
	if on.Purpose != lifecycle.Apply { // A digest is enough to compare with.
		shown := all && f.Source == "" || !on.Fleet && on.Variant == nil && spec.HasInline()
		report := kinds.FileReport{Digest: all || f.watchesWriteOnly(on.Memo), Content: shown, Names: all}
		return kinds.File{Path: spec.Path, Ownership: spec.Ownership, SHA256: spec.Digest(), Report: report}, need
	}
	intact := !slices.Contains(on.Drift, schemas.DriftContent)
	spec.Copied = intact && on.Memo.Source == schemas.FingerprintOf(f.Follows())
	spec.KeepContent = intact && f.watchesWriteOnly(on.Memo) && on.Memo.verifierOf(spec.ContentWOVersion) != ""
	if spec.ContentWO != nil && !spec.KeepContent && !spec.OnlyIfMissing {
		need = lifecycle.Now
	}
	return spec, need
}

func (*file) Remember(on lifecycle.On[fileMemo], done lifecycle.Done[kinds.File, kinds.FileState]) fileMemo {
	switch {
	case done.Failed:
	case done.Spec.RemoteSource != "" && !done.Spec.OnlyIfMissing:
		return copyMemo(on.Salt, done.Spec.RemoteSource, done.After.SHA256)
	case done.Spec.ContentWO == nil || done.Spec.OnlyIfMissing:
		return fileMemo{}
	case !done.Spec.KeepContent || done.Before.Type == schemas.Missing:
		return fileMemo{secretMemo: secretMemo{lifecycle.Verifier(on.Salt, done.After.SHA256), done.Spec.ContentWOVersion}}
	}
	return on.Memo
}

func (f *file) Secret(memo fileMemo) lifecycle.Secret {
	if f.Spec.ContentWO == nil || f.IsAbsent() || f.Spec.OnlyIfMissing {
		return lifecycle.Secret{}
	}
	return lifecycle.Secret{Attribute: "content_wo", Drift: schemas.DriftContent, Digest: f.Spec.Digest(), Verifier: memo.verifierOf(f.Spec.ContentWOVersion)}
}

func (f *file) Inspector(on lifecycle.On[fileMemo]) func(kinds.FileState) []schemas.Drift {
	if f.Follows() != "" {
		return func(found kinds.FileState) []schemas.Drift {
			if found.Type == schemas.Regular && found.SourceSHA256 == "" && on.Memo != copyMemo(on.Salt, f.Spec.RemoteSource, found.SHA256) {
				return []schemas.Drift{schemas.DriftContent}
			}
			return nil
		}
	}
	if !f.watchesWriteOnly(on.Memo) {
		return nil
	}
	return func(found kinds.FileState) []schemas.Drift {
		if found.Type != schemas.Regular {
			return nil
		}
		return on.Memo.drift(on.Salt, found.SHA256, schemas.DriftContent)
	}
}

func (f *file) FromState(on lifecycle.On[fileMemo], found kinds.FileState) {
	if !showNode(on.Purpose, &f.Spec.Ensure, &f.Spec.Ownership, found.Node, schemas.Regular) || f.Spec.OnlyIfMissing && on.Purpose != lifecycle.Import {
		return
	}
	if f.SHA256 != "" || found.Content != nil || on.Purpose == lifecycle.Import && f.Source != "" {
		f.SHA256 = found.SHA256
	}
	switch {
	case found.Content == nil: // As wanted, or too large to show.
	case declare.IsText(found.Content) && f.Spec.ContentBase64 == nil:
		f.Spec.Content = new(field.Content(found.Content))
	case f.Spec.Content == nil:
		f.Spec.ContentBase64 = found.Content
	}
}

type fileAnswer struct {
	nodeAnswer
	Content       *string `json:"content"`
	ContentBase64 []byte  `json:"content_base64"`
	SHA256        string  `json:"sha256"`
	Size          int64   `json:"size" attr:"never_null"`
}

var fileData = query.Data[kinds.File, kinds.File, kinds.FileState, *fileAnswer]{
	Name: "file",
	DataSource: catalog.DataSource{Doc: "Reads a file. Its content ends up in the state.", Inputs: nodeInputs, Outputs: nodeOutputs.With(catalog.Docs{
		"content":        "The text, which Terraform normalises to Unicode NFC. Null if it is not UTF-8, or larger than 16 MiB.",
		"content_base64": "The exact bytes, in base64. Null if the file is larger than 16 MiB.",
		"sha256":         "The digest of the content, in hex.",
		"size":           "The size in bytes.",
	})},
	Ask: func(q kinds.File) kinds.File {
		return kinds.File{Path: q.Path, Report: kinds.FileReport{Digest: true, Content: true, Names: true}}
	},
	Answer: func(_ kinds.File, found kinds.FileState, warn func(string)) (*fileAnswer, error) {
		if found.Type != schemas.Regular {
			return nil, checkType(found.Node, schemas.Regular)
		}
		answer := &fileAnswer{nodeAnswer: nodeAnswer{true, found.Owned}, ContentBase64: found.Content, SHA256: found.SHA256, Size: found.Size}
		if found.Content == nil {
			warn("is larger than the limit of 16 MiB for inline content, so content and content_base64 are null")
		} else if utf8.Valid(found.Content) {
			answer.Content = new(string(found.Content))
		}
		return answer, nil
	},
}
