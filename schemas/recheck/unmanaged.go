package recheck

import "terraform.local/tfsystem/schemas"

// UnmanagedKey starts the key of an Unmanaged. The id of its job follows.
const UnmanagedKey = "unmanaged:"

// RenamedKey is the key of an Unmanaged that is Renamed.
const RenamedKey = "renamed"

// Unmanaged is a note that something is no longer managed on a host, where no job there says so. It is converged, so that the history keeps it.
type Unmanaged struct {
	schemas.NoLocks
	// Job set the things that are meant. If it is empty, they are those of the resource in the note's Purpose.
	Job string `json:"job,omitempty"`
	// Renamed says that the resource goes on under another name of the machine. What becomes of its things is told there.
	Renamed bool `json:"renamed,omitempty"`
}

// Kind implements schemas.Spec. The host is not dialled.
func (Unmanaged) Kind() string { return schemas.NoteKind }

// Key implements schemas.Spec.
func (u Unmanaged) Key() string {
	if u.Renamed {
		return RenamedKey
	}
	return UnmanagedKey + u.Job
}
