package resources

import (
	"fmt"
	"io"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var dirResource = lifecycle.Resource[dir, kinds.Dir, kinds.DirState, dirMemo](lifecycle.Definition{
	Name: "dir",
	Description: "A directory, with its mode and owner. With `source`, it is also given a [tree of files](../guides/trees.md), " +
		"of which only what differs is sent. Its other contents are not managed, unless `purge` is set.\n\n" +
		"Destroy deletes what `source` added. It deletes a directory that the resource created, " +
		"unless another resource declares something in it, or it has other contents and `recursive` is not set. A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Attributes: merged(nodeAttributes, attributes{
		"path": required("The absolute path.", schemas.CheckPath),
		"recursive": flag("Let `ensure = \"absent\"` and destroy delete the contents too. A host that is dropped keeps them. " +
			"Links are never followed, and `/` is refused."),
		"source": optional("A directory on the machine that runs Terraform, of up to 100,000 entries and 16 GiB. Its contents go into `path`, "+
			"with the owner and group of that. They stay out of the state, and are refused if they change between plan and apply. "+
			"If it is unset again, they stay until the destroy.", checkLocalPath),
		"purge": flag("Delete all in `path` that `source` lacks and no other resource declares. Links are never followed, other mounts are left alone, and `/` is refused."),
		"file_mode": optional("The mode of the files from `source`. By default it is `0644`, less the rights to read that a file lacks in `source` "+
			"or on the host. One that is executable in `source` may be run by all who may read it.", checkMode, needsSource),
		"dir_mode": optional("The mode of the directories from `source`. By default it is `0755`, less the rights that one lacks in `source`, "+
			"and those that were there keep theirs.", checkMode, needsSource),
		"sha256": computedText("A digest of the names, contents and modes in `source`, in hex. Null without one."),
	}),
})

var needsSource = stringvalidator.AlsoRequires(check.Siblings("source")...)

type dir struct {
	node
	treeSource
	Recursive types.Bool   `tfsdk:"recursive"`
	Purge     types.Bool   `tfsdk:"purge"`
	FileMode  types.String `tfsdk:"file_mode"`
	DirMode   types.String `tfsdk:"dir_mode"`
}

type dirMemo struct {
	// Filled says that the host may have a tree from this resource, even if that has no source any more.
	Filled bool `json:"filled,omitempty"`
}

// dirRecord serves every directory, since a path has only one source.
const dirRecord = "dir"

func (d *dir) hasTree() bool { return !d.Source.IsNull() && ensureOf(d.Ensure) != schemas.Absent }

func (d *dir) sourceModes() sourceModes {
	return sourceModes{ofFiles: d.FileMode.IsNull(), ofDirs: d.DirMode.IsNull()}
}

func (d *dir) Plan(plan *lifecycle.Planning, prior *dir) {
	var applied types.String
	if prior != nil {
		d.plan(plan, prior.node)
		applied = prior.SHA256
	}
	switch {
	case !d.hasTree():
		d.SHA256 = types.StringNull()
	case d.Ensure.IsUnknown() || d.Source.IsUnknown() || d.FileMode.IsUnknown() || d.DirMode.IsUnknown():
		d.SHA256 = types.StringUnknown()
	default:
		d.SHA256 = planSource(plan, d.Source, applied, func(written string) (string, error) {
			source, err := readLocalTree(written, d.sourceModes())
			return source.digest, err
		})
	}
}

func (d *dir) Load(dataDir string) (func() (io.ReadCloser, error), error) {
	if !d.hasTree() {
		return nil, nil
	}
	source, err := readLocalTree(d.Source.ValueString(), d.sourceModes())
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	return d.load(dataDir, source)
}

func (d *dir) Want(on lifecycle.On[dirMemo]) (kinds.Dir, lifecycle.Need) {
	spec := kinds.Dir{
		Path: d.Path.ValueString(), Ensure: ensureOf(d.Ensure), Ownership: d.ownership(), Parentage: d.parentage(on.Purpose),
		Recursive: d.Recursive.ValueBool(), Report: kinds.DirReport{Names: on.Purpose == lifecycle.Import},
	}
	if spec.Ensure != schemas.Absent {
		spec.Purge, spec.FileMode, spec.DirMode = d.Purge.ValueBool(), modeOf(d.FileMode), modeOf(d.DirMode)
	} else if on.Memo.Filled {
		spec.Tree = kinds.Tree{Record: dirRecord, Withdraw: kinds.WithdrawAll}
	}
	if d.hasTree() {
		spec.Tree = d.tree(dirRecord)
	}
	return spec, lifecycle.IfDifferent
}

func (*dir) Remember(on lifecycle.On[dirMemo], done lifecycle.Done[kinds.Dir, kinds.DirState]) dirMemo {
	withdrawn := done.Spec.Withdraw != "" && !done.Failed
	return dirMemo{done.Spec.IsPlaced() || on.Memo.Filled && !withdrawn}
}

func (d *dir) IsIrreversible() bool { return d.Recursive.ValueBool() }

func (d *dir) Show(on lifecycle.On[dirMemo], found kinds.DirState) {
	if hadTree := d.hasTree(); d.show(on.Purpose, found.Node, schemas.Directory) && hadTree {
		d.showTree(found.TreeState)
	}
}
