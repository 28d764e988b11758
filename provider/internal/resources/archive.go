package resources

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

var archiveResource = lifecycle.Resource[archive, kinds.Archive, kinds.ArchiveState, archiveMemo](lifecycle.Definition{
	Name: "archive",
	Description: "The [contents](../guides/trees.md) of a zip or tar file, unpacked into a directory. A tar file may be compressed with gzip, bzip2, xz or zstd. " +
		"An archive that is damaged, or has an entry that would land outside `path`, is refused before anything changes. " +
		"Another archive changes only the files that differ, and removes those that it lacks.\n\n" +
		"Destroy deletes the files that the resource added, and the directories that it created if they are then empty. " +
		"A change of `path` replaces the resource. It cannot be imported; applied over the same files, it leaves them as they are.",
	Attributes: attributes{
		"path": required("The absolute path of the directory. It is created with its parents if need be, and may hold other things.", schemas.CheckPath),
		"source": optional("An archive on the machine that runs Terraform. It stays out of the state, and is refused if it changes between plan and apply.",
			checkLocalPath, stringvalidator.ExactlyOneOf(check.Siblings("remote_source")...)),
		"remote_source": optional("The absolute path of an archive on the host, in place of `source`. It is unpacked again when it changes: "+
			"in the same apply, if this refers to the `system_download` or `system_file` that changes it.", schemas.CheckFilePath),
		"strip_components": schema.Int64Attribute{
			Optional: true, Validators: []validator.Int64{int64validator.Between(0, schemas.MaxPath)},
			MarkdownDescription: "How many leading directories to drop from each name, as tar does. A leading `./` counts as one.",
		},
		"owner": optional("The owner of all that is unpacked, and of a `path` that the resource creates, by name or id. "+
			"Directories that were there keep theirs. The archive's own owners are never used.", checkNameOrID),
		"uid":    accountID("The owner's id, in place of `owner`.", "owner"),
		"group":  optional("Their group, by name or id.", checkNameOrID),
		"gid":    accountID("The group's id, in place of `group`.", "group"),
		"sha256": computedText("The digest of `source`, in hex. Null with `remote_source`."),
	},
})

type archive struct {
	treeSource
	Path            types.String `tfsdk:"path"`
	RemoteSource    types.String `tfsdk:"remote_source"`
	StripComponents types.Int64  `tfsdk:"strip_components"`
	Owner           types.String `tfsdk:"owner"`
	UID             types.Int64  `tfsdk:"uid"`
	Group           types.String `tfsdk:"group"`
	GID             types.Int64  `tfsdk:"gid"`
}

// nameOrID reads an owner or a group as tar and chown do.
func nameOrID(written string) (name string, id *int64) {
	if number, err := strconv.ParseUint(written, 10, 32); err == nil && number <= schemas.MaxID {
		return "", new(int64(number))
	}
	return written, nil
}

func checkNameOrID(written string) error {
	if _, id := nameOrID(written); id != nil {
		return nil
	}
	return schemas.CheckAccountName(written)
}

type archiveMemo struct {
	// Created says that the directory is our doing.
	Created bool `json:"created,omitempty"`
	// Record stays what it first was, so that a later archive supersedes the earlier.
	Record string `json:"record,omitempty"`
}

func (a *archive) Key() types.String { return plainPath(a.Path) }

func (a *archive) Identity() string { return cmp.Or(a.Source.ValueString(), a.Follows()) }

func (a *archive) Follows() string { return plainPath(a.RemoteSource).ValueString() }

func (a *archive) Plan(plan *lifecycle.Planning, prior *archive) {
	if prior == nil {
		prior = &archive{}
	} else {
		plan.ReplaceIfChanged("path", a.Key(), prior.Key())
	}
	if a.SHA256 = a.Source; !isKnown(a.Source) {
		return
	}
	a.SHA256 = planSource(plan, a.Source, prior.SHA256, digestFile)
	// Unpacking is slow, so an archive that is applied already is not checked again.
	vetted := a.SHA256.Equal(prior.SHA256) && a.StripComponents.Equal(prior.StripComponents)
	if !vetted && isKnown(a.SHA256) && !a.StripComponents.IsUnknown() {
		if _, err := a.read(); err != nil {
			plan.Diagnostics.Append(check.Invalid(path.Root("source"), err))
		}
	}
}

// archives spares the instances that share an archive, and their plans and applies, from each reading it.
var archives sync.Map

func (a *archive) read() (localTree, error) {
	source, err := findSource(a.Source.ValueString())
	if err != nil {
		return localTree{}, err
	}
	type reading struct {
		localFile
		strip int
	}
	key := reading{source, int(a.StripComponents.ValueInt64())}
	read, _ := archives.LoadOrStore(key, sync.OnceValues(func() (localTree, error) { return source.readArchive(key.strip) }))
	found, err := read.(func() (localTree, error))()
	if err != nil {
		return found, fmt.Errorf("%s: %w", a.Source.ValueString(), err)
	}
	return found, nil
}

func (l localFile) readArchive(strip int) (localTree, error) {
	ctx := context.Background()
	with := func(use func(*io.SectionReader) error) error {
		file, err := os.Open(l.path)
		if err != nil {
			return err
		}
		defer file.Close()
		return use(io.NewSectionReader(file, 0, l.size))
	}
	var listed *tree.Archive
	err := with(func(file *io.SectionReader) (err error) {
		listed, err = tree.ReadArchive(ctx, file, strip)
		return err
	})
	if err != nil {
		return localTree{}, err
	}
	digest, err := l.digest()
	return localTree{digest, listed.Manifest, func(offer func(string, tree.Opener) error) error {
		return with(func(file *io.SectionReader) error { return listed.Contents(ctx, file)(offer) })
	}}, err
}

func (a *archive) Load(dataDir string) (func() (io.ReadCloser, error), error) {
	if a.Source.IsNull() {
		a.SHA256 = types.StringNull()
		return nil, nil
	}
	source, err := a.read()
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	return a.load(dataDir, source)
}

func (a *archive) Want(on lifecycle.On[archiveMemo]) (kinds.Archive, lifecycle.Need) {
	// Not a random name: the resource that continues this one has no memo, and must find its record.
	record := cmp.Or(on.Memo.Record, schemas.Digest([]byte(a.Identity()))[:12])
	owner, uid := nameOrID(a.Owner.ValueString())
	group, gid := nameOrID(a.Group.ValueString())
	return kinds.Archive{
		Path: a.Path.ValueString(), RemoteSource: a.Follows(), StripComponents: a.StripComponents.ValueInt64(),
		Owner: owner, UID: cmp.Or(uid, knownID(a.UID)), Group: group, GID: cmp.Or(gid, knownID(a.GID)),
		OwnsPath: on.Memo.Created, Tree: a.tree(record),
	}, lifecycle.IfDifferent
}

func (*archive) Remember(on lifecycle.On[archiveMemo], done lifecycle.Done[kinds.Archive, kinds.ArchiveState]) archiveMemo {
	return archiveMemo{on.Memo.Created || done.Made, done.Spec.Record}
}

func (a *archive) Show(_ lifecycle.On[archiveMemo], found kinds.ArchiveState) {
	if !a.Source.IsNull() {
		a.showTree(found.TreeState)
	}
}
