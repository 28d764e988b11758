package schemas

import (
	"cmp"
	"errors"
	"path"
)

// Dir is a directory.
type Dir struct {
	Path   string `json:"path"`
	Ensure Ensure `json:"ensure,omitempty"`
	Ownership
	Parentage
	// Recursive allows a removal to take the contents too.
	Recursive bool `json:"recursive,omitempty"`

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
	Entries []string `json:"entries,omitzero" secret:"reply"`
}

// Kind implements Spec.
func (Dir) Kind() string { return "dir" }

// Key implements Spec. A trailing slash would make the host follow a link, so it is dropped.
func (d Dir) Key() string { return path.Clean(d.Path) }

// Locks implements Spec.
func (d Dir) Locks() []string { return []string{d.Key()} }

// Validate implements Spec.
func (d Dir) Validate() error {
	if d.Key() == "/" && (d.Recursive || d.Ensure == Absent) {
		return field("path", errors.New("is the root directory, which is never deleted"))
	}
	return cmp.Or(
		field("path", CheckPath(d.Path)),
		field("ensure", d.Ensure.check()),
		d.validate(),
		optional("prune_to", d.PruneTo, CheckPath),
	)
}

// Drift implements Wanted.
func (d Dir) Drift(found DirState) []string {
	if drift, settled := found.drift(d.Ensure, Directory); settled {
		return drift
	}
	return d.drift(found.Owned)
}
