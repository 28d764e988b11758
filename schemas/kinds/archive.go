package kinds

import (
	"cmp"
	"fmt"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Archive is the contents of a tar or zip file, unpacked beneath a directory.
// The submitter lists its own archive in the Tree; a worker reads a RemoteSource.
type Archive struct {
	Path field.Path `json:"path" attr:"required,key"`
	// RemoteSource is the archive's path on the host.
	RemoteSource    field.FilePath    `json:"remote_source,omitempty" attr:"optional,cleaned"`
	StripComponents PathDepth         `json:"strip_components,omitempty" attr:"optional"`
	Owner           field.AccountName `json:"owner,omitempty"`
	UID             *field.ID         `json:"uid,omitempty" attr:"importable,conflicts=owner"`
	Group           field.AccountName `json:"group,omitempty"`
	GID             *field.ID         `json:"gid,omitempty" attr:"importable,conflicts=group"`
	EntryModes
	// Include, unless it is empty, has all that is unpacked, less Exclude. Both go by the names that StripComponents leaves.
	Include PathPatterns `json:"include,omitempty" attr:"optional"`
	Exclude PathPatterns `json:"exclude,omitempty" attr:"optional"`
	// OwnsPath gives Path itself the owner and group even if it exists.
	OwnsPath bool `json:"owns_path,omitempty"`
	// PruneTo, in a withdrawal, also removes Path and its parents up to this one, where they are empty.
	PruneTo field.Path `json:"prune_to,omitempty"`
	Tree
}

// ArchiveState is what a host holds where an Archive should be.
type ArchiveState struct {
	Node
	TreeState
}

var _ = catalog.Register[Archive, ArchiveState](catalog.Resource{
	Doc: "The [contents](../guides/trees.md) of a zip or tar file, unpacked into a directory. A tar file may be compressed with gzip, bzip2, xz or " +
		"zstd. An archive that is damaged, or has an entry that would land outside `path`, is refused before anything changes. " +
		"Another archive changes only the files that differ, and removes those that it lacks.\n\n" +
		"Destroy deletes the files that the resource added, and the directories that it created if they are then empty. " +
		"A change of `path` replaces the resource. It cannot be imported; applied over the same files, it leaves them as they are.",
	Leading: []string{"path", "owner", "uid", "group", "gid"},
	Attributes: catalog.Docs{
		"path": "The absolute path of the directory. It is created with its parents if need be, and may hold other things.",
		"remote_source": "The absolute path of an archive on the host, in place of `source`. It is unpacked again when it changes: in the same apply, " +
			"if this refers to the `system_download` or `system_file` that changes it.",
		"strip_components": "How many leading directories to drop from each name, as tar does. A leading `./` counts as one.",
		"include":          patternsDoc + "for all that is to be unpacked, by the names that `strip_components` leaves. One that matches nothing is an error.",
		"exclude":          patternsDoc + "for what is not to be unpacked, by the names that `strip_components` leaves. It goes before `include`.",
		"file_mode": "The mode of the files, in place of the archive's, or a symbolic change of that, such as `go-w`. " +
			"One that is executable in the archive may be run by all whom an octal mode lets read it.",
		"dir_mode": "The mode of the archive's directories, or a symbolic change of it. `path` and the directories that were there keep theirs.",
		"uid":      "The owner's id, in place of `owner`.",
		"gid":      "The group's id, in place of `group`.",
	},
})

var _ interface {
	catalog.Custom[ArchiveState]
	schemas.CrossChecker
} = Archive{}

func (Archive) Kind() string { return "archive" }

func (a Archive) Key() string { return a.Path.Clean() }

func (a Archive) Locks() []string { return a.locksAt(a.Key()) }

// Ownership is that of all that is unpacked.
func (a Archive) Ownership() Ownership {
	return Ownership{Owner: a.Owner, UID: a.UID, Group: a.Group, GID: a.GID}
}

// Recipe differs between specs that make different trees of one archive. Hosts' records hold it.
func (a Archive) Recipe() string {
	recipe := fmt.Sprint(a.StripComponents, ":", a.RemoteSource)
	if len(a.Include)+len(a.Exclude) > 0 {
		recipe += fmt.Sprintf(":%q:%q", a.Include, a.Exclude)
	}
	return recipe
}

func (a Archive) CrossCheck() error {
	switch {
	case a.Record == "":
		return schemas.Invalidf("record", "must be set")
	case a.RemoteSource != "" && a.Manifest != nil:
		return schemas.Invalidf("remote_source", "conflicts with manifest")
	}
	return cmp.Or(a.checkModes(), a.crossCheckAt(a.Key()))
}

// PathDepth counts the directories of a path.
type PathDepth int64

func (d PathDepth) Check() error {
	if d < 0 || d > schemas.MaxPath {
		return fmt.Errorf("must be from 0 to %d", schemas.MaxPath)
	}
	return nil
}

func (a Archive) Drift(found ArchiveState) []schemas.Drift {
	if !a.IsPlaced() {
		return found.Differences
	}
	drift, settled := found.drift(schemas.Present, schemas.Directory)
	if settled {
		return drift
	}
	if a.OwnsPath {
		drift = a.Ownership().drift(found.Node)
	}
	return append(drift, found.Differences...)
}

func (a Archive) Declare(change catalog.Change[ArchiveState]) []schemas.Declaration {
	dir, more := declareNode(a.Key(), schemas.Directory, schemas.Present, Ownership{}, change.Before.Node, change.Looked)
	dir.Needs = append(dir.Needs, a.Ownership().accounts()...)
	return append([]schemas.Declaration{dir, a.declareAt(dir, a.Ownership(), func(t Tree) schemas.Spec { return Archive{Path: field.Path(dir.Thing), Tree: t} })}, more...)
}

func (a Archive) Effects(ArchiveState, catalog.Digester) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: schemas.ThingIn(a.Path, "archive", a.Record)}
	if !a.IsPlaced() {
		effect.Verb = schemas.Removes
	} else if a.RemoteSource == "" {
		effect.Unkept = a.unkept()
	}
	return []schemas.Effect{effect}
}
