package resources

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

type download struct {
	declare.Base[kinds.Download, kinds.FileState, downloadMemo]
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
	d.Spec.Path, d.Spec.URL = field.FilePath(key[:at]), kinds.DownloadURL(key[at+1:])
	return nil
}

// isUnpinned reports whether only the memo says what the content should be.
func (d *download) isUnpinned() bool { return d.IsNull("sha256", "sha512") && !d.IsAbsent() }

func (d *download) ToSpec(on lifecycle.On[downloadMemo]) (kinds.Download, lifecycle.Need) {
	if d.IsAbsent() {
		return kinds.Download{Path: d.Spec.Path, Ensure: schemas.Absent}, lifecycle.IfDifferent
	}
	spec, need := d.Base.ToSpec(on)
	spec.Ensure, spec.SHA256, spec.ReportNames = "", kinds.Checksum(spec.SHA256.Hex()), on.Purpose == lifecycle.Import
	if written := string(d.Spec.SHA256); schemas.IsPrivateDigest(written) {
		spec.SHA256 = kinds.Checksum(schemas.Digest([]byte(written))) // No host has that, so a refresh shows what it has.
	}
	spec.SHA512 = kinds.LongChecksum(spec.SHA512.Hex())
	if written := string(d.Spec.SHA512); schemas.IsPrivateDigest(written) {
		spec.SHA512 = kinds.LongChecksum(strings.Repeat(schemas.DigestText(written), 2))
	}
	stale := on.Memo.Source != schemas.Digest([]byte(spec.URL)) || slices.Contains(on.Drift, schemas.DriftContent)
	if spec.Refetch = on.Purpose == lifecycle.Apply && d.isUnpinned() && stale; spec.Refetch {
		need = lifecycle.Now
	}
	return spec, need
}

func (*download) Remember(on lifecycle.On[downloadMemo], done lifecycle.Done[kinds.Download, kinds.FileState]) downloadMemo {
	memo, spec := on.Memo, done.Spec
	if !done.Failed && (spec.Refetch || spec.IsPinned() || done.Before.Type == schemas.Missing || on.Purpose == lifecycle.Import) {
		memo.Source, memo.Content = schemas.Digest([]byte(spec.URL)), done.After.SHA256
	}
	return memo
}

// Occasion is empty for a repair, which is due however often the URL has been fetched.
func (d *download) Occasion(on lifecycle.On[downloadMemo]) string {
	if len(on.Drift) > 0 {
		return ""
	}
	return schemas.FingerprintOf(fmt.Sprintf("%s %s%s %s", d.Spec.URL, d.Spec.SHA256, d.Spec.SHA512, d.Spec.Ensure))
}

func (d *download) Inspector(on lifecycle.On[downloadMemo]) func(kinds.FileState) []schemas.Drift {
	if !d.isUnpinned() || on.Memo.Content == "" {
		return nil
	}
	return func(found kinds.FileState) []schemas.Drift {
		if found.Type == schemas.Regular && found.SHA256 != on.Memo.Content {
			return []schemas.Drift{schemas.DriftContent}
		}
		return nil
	}
}

func (d *download) FromState(on lifecycle.On[downloadMemo], found kinds.FileState) {
	if !showNode(on.Purpose, &d.Spec.Ensure, &d.Spec.Ownership, found.Node, schemas.Regular) {
		return
	}
	if (d.Spec.SHA256 != "" || on.Purpose == lifecycle.Import) && d.Spec.SHA256.Hex() != found.SHA256 {
		d.Spec.SHA256 = kinds.Checksum(found.SHA256)
	}
	if d.Spec.SHA512.Hex() != found.SHA512 {
		d.Spec.SHA512 = kinds.LongChecksum(found.SHA512)
	}
}
