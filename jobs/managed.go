package jobs

import (
	"context"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Managed is what the host's record does for a kind whose thing holds the things of others.
type Managed interface {
	// Paths says what else is managed at or beneath dir, by absolute path. It leaves out the tree there that has ownTree as its record.
	Paths(ctx context.Context, dir, ownTree string) (map[string]PathUse, error)
	// MadeAbove lists the directories above a path that we made along the way, and that no resource declares.
	MadeAbove(ctx context.Context, path string) ([]string, error)
	// Enforcer finds the nearest directory of another resource, at or above a path, that has enforce_ownership. It is nil if there is none.
	// It is for a change, and costs no round trip.
	Enforcer(path string) *Enforcer
	// Declared reports whether another resource declares a thing.
	Declared(ctx context.Context, thing string) (bool, error)
	// Pinned lists the packages of a manager whose version a resource sets.
	Pinned(ctx context.Context, manager string) ([]string, error)
	// Keep backs up files whose bytes are not ours, before they are overwritten.
	Keep(ctx context.Context, files ...Entry) error
	// Leave tells the user why something that was to go has stayed.
	Leave(reason string)
}

// PathUse is how other resources and trees use a path.
type PathUse struct {
	// Declared says that it must stay, and Made that it is our doing.
	Declared, Made bool
	Dir            bool
	// Wrote has the fingerprints of the content that we put there.
	Wrote []string
	// Modes and Owned are what resources ask of this very path, which goes before what a tree asks of all.
	Modes []schemas.ModeChange
	Owned bool
	// Spared is what else enforce_ownership must leave to another resource.
	Spared Spared
	// Rival would undo any other content than Content. With no Content, it edits the file.
	Rival   *schemas.ResourceName
	Content string
}

// Spared is what a tree, a list of keys or the like decides about a path.
type Spared struct {
	Mode, Owner bool
	// Beneath is all that lies beneath it.
	Beneath bool
}

// Enforcer is a directory that sets the ownership of all beneath it.
type Enforcer struct {
	Dir string
	kinds.Enforcement
	// Paths is Managed.Paths for Dir, but with the things of the job's own resource too.
	Paths func(context.Context) (map[string]PathUse, error)
}

// Dispute is the failure of a change that another resource would take back.
func Dispute(rival schemas.ResourceName, about string) error {
	return schemas.Failf(schemas.CodeDisputed, "this resource and %s cannot agree on %s, so nothing was changed; change or remove one of them", rival, about).
		WithDetail("If both are to change, apply the other and then this one again.\nIf its state is lost, run: tfsystem managed HOST --forget " + rival.ID)
}

// RootFolder is where a host keeps root's record, trees and backups.
const RootFolder = "/var/lib/tfsystem"

// Folder is that place for the job's account.
func Folder(ctx context.Context, host Host) (string, error) {
	return Must(ctx, host.Lookup, "find the folder of the record",
		`if [ "$(id -u)" = 0 ]; then printf `+RootFolder+`; else printf %s "$HOME/.tfsystem-notes"; fi`)
}

// ErrNoSpace is the failure of an Append to a full disk.
var ErrNoSpace error = schemas.Failf(schemas.CodeHost, "no space left on device for the record of what is managed; free some space and apply again")

// unmanaged serves a job that has no record.
type unmanaged struct{}

func (unmanaged) Paths(context.Context, string, string) (map[string]PathUse, error) { return nil, nil }
func (unmanaged) MadeAbove(context.Context, string) ([]string, error)               { return nil, nil }
func (unmanaged) Enforcer(string) *Enforcer                                         { return nil }
func (unmanaged) Declared(context.Context, string) (bool, error)                    { return false, nil }
func (unmanaged) Pinned(context.Context, string) ([]string, error)                  { return nil, nil }
func (unmanaged) Keep(context.Context, ...Entry) error                              { return nil }
func (unmanaged) Leave(string)                                                      {}
