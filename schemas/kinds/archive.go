package kinds

import (
	"cmp"
	"errors"
	"path"

	"terraform.local/tfsystem/schemas"
)

// Archive is the contents of a tar or zip file, unpacked beneath a directory.
// The submitter lists its own archive in the Tree; a worker reads a RemoteSource.
type Archive struct {
	Path string `json:"path"`
	// RemoteSource is the archive's path on the host.
	RemoteSource    string `json:"remote_source,omitempty"`
	StripComponents int64  `json:"strip_components,omitempty"`
	Owner           string `json:"owner,omitempty"`
	UID             *int64 `json:"uid,omitempty"`
	Group           string `json:"group,omitempty"`
	GID             *int64 `json:"gid,omitempty"`
	// OwnsPath gives Path itself the owner and group even if it exists.
	OwnsPath bool `json:"owns_path,omitempty"`
	// PruneTo, in a withdrawal, also removes Path and its parents up to this one, where they are empty.
	PruneTo string `json:"prune_to,omitempty"`
	Tree
}

// ArchiveState is what a host holds where an Archive should be.
type ArchiveState struct {
	Node
	TreeState
}

// Kind implements Spec.
func (Archive) Kind() string { return "archive" }

// Key implements Spec.
func (a Archive) Key() string { return path.Clean(a.Path) }

// Locks implements Spec.
func (a Archive) Locks() []string { return a.locksAt(a.Key()) }

// Ownership is that of all that is unpacked.
func (a Archive) Ownership() Ownership {
	return Ownership{Owner: a.Owner, UID: a.UID, Group: a.Group, GID: a.GID}
}

// Validate implements Spec.
func (a Archive) Validate() error {
	switch {
	case a.Record == "":
		return schemas.Field("record", errors.New("must be set"))
	case a.StripComponents < 0 || a.StripComponents > schemas.MaxPath:
		return schemas.Field("strip_components", errors.New("must be from 0 to 4095"))
	case a.RemoteSource != "" && a.Manifest != nil:
		return schemas.Field("remote_source", errors.New("conflicts with manifest"))
	}
	return cmp.Or(
		schemas.Field("path", schemas.CheckPath(a.Path)),
		schemas.Optional("remote_source", a.RemoteSource, schemas.CheckFilePath),
		a.Ownership().validate(),
		schemas.Optional("prune_to", a.PruneTo, schemas.CheckPath),
		a.validateAt(a.Key()),
	)
}

// Drift implements Wanted.
func (a Archive) Drift(found ArchiveState) []string {
	if !a.IsPlaced() {
		return found.Differences
	}
	drift, settled := found.drift(schemas.Present, schemas.Directory)
	if settled {
		return drift
	}
	if a.OwnsPath {
		drift = a.Ownership().drift(found.Owned)
	}
	return append(drift, found.Differences...)
}

// Effects implements Settling.
func (a Archive) Effects(any, func([]byte) string) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: schemas.ThingIn(a.Path, "archive", a.Record)}
	if !a.IsPlaced() {
		effect.Verb = schemas.Removes
	} else if a.RemoteSource == "" {
		effect.Unkept = a.unkept()
	}
	return []schemas.Effect{effect}
}
