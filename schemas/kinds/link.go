package kinds

import (
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Link is a symbolic link.
type Link struct {
	Path   field.FilePath `json:"path" attr:"required,key"`
	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	// Target is kept as it is written, and need not exist.
	Target LinkTarget `json:"target,omitempty" attr:"needed"`
	// Force replaces a regular file.
	Force bool `json:"force,omitempty" attr:"optional,setting"`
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

var _ schemas.Fingerprinted = LinkState{}

var _ = catalog.Register[Link, LinkState](catalog.Resource{
	Doc: "A symbolic link. A new target takes effect in one step, also between directories, so the path never leads nowhere. " +
		"A directory at `path` is an error, and so is a file unless `force` is set.\n\n" +
		"Destroy deletes a link that the resource created, and gives one that it found pointing elsewhere its old target back. " +
		"Any other that it found or imported stays, and so does one that took the place of a file. A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Leading:   []string{"path", "target"},
	Attributes: catalog.Docs{
		"path":  "The absolute path of the link. Its directory must exist.",
		"force": "Replace a file at `path`, of which the host [keeps a copy](../guides/lifecycle.md#backups). It never lets `ensure = \"absent\"` delete one.",
		"target": "Where the link leads, exactly as it is to be stored: absolute, or relative to the link's directory. It need not exist. " +
			"Required, unless `ensure` is `absent`.",
	},
})

var _ interface {
	catalog.Custom[LinkState]
	catalog.StateReader[LinkState]
	schemas.CrossChecker
	schemas.LinkLocker
} = Link{}

func (Link) Kind() string { return "link" }

func (l Link) Key() string { return string(l.Path) }

func (l Link) Locks() []string { return []string{string(l.Path)} }

// LocksLinks says that the lock is that of the link, not of what it leads to.
func (Link) LocksLinks() {}

func (l Link) CrossCheck() error {
	if target := path.Clean(string(l.Target)); l.Ensure != schemas.Absent && (target == l.Path.Clean() || target == path.Base(string(l.Path))) {
		return schemas.Invalidf("target", "is the link itself; a relative target starts from the link's directory")
	}
	return nil
}

// LinkTarget is what a link can hold.
type LinkTarget string

func (t LinkTarget) Check() error {
	if t == "" || len(t) > schemas.MaxPath {
		return fmt.Errorf("must be a path of 1 to %d bytes", schemas.MaxPath)
	}
	return schemas.CheckText(t)
}

func (l Link) Drift(found LinkState) []schemas.Drift {
	switch {
	case found.Type != schemas.Symlink && l.IfLinked:
		return nil
	case found.Type != schemas.Symlink && found.Type != schemas.Missing:
		return []schemas.Drift{"not a link"}
	}
	drift, settled := l.Ensure.Drift(found.Type == schemas.Symlink)
	if !settled && !l.AsFound && found.Target != string(l.Target) {
		return []schemas.Drift{"target"}
	}
	return drift
}

func (l Link) FromState(found LinkState) schemas.Spec {
	l.Ensure = schemas.EnsureOf(found.Type == schemas.Symlink)
	if l.canTarget(found.Target) {
		l.Target = LinkTarget(found.Target)
	}
	return l
}

// canTarget reports whether a target that was found at the path has come through JSON whole, and can go into a spec.
func (l Link) canTarget(found string) bool {
	return !strings.ContainsRune(found, utf8.RuneError) && field.Validate(Link{Path: l.Path, Target: LinkTarget(found)}) == nil
}

func (s LinkState) Fingerprint() string {
	if s.Type == schemas.Missing {
		return ""
	}
	return schemas.FingerprintOf(s.Target)
}

func (l Link) Declare(change catalog.Change[LinkState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	link := schemas.Declaration{Thing: l.Path.Clean(), Absent: l.Ensure == schemas.Absent}
	if link.Absent {
		return []schemas.Declaration{link}
	}
	link.Wants = map[string]string{"type": string(schemas.Symlink), "target": schemas.FingerprintOf(l.Target)}
	link.Removal = schemas.StepOf(Link{Path: field.FilePath(link.Thing), Ensure: schemas.Absent, IfLinked: true})
	link.Holds = found.Fingerprint()
	if !looked || found.Target == string(l.Target) {
		return []schemas.Declaration{link}
	}
	link.Writes = schemas.FingerprintOf(l.Target)
	switch found.Type {
	case schemas.Missing:
		link.Undo = link.Removal
	case schemas.Regular: // To remove the link would leave nothing where something is needed.
		link.Holds = ""
		if l.Force {
			link.Overwrites = link.Thing
		}
	default:
		link.Undo = stepIf(l.canTarget(found.Target), Link{Path: field.FilePath(link.Thing), Target: LinkTarget(found.Target), IfLinked: true})
	}
	return []schemas.Declaration{link}
}

// Effects gives the link a name of its own, since its path also names the file that it leads to.
func (l Link) Effects(found LinkState, _ catalog.Digester) []schemas.Effect {
	at := l.Path.Clean()
	own := schemas.Effect{Verb: l.Ensure.Verb(), Thing: at + " ->"}
	switch {
	case l.Ensure == schemas.Absent:
		own.Own = schemas.Fields{"if_linked": []byte("true")} // A file may take its place later.
	case l.IfLinked:
		own.Verb = schemas.Reverts
	case found.Type == schemas.Missing || found.Type == schemas.Regular:
		return []schemas.Effect{{Verb: schemas.Releases, Thing: at}, own}
	}
	return []schemas.Effect{own}
}
