package resources

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var downloadResource = lifecycle.Resource[download, kinds.Download, kinds.FileState, downloadMemo](lifecycle.Definition{
	Name: "download",
	Description: "A file of up to 16 GiB that the host fetches with `curl` or `wget`. It is checked, given its mode and owner, and then " +
		"put in place in one step; any failure leaves the old file. Certificates are verified, against the host's own authorities. " +
		"A plan never asks the server. What a server compresses with `Content-Encoding: gzip` is unpacked, " +
		"unless it has the given `sha256` as it was sent or, without one, is named or typed as a gzip file.\n\n" +
		"Destroy deletes a file that the resource created, unless somebody has changed its content. One that it found there or imported stays, with its new content. " +
		"A change of `path` replaces the resource.",
	ImportKey: "PATH:URL",
	Attributes: merged(nodeAttributes, attributes{
		"path": required("The absolute path of the file.", schemas.CheckFilePath),
		"url": schema.StringAttribute{
			Required: true, Validators: []validator.String{check.Discreetly(kinds.CheckDownloadURL)},
			MarkdownDescription: "An `https://` or `http://` URL; redirects are followed. Credentials in it stay out of the host's process list, " +
				"the history and errors, but not out of the state; to keep them out of the plan, take them from a sensitive variable. " +
				"With credentials, a host needs more than BusyBox's `wget`.",
		},
		"sha256": importable("The digest that the content must have, in hex. A file that has it is not fetched again, whatever `url` says. "+
			"Unset, the file is fetched at first, when `url` changes, and when it was edited or deleted on the host; "+
			"a change on the server goes unnoticed.", orDigest(kinds.CheckSHA256)),
	}),
})

type download struct {
	node
	URL    types.String `tfsdk:"url"`
	SHA256 types.String `tfsdk:"sha256"`
}

type downloadMemo struct {
	// Source is the digest of the URL that the file came from, and Content that of the file then.
	Source  string `json:"source,omitempty"`
	Content string `json:"content,omitempty"`
}

func (d *download) Import(key string) error {
	at := strings.Index(strings.ToLower(key), ":http")
	if at < 0 {
		return errors.New("the URL is missing")
	}
	d.Path, d.URL = types.StringValue(key[:at]), types.StringValue(key[at+1:])
	return nil
}

func (d *download) Plan(plan *lifecycle.Planning, prior *download) {
	if prior != nil {
		d.plan(plan, prior.node)
	}
}

func (d *download) Contents() (string, []string) { return d.Path.ValueString(), []string{"sha256"} }

// isUnpinned reports whether only the memo says what the content should be.
func (d *download) isUnpinned() bool {
	return d.SHA256.IsNull() && ensureOf(d.Ensure) != schemas.Absent
}

func (d *download) Want(on lifecycle.On[downloadMemo]) (kinds.Download, lifecycle.Need) {
	if ensureOf(d.Ensure) == schemas.Absent {
		return kinds.Download{Path: d.Path.ValueString(), Ensure: schemas.Absent}, lifecycle.IfDifferent
	}
	spec := kinds.Download{
		URL: d.URL.ValueString(), Path: d.Path.ValueString(), SHA256: kinds.PlainSHA256(d.SHA256.ValueString()),
		Ownership: d.ownership(), Parentage: d.parentage(on.Purpose), ReportNames: on.Purpose == lifecycle.Import,
	}
	if isDigest(d.SHA256) {
		spec.SHA256 = schemas.Digest([]byte(d.SHA256.ValueString())) // No host has that, so a refresh shows what it has.
	}
	stale := on.Memo.Source != schemas.Digest([]byte(spec.URL)) || slices.Contains(on.Drift, "content")
	if spec.Refetch = on.Purpose == lifecycle.Apply && d.isUnpinned() && stale; spec.Refetch {
		return spec, lifecycle.Now
	}
	return spec, lifecycle.IfDifferent
}

func (*download) Remember(on lifecycle.On[downloadMemo], done lifecycle.Done[kinds.Download, kinds.FileState]) downloadMemo {
	memo, spec := on.Memo, done.Spec
	if !done.Failed && (spec.Refetch || spec.SHA256 != "" || done.Before.Type == schemas.Missing || on.Purpose == lifecycle.Import) {
		memo.Source, memo.Content = schemas.Digest([]byte(spec.URL)), done.After.SHA256
	}
	return memo
}

// Occasion is empty for a repair, which is due however often the URL has been fetched.
func (d *download) Occasion(on lifecycle.On[downloadMemo]) string {
	if len(on.Drift) > 0 {
		return ""
	}
	return schemas.Fingerprint(schemas.Digest([]byte(d.URL.ValueString() + " " + d.SHA256.ValueString() + " " + d.Ensure.ValueString())))
}

func (d *download) Inspect(on lifecycle.On[downloadMemo], found kinds.FileState) []string {
	if d.isUnpinned() && on.Memo.Content != "" && found.Type == schemas.Regular && found.SHA256 != on.Memo.Content {
		return []string{"content"}
	}
	return nil
}

func (d *download) Show(on lifecycle.On[downloadMemo], found kinds.FileState) {
	pinned := !d.SHA256.IsNull() || on.Purpose == lifecycle.Import
	if d.show(on.Purpose, found.Node, schemas.Regular) && pinned && kinds.PlainSHA256(d.SHA256.ValueString()) != found.SHA256 {
		d.SHA256 = types.StringValue(found.SHA256)
	}
}
