package resources

import (
	"encoding/base64"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var fileResource = lifecycle.Resource[file, kinds.File, kinds.FileState, fileMemo](lifecycle.Definition{
	Name: "file",
	Description: "A file, written atomically. With no content it only creates the file if need be, and sets its mode and owner. " +
		"If `path` is a symbolic link, the file that it leads to is written.\n\n" +
		"Without `mode`, a file that is there keeps its own. A new one follows the host's umask, but is no more open than its `source`, " +
		"and is 0600 if it comes from `content_wo` or lies in `/etc/cron.d`. " + privateNote + "\n\n" +
		"Destroy deletes a file that the resource created, unless somebody has changed its content. One that it found there or imported stays, with its new content. " +
		"A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Attributes: merged(nodeAttributes, attributes{
		"path": required("The absolute path.", schemas.CheckFilePath),
		"content": importable("The text, up to 16 MiB. Terraform normalises text to Unicode NFC; where that matters, use `content_base64` or `source`.",
			inlineSize, conflictsWith("content_base64", "source", "content_wo", "content_by_host")),
		"content_base64": importable("Any bytes, up to 16 MiB, in base64.", orDigest(checkBase64), conflictsWith("source", "content_wo", "content_by_host")),
		"source": schema.StringAttribute{
			Optional: true, Validators: []validator.String{stringvalidator.LengthAtLeast(1), conflictsWith("content_wo", "content_by_host")},
			MarkdownDescription: "A file of up to 16 GiB on the machine that runs Terraform. It stays out of the state, " +
				"and is refused if it changes between plan and apply.",
		},
		"content_wo": schema.StringAttribute{
			Optional: true, Sensitive: true, WriteOnly: true, Validators: check.String(inlineSize, conflictsWith("content_by_host")),
			MarkdownDescription: "Text that stays out of the plan, the state and the history. It is written when the file is missing, " +
				"when the file was edited on the host, and when `content_wo_version` changes. Writing another text under the same version is an error.",
		},
		"content_by_host": schema.MapAttribute{
			Optional: true, ElementType: types.StringType,
			Validators:          []validator.Map{mapvalidator.NoNullValues(), mapvalidator.ValueStringsAre(check.String(inlineSize)...)},
			MarkdownDescription: "A text for each host, by its name as `hosts` or the group has it. Every member needs one.",
		},
		"content_wo_version": schema.Int64Attribute{Optional: true, MarkdownDescription: "Change this to write a new `content_wo`."},
		"backup":             flag("`false` overwrites content that this provider did not write without [keeping a copy](../guides/lifecycle.md#backups) on the host."),
		"validate":           validateAttribute,
		"sha256":             computedText("The digest of the content, in hex. Null if the content is write-only, by host or not managed."),
	}),
})

const privateNote = "What a refresh or an import finds in a file that not everyone on the host may read " +
	"is shown as a [digest](../guides/hosts.md#private-content)."

var validateAttribute = optional("A command that must accept the new content before it is put in place, "+
	"with `%s` for the staged file: `visudo -cf %s`.", kinds.CheckValidate)

type file struct {
	node
	Content          types.String `tfsdk:"content"`
	ContentBase64    types.String `tfsdk:"content_base64"`
	Source           types.String `tfsdk:"source"`
	ContentWO        types.String `tfsdk:"content_wo"`
	ContentWOVersion types.Int64  `tfsdk:"content_wo_version"`
	ContentByHost    types.Map    `tfsdk:"content_by_host"`
	Validate         types.String `tfsdk:"validate"`
	Backup           types.Bool   `tfsdk:"backup"`
	SHA256           types.String `tfsdk:"sha256"`

	// loaded is set during an apply of a Source.
	loaded loadedSource
}

type fileMemo struct {
	// Witness recognises the write-only content that was written as Version.
	Witness string `json:"witness,omitempty"`
	Version *int64 `json:"version,omitempty"`
}

func checkBase64(text string) error {
	content, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return errors.New("is not base64; make it with filebase64() or base64encode()")
	}
	return kinds.CheckInlineSize(len(content))
}

func (f *file) Plan(plan *lifecycle.Planning, prior *file) {
	var applied types.String
	if prior != nil {
		f.plan(plan, prior.node)
		applied = prior.SHA256
	}
	switch {
	case ensureOf(f.Ensure) == schemas.Absent || f.Content.IsNull() && f.ContentBase64.IsNull() && f.Source.IsNull():
		f.SHA256 = types.StringNull()
	case f.Ensure.IsUnknown() || f.Content.IsUnknown() || f.ContentBase64.IsUnknown() || f.Source.IsUnknown():
		f.SHA256 = types.StringUnknown()
	case isDigest(f.Content) || isDigest(f.ContentBase64):
		f.SHA256 = applied
	case f.Source.IsNull():
		f.SHA256 = types.StringValue(f.inline().Digest())
	default:
		f.SHA256 = planSource(plan, f.Source, applied, digestFile)
	}
}

// inline is a spec with only the content that is in the attributes.
func (f *file) inline() kinds.File {
	spec := kinds.File{Content: f.Content.ValueStringPointer(), ContentWO: f.ContentWO.ValueStringPointer()}
	if isDigest(f.ContentBase64) {
		spec.ContentBase64 = []byte(f.ContentBase64.ValueString()) // No host has that, so a refresh fetches what it has.
	} else if !f.ContentBase64.IsNull() {
		spec.ContentBase64, _ = base64.StdEncoding.DecodeString(f.ContentBase64.ValueString()) // It has passed checkBase64.
	}
	return spec
}

func (f *file) Contents() (string, []string) {
	return f.Path.ValueString(), []string{"content", "content_base64", "sha256"}
}

func (f *file) Variants() (string, map[string]string) {
	if !isKnown(f.ContentByHost) || ensureOf(f.Ensure) == schemas.Absent {
		return "", nil
	}
	return "content_by_host", textsByKey(f.ContentByHost)
}

// watchesWriteOnly reports whether the file was last written from content_wo, which the state does not show.
func (f *file) watchesWriteOnly(memo fileMemo) bool {
	return memo.Witness != "" && f.SHA256.IsNull() && f.ContentByHost.IsNull() && ensureOf(f.Ensure) != schemas.Absent
}

func (f *file) Want(on lifecycle.On[fileMemo]) (kinds.File, lifecycle.Need) {
	if ensureOf(f.Ensure) == schemas.Absent {
		return kinds.File{Path: f.Path.ValueString(), Ensure: schemas.Absent}, lifecycle.IfDifferent
	}
	spec, need := f.inline(), lifecycle.IfDifferent
	if on.Variant != nil {
		spec.Content = on.Variant
	}
	if !f.Source.IsNull() {
		spec.SHA256 = f.SHA256.ValueString()
		f.loaded.addTo(&spec)
	}
	if on.Purpose == lifecycle.Apply {
		spec.ValidateWith, spec.ContentWOVersion = f.Validate.ValueString(), f.ContentWOVersion.ValueInt64Pointer()
		spec.KeepContent = f.watchesWriteOnly(on.Memo) && types.Int64PointerValue(on.Memo.Version).Equal(f.ContentWOVersion) &&
			!slices.Contains(on.Drift, "content")
		if spec.ContentWO != nil && !spec.KeepContent {
			need = lifecycle.Now
		}
	} else {
		// A digest is enough to compare with.
		all := on.Purpose == lifecycle.Import
		shown := all && f.Source.IsNull() || !on.Fleet && on.Variant == nil && spec.Inline() != nil
		report := kinds.FileReport{Digest: all || f.watchesWriteOnly(on.Memo), Content: shown, Names: all}
		spec = kinds.File{SHA256: spec.Digest(), Report: report}
	}
	spec.Path, spec.Ownership, spec.Parentage = f.Path.ValueString(), f.ownership(), f.parentage(on.Purpose)
	return spec, need
}

func (*file) Remember(on lifecycle.On[fileMemo], done lifecycle.Done[kinds.File, kinds.FileState]) fileMemo {
	memo := on.Memo
	switch {
	case done.Failed:
	case done.Spec.ContentWO == nil:
		memo.Witness, memo.Version = "", nil
	case !done.Spec.KeepContent || done.Before.Type == schemas.Missing:
		memo.Witness, memo.Version = witness(on.Salt, done.After.SHA256), done.Spec.ContentWOVersion
	}
	return memo
}

func (f *file) Inspect(on lifecycle.On[fileMemo], found kinds.FileState) []string {
	if f.watchesWriteOnly(on.Memo) && found.Type == schemas.Regular && witness(on.Salt, found.SHA256) != on.Memo.Witness {
		return []string{"content"}
	}
	return nil
}

func (f *file) Show(on lifecycle.On[fileMemo], found kinds.FileState) {
	if !f.show(on.Purpose, found.Node, schemas.Regular) {
		return
	}
	if !f.SHA256.IsNull() || found.Content != nil || on.Purpose == lifecycle.Import && !f.Source.IsNull() {
		f.SHA256 = types.StringValue(found.SHA256)
	}
	switch {
	case found.Content == nil: // As wanted, or too large to show.
	case isText(found.Content) && f.ContentBase64.IsNull():
		f.Content = types.StringValue(string(found.Content))
	case f.Content.IsNull():
		f.ContentBase64 = types.StringValue(base64.StdEncoding.EncodeToString(found.Content))
	}
}
