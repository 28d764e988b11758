package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"terraform.local/tfsystem/schemas"
)

// Link is a symbolic link.
type Link struct {
	Path   string         `json:"path"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	// Target is kept as it is written, and need not exist.
	Target string `json:"target,omitempty"`
	// IfLinked leaves the path alone unless a link is there, as an undo must.
	IfLinked bool `json:"if_linked,omitempty"`
	// AsFound accepts any target, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
}

// LinkState is what a host holds where a Link should be.
type LinkState struct {
	// Type is that of the path itself, not of what it leads to.
	Type   schemas.FileType `json:"type,omitempty"`
	Target string           `json:"target,omitempty"`
}

// Kind implements Spec.
func (Link) Kind() string { return "link" }

// Key implements Spec.
func (l Link) Key() string { return l.Path }

// Locks implements Spec.
func (l Link) Locks() []string { return []string{l.Path} }

// LocksLinks says that the lock is that of the link, not of what it leads to.
func (Link) LocksLinks() {}

// Validate implements Spec.
func (l Link) Validate() error {
	switch {
	case l.Target == "" && l.Ensure != schemas.Absent && !l.AsFound:
		return schemas.Field("target", errors.New(`is required, unless ensure is "absent"`))
	case l.Ensure != schemas.Absent && (path.Clean(l.Target) == path.Clean(l.Path) || path.Clean(l.Target) == path.Base(l.Path)):
		return schemas.Field("target", errors.New("is the link itself; a relative target starts from the link's directory"))
	}
	return cmp.Or(schemas.Field("path", schemas.CheckFilePath(l.Path)), schemas.Field("ensure", l.Ensure.Check()), schemas.Optional("target", l.Target, CheckLinkTarget))
}

// CheckLinkTarget accepts what a link can hold.
func CheckLinkTarget(target string) error {
	if target == "" || len(target) > schemas.MaxPath {
		return fmt.Errorf("must be a path of 1 to %d bytes", schemas.MaxPath)
	}
	return schemas.CheckText(target)
}

// Drift implements Wanted.
func (l Link) Drift(found LinkState) []string {
	switch {
	case found.Type != schemas.Symlink && l.IfLinked:
		return nil
	case found.Type != schemas.Symlink && found.Type != schemas.Missing:
		return []string{"not a link"}
	}
	drift, settled := l.Ensure.Drift(found.Type == schemas.Symlink)
	if !settled && !l.AsFound && found.Target != l.Target {
		return []string{"target"}
	}
	return drift
}

// Effects implements Settling. The link has a name of its own, since its path also names the file that it leads to.
func (l Link) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(LinkState)
	at := path.Clean(l.Path)
	own := schemas.Effect{Verb: l.Ensure.Verb(), Thing: at + " ->"}
	switch {
	case l.Ensure == schemas.Absent:
		own.Own = schemas.Fields{"if_linked": []byte("true")} // A file may take its place later.
	case l.IfLinked:
		own.Verb = schemas.Reverts
	case before.Type == schemas.Missing:
		return []schemas.Effect{{Verb: schemas.Releases, Thing: at}, own}
	}
	return []schemas.Effect{own}
}

// IsLinkTarget reports whether a target that was found at a path has come through whole, and can go into a spec.
func IsLinkTarget(path, target string) bool {
	return utf8.ValidString(target) && !strings.ContainsRune(target, utf8.RuneError) && Link{Path: path, Target: target}.Validate() == nil
}
