package kinds

import (
	"path"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// Tree is the files, directories and links that a spec puts beneath its path. Package tree has its formats.
//
// The host keeps a record of the tree that it was last given. So a digest is enough to look for
// drift, and neither a spec nor Terraform's state need list what an earlier tree left there.
type Tree struct {
	// Record tells apart the trees beneath one path. Without it, the contents are not managed.
	Record string `json:"record,omitempty"`
	// SHA256 identifies the source of the tree.
	SHA256 string `json:"sha256,omitempty" secret:"always"`
	// Manifest lists the tree. It may be left out if the host has a record of the same source.
	Manifest field.Bytes `json:"manifest,omitzero" secret:"always"`
	// Pack has the content of all its files. Without it, the job's attachment has what the host lacks.
	Pack field.Bytes `json:"pack,omitzero" secret:"always"`
	// KeptModes are those of a TreeState. No entry gets more than it has there.
	KeptModes KeptModes `json:"kept_modes,omitempty"`
	// Withdraw takes the recorded tree off the host.
	Withdraw Withdrawal `json:"withdraw,omitempty"`
}

// EntryModes change the modes of what lies beneath a directory. Whoever an octal FileMode lets read an executable file of a Tree may run it.
type EntryModes struct {
	FileMode schemas.ModeChange `json:"file_mode,omitempty" attr:"optional,cleaned"`
	DirMode  schemas.ModeChange `json:"dir_mode,omitempty" attr:"optional,cleaned"`
}

// ModeOf is unset for what is neither a file nor a directory.
func (m EntryModes) ModeOf(entry schemas.FileType) schemas.ModeChange {
	switch entry {
	case schemas.Regular:
		return m.FileMode
	case schemas.Directory:
		return m.DirMode
	}
	return ""
}

func (m EntryModes) checkModes() error {
	switch {
	case !m.FileMode.Preserves(false, func(mode schemas.Mode) bool { return mode&0o7400 == 0o400 }):
		return schemas.Invalidf("file_mode", "must let the owner read, and have no setuid, setgid or sticky bit")
	case !m.DirMode.Preserves(true, func(mode schemas.Mode) bool { return mode&0o700 == 0o700 }):
		return schemas.Invalidf("dir_mode", "must let the owner read, write and search")
	}
	return nil
}

// KeptModes has, by name, the modes of the entries that a host keeps more private than their source does.
// In place of many it has one mask for all, under the name ".".
type KeptModes map[string]schemas.Mode

// Bound takes from an entry's mode the rights that were withheld.
func (k KeptModes) Bound(name string, mode schemas.Mode) schemas.Mode {
	for _, name := range []string{name, "."} {
		if kept, has := k[name]; has {
			mode &^= 0o077 &^ kept
		}
	}
	return mode
}

// MaxTreePath bounds the whole path of a tree's entry. It leaves room for the longer path at which that is staged.
const MaxTreePath = 4000

// Withdrawal says how much of a tree is to go.
type Withdrawal string

// The values of Withdrawal.
const (
	WithdrawCreated Withdrawal = "created" // what was there before the tree stays
	WithdrawAll     Withdrawal = "all"
)

func (w Withdrawal) Check() error { return field.CheckOneOf(w, WithdrawCreated, WithdrawAll) }

// TreeState is how a host's files compare with a Tree.
type TreeState struct {
	// SHA256 is that of the recorded source, unless the files have drifted from it.
	SHA256      string          `json:"sha256,omitempty" secret:"always"`
	Differences []schemas.Drift `json:"differences,omitempty"`
	// Spared says why files that were to go have to stay.
	Spared string `json:"spared,omitempty"`
	// KeptModes lets a replay make the tree no more open than it is.
	KeptModes KeptModes `json:"kept_modes,omitempty"`
	// Lacks has a bit for each entry of the spec's manifest, set if the host needs its content.
	Lacks []byte `json:"lacks,omitzero" secret:"reply"`
	// Survey passes the details from a worker's look to its change.
	Survey any `json:"-"`
}

// TreeLock is the path whose lock stands for the contents of dir. That lock lies inside
// dir, so what is staged in it is on the right file system even if dir is a mount point.
func TreeLock(dir string) string { return path.Join(dir, ".tfsystem-tree") }

// IsPlaced reports whether the spec wants the tree on the host.
func (t Tree) IsPlaced() bool { return t.Record != "" && t.Withdraw == "" }

func (t Tree) locksAt(dir string) []string {
	if t.IsPlaced() {
		return []string{dir, TreeLock(dir)}
	}
	return []string{dir}
}

func (t Tree) crossCheckAt(dir string) error {
	switch {
	case t.Record == "" && (t.SHA256 != "" || t.Manifest != nil || t.Pack != nil || t.Withdraw != ""):
		return schemas.Invalidf("record", "must be set for a tree")
	case t.Record != "" && dir == "/":
		return schemas.Invalidf("path", "is the root directory, whose contents are never managed; name a directory beneath it")
	case t.IsPlaced() && len(dir) > MaxTreePath:
		return schemas.Invalidf("path", "is %d bytes long; the limit for a path in a tree is %d", len(dir), MaxTreePath)
	}
	return nil
}

// unkept is what the log lacks of a tree that came from the submitter.
func (t Tree) unkept() []string {
	if t.IsPlaced() && t.Pack == nil {
		return []string{"source"}
	}
	return nil
}

// declareAt leaves it to the tree's own record to tell which files are ours.
func (t Tree) declareAt(dir schemas.Declaration, ownership Ownership, specOf func(Tree) schemas.Spec) schemas.Declaration {
	return schemas.Declaration{
		Thing: schemas.ThingIn(dir.Thing, "tree", t.Record), Name: schemas.ThingIn(dir.PlannedName(), "tree", t.Record),
		Needs: dir.Needs, Wants: ownership.wants("source", schemas.Fingerprint(t.SHA256)), Opaque: true,
		Undo:    schemas.StepOf(specOf(Tree{Record: t.Record, Withdraw: WithdrawCreated})),
		Removal: schemas.StepOf(specOf(Tree{Record: t.Record, Withdraw: WithdrawAll})),
	}
}

// TreeIn reads the name of a tree's thing.
func TreeIn(thing string) (dir, record string, isTree bool) { return schemas.CutThing(thing, "tree") }
