package kinds

import (
	"cmp"
	"errors"
	"path"

	"terraform.local/tfsystem/schemas"
)

// Dir is a directory.
type Dir struct {
	Path   string         `json:"path"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	Ownership
	Parentage
	// Recursive allows a removal to take the contents too.
	Recursive bool `json:"recursive,omitempty"`
	// IfEmpty makes a removal leave a directory that holds anything, as an undo must.
	IfEmpty bool `json:"if_empty,omitempty"`

	// Tree is its contents, which get its owner and group.
	Tree
	// Purge removes all that is not in the Tree.
	Purge bool `json:"purge,omitempty"`
	// FileMode and DirMode override the modes in the Tree. Whoever may read an executable file may run it.
	FileMode *schemas.Mode `json:"file_mode,omitempty"`
	DirMode  *schemas.Mode `json:"dir_mode,omitempty"`

	Report DirReport `json:"report,omitzero"`
}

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
}

// Kind implements Spec.
func (Dir) Kind() string { return "dir" }

// Key implements Spec. A trailing slash would make the host follow a link, so it is dropped.
func (d Dir) Key() string { return path.Clean(d.Path) }

// Locks implements Spec.
func (d Dir) Locks() []string { return d.locksAt(d.Key()) }

// Validate implements Spec.
func (d Dir) Validate() error {
	if d.Key() == "/" && (d.Recursive || d.Ensure == schemas.Absent) {
		return schemas.Field("path", errors.New("is the root directory, which is never deleted"))
	}
	if d.Purge && !d.IsPlaced() {
		return schemas.Field("purge", errors.New("needs source"))
	}
	if d.Ensure == schemas.Absent && d.IsPlaced() {
		return schemas.Field("withdraw", errors.New("must be set to remove a directory with a tree"))
	}
	return cmp.Or(
		schemas.Field("path", schemas.CheckPath(d.Path)),
		schemas.Field("ensure", d.Ensure.Check()),
		d.validate(),
		schemas.Optional("prune_to", d.PruneTo, schemas.CheckPath),
		d.validateAt(d.Key()),
		schemas.Field("file_mode", checkFileMode(d.FileMode)),
		schemas.Field("dir_mode", checkDirMode(d.DirMode)),
	)
}

// Drift implements Wanted.
func (d Dir) Drift(found DirState) []string {
	drift, settled := found.drift(d.Ensure, schemas.Directory)
	switch {
	case d.IfEmpty && d.Leaves(found) != "":
		return nil
	case d.OnlyWithdraws():
		return found.Differences
	case !settled:
		drift = d.drift(found.Owned)
	case d.Ensure != schemas.Absent:
		return drift
	}
	return append(drift, found.Differences...)
}

// OnlyWithdraws reports whether the spec takes its tree away, and leaves the directory as it is.
func (d Dir) OnlyWithdraws() bool { return d.Withdraw != "" && d.Ensure != schemas.Absent }
