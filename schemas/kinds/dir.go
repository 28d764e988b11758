package kinds

import (
	"cmp"
	"encoding/json"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Dir is a directory.
type Dir struct {
	Path   field.Path     `json:"path" attr:"required,key"`
	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	Ownership
	ParentOptions
	// Recursive allows a removal to take the contents too.
	Recursive bool `json:"recursive,omitempty" attr:"optional,setting"`
	// IfEmpty makes a removal leave a directory that holds anything, as an undo must.
	IfEmpty bool `json:"if_empty,omitempty"`

	// Tree is its contents, which get its owner and group.
	Tree
	// Purge removes all that is not in the Tree.
	Purge bool `json:"purge,omitempty" attr:"optional,prunes"`
	EntryModes
	// EnforceOwnership gives all beneath it its owner and group, and the EntryModes.
	EnforceOwnership bool `json:"enforce_ownership,omitempty" attr:"optional,setting"`
	// Exclude has what is left alone beneath it. The submitter leaves that out of the Tree.
	Exclude PathPatterns `json:"exclude,omitempty" attr:"optional"`

	Report DirReport `json:"report,omitzero"`
	// Selection is for the Report's Entries.
	Selection Selection `json:"selection,omitzero"`
}

// DirRecord is the Record of every directory's Tree, since a path has only one source.
const DirRecord = "dir"

const entryModeDoc = "A symbolic mode changes the default. With `enforce_ownership` it applies to the others beneath `path` too."

// DirReport asks for more of a DirState than the comparison needs.
type DirReport struct {
	Entries bool `json:"entries,omitempty"`
	Names   bool `json:"names,omitempty"`
}

// DirState is what a host holds where a Dir should be.
type DirState struct {
	Node
	TreeState
	Entries []string `json:"entries,omitzero" secret:"reply"`
	// Occupied answers IfEmpty.
	Occupied bool `json:"occupied,omitempty"`
	// Unenforced answers EnforceOwnership.
	Unenforced []schemas.Drift `json:"unenforced,omitempty"`
	// Refusal tells a worker's change why its look forbids it.
	Refusal error `json:"-"`
}

var _ = catalog.Register[Dir, DirState](catalog.Resource{
	Doc: "A directory, with its mode and owner. With `source`, it is also given a [tree of files](../guides/trees.md), of which only what differs is " +
		"sent. Its other contents are not managed, unless `purge` or `enforce_ownership` is set.\n\n" +
		"Destroy deletes what `source` added. It deletes a directory that the resource created, unless another resource declares something in it, or it " +
		"has other contents and `recursive` is not set. A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Leading:   []string{"path", "mode", "owner", "uid", "group", "gid"},
	Attributes: nodeDocs.With(catalog.Docs{
		"path": "The absolute path.",
		"recursive": "Let `ensure = \"absent\"` and destroy delete the contents too. A host that is dropped keeps them. " +
			"Links are never followed, and `/` is refused.",
		"purge": "Delete all in `path` that `source` lacks and no other resource declares. Links are never followed, other mounts are left alone, and " +
			"`/` is refused.",
		"file_mode": "The mode of the files from `source`. By default it is `0644`, less the rights to read that a file lacks in `source` or on the " +
			"host. One that is executable in `source` may be run by all whom an octal mode lets read it. " + entryModeDoc,
		"dir_mode": "The mode of the directories from `source`. By default it is `0755`, less the rights that one lacks in `source`, and those that " +
			"were there keep theirs. " + entryModeDoc,
		"enforce_ownership": "Give [all beneath `path`](../guides/trees.md#ownership-of-all-beneath) the owner and group, and `file_mode` or `dir_mode`, " +
			"as far as these are set. `mode` is that of `path` alone. Links are never followed, other mounts are left alone, and what another resource " +
			"sets goes first. Destroy does not undo it.",
		"exclude": patternsDoc + "for what is left alone: it is not sent from `source`, not purged, and not subject to `enforce_ownership`.",
	}),
})

var _ interface {
	catalog.Custom[DirState]
	catalog.Leaver[DirState]
	schemas.CrossChecker
} = Dir{}

func (Dir) Kind() string { return "dir" }

// Key drops a trailing slash, which would make the host follow a link.
func (d Dir) Key() string { return d.Path.Clean() }

func (d Dir) Locks() []string {
	if d.EnforceOwnership {
		return []string{d.Key(), TreeLock(d.Key())}
	}
	return d.locksAt(d.Key())
}

func (d Dir) CrossCheck() error {
	switch {
	case d.Key() == "/" && (d.Recursive || d.Ensure == schemas.Absent):
		return schemas.Invalidf("path", "is the root directory, which is never deleted")
	case d.Purge && !d.IsPlaced():
		return schemas.Invalidf("purge", "needs source")
	case d.Ensure == schemas.Absent && d.IsPlaced():
		return schemas.Invalidf("withdraw", "must be set to remove a directory with a tree")
	}
	return cmp.Or(d.checkBeneath(), d.checkModes(), d.crossCheckAt(d.Key()))
}

func (d Dir) checkBeneath() error {
	const needs = "needs source or enforce_ownership"
	switch {
	case d.EnforceOwnership && (d.Key() == "/" || d.Ensure == schemas.Absent):
		return schemas.Invalidf("enforce_ownership", "is refused for the root directory, and for one that is to be absent")
	case d.EnforceOwnership && !d.NamesAccount() && d.EntryModes == EntryModes{}:
		return schemas.Invalidf("enforce_ownership", "needs an owner, a group, file_mode or dir_mode; mode is that of the directory alone")
	case d.EnforceOwnership || d.IsPlaced():
	case d.FileMode != "":
		return schemas.Invalidf("file_mode", needs)
	case d.DirMode != "":
		return schemas.Invalidf("dir_mode", needs)
	case len(d.Exclude) > 0:
		return schemas.Invalidf("exclude", needs)
	}
	return nil
}

// Enforcement is what a Dir with EnforceOwnership wants of all beneath it.
type Enforcement struct {
	// Ownership has no Mode.
	Ownership
	EntryModes
	Exclude PathPatterns `json:"exclude,omitempty"`
}

// WantsBeneath is the attribute of Wants that holds an Enforcement, as JSON.
const WantsBeneath = "enforce_ownership"

// Enforcement means something only with EnforceOwnership.
func (d Dir) Enforcement() Enforcement {
	d.Mode = ""
	return Enforcement{d.Ownership, d.EntryModes, d.Exclude}
}

func (d Dir) Drift(found DirState) []schemas.Drift {
	drift, settled := found.drift(d.Ensure, schemas.Directory)
	switch {
	case d.IfEmpty && d.Leaves(found) != "":
		return nil
	case d.OnlyWithdraws():
		return found.Differences
	case !settled:
		drift = d.drift(found.Node)
	case d.Ensure != schemas.Absent:
		return drift
	}
	return slices.Concat(drift, found.Differences, found.Unenforced)
}

// OnlyWithdraws reports whether the spec takes its tree away, and leaves the directory as it is.
func (d Dir) OnlyWithdraws() bool { return d.Withdraw != "" && d.Ensure != schemas.Absent }

func (d Dir) Declare(change catalog.Change[DirState]) []schemas.Declaration {
	dir, more := declareNode(d.Key(), schemas.Directory, d.Ensure, d.Ownership, change.Before.Node, change.Looked)
	if dir.Absent {
		return []schemas.Declaration{dir}
	}
	dir.Purge = stepIf(d.Recursive, Dir{Path: field.Path(dir.Thing), Ensure: schemas.Absent, Recursive: true})
	if d.EnforceOwnership {
		encoded, _ := json.Marshal(d.Enforcement()) // Specs always encode.
		dir.Wants[WantsBeneath] = string(encoded)
	}
	if d.IsPlaced() {
		more = append(more, d.declareAt(dir, d.Ownership, func(t Tree) schemas.Spec { return Dir{Path: field.Path(dir.Thing), Tree: t} }))
	}
	return append([]schemas.Declaration{dir}, more...)
}

func (d Dir) Leaves(found DirState) string {
	switch {
	case !d.IfEmpty:
		return ""
	case found.LinkedTo != "" || found.Type != schemas.Missing && found.Type != schemas.Directory:
		return "it is no longer a directory"
	case found.Occupied:
		return "it holds files that this resource did not put there"
	}
	return ""
}

func (d Dir) Effects(found DirState, _ catalog.Digester) []schemas.Effect {
	effect := nodeEffect(d.Key(), d.Ensure, d.Ownership, d.ParentOptions, found.Node)
	effect.Clears = d.Ensure == schemas.Absent && d.Recursive
	effect.Unkept = d.unkept()
	if d.OnlyWithdraws() || d.IfEmpty && d.Leaves(found) != "" {
		effect.Verb = schemas.Reverts
	}
	return []schemas.Effect{effect}
}
