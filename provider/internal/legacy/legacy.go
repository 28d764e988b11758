// Package legacy reads what release 0.1.0 had to undo. That kept it in each resource's memo, where later releases use the host's record.
// For each kind, it works out what the resource must have found, and has the spec declare its things from that.
package legacy

import (
	"cmp"
	"encoding/json"
	"slices"

	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/sshkey"
)

// memo has the fields of all kinds. The last three have another type in each.
type memo struct {
	Created      bool             `json:"created"`
	Target       string           `json:"target"`
	PruneTo      string           `json:"prune_to"`
	Filled       bool             `json:"filled"`
	Record       string           `json:"record"`
	CreatedFile  bool             `json:"created_file"`
	Unterminated bool             `json:"unterminated"`
	Owner        string           `json:"owner"`
	Manager      kinds.PkgManager `json:"manager"`
	MadeGroup    bool             `json:"made_group"`
	Witness      string           `json:"witness"`
	Changed      bool             `json:"changed"`

	Line  kinds.LineText `json:"line"`
	Owned bool           `json:"owned"`
	Keep  int            `json:"keep"`

	Pinned         []string `json:"pinned"`
	MadeVirtualenv bool     `json:"made_virtualenv"`
	Dependencies   []string `json:"dependencies"`

	Unit  string                `json:"unit"`
	Found kinds.ServiceSettings `json:"found"`
	Set   kinds.ServiceSettings `json:"set"`

	Added    json.RawMessage `json:"added"`
	Replaced json.RawMessage `json:"replaced"`
	Former   json.RawMessage `json:"former"`
}

// read reads what it can. A memo that it cannot read has nothing to undo.
func read[T any](encoded json.RawMessage) (value T) {
	_ = json.Unmarshal(encoded, &value)
	return value
}

// Declarations are the things that a memo has an undo for. The spec and the attributes are the resource's.
func Declarations(spec schemas.Spec, attributes tfvalue.Values, encoded json.RawMessage) []schemas.Declaration {
	m := read[memo](encoded)
	switch s := spec.(type) {
	case kinds.File:
		all := m.file(s.Path, s.Ownership)
		if len(all) > 0 && attributes["sha256"].IsNull() && attributes["content_by_host"].IsNull() && m.Witness == "" {
			all[0].Writes = schemas.FingerprintOf("") // It was made empty.
		}
		return all
	case kinds.Download:
		return m.file(s.Path, s.Ownership)
	case kinds.Dir:
		dir := kinds.Dir{Path: s.Path, Ownership: s.Ownership}
		if m.Filled {
			dir.Record = kinds.DirRecord
		}
		return undoable(dir, kinds.DirState{Node: m.node(schemas.Directory)}, nil)
	case kinds.Archive:
		s.Record = cmp.Or(m.Record, s.Record)
		return undoable(s, kinds.ArchiveState{Node: m.node(schemas.Directory)}, nil)
	case kinds.Link:
		return m.link(s)
	case kinds.Line:
		return m.line(s)
	case kinds.Block:
		s.Create = true
		return undoable(s, kinds.BlockState{Exists: !m.Created, FileExists: !m.CreatedFile, Unterminated: m.Unterminated}, nil)
	case kinds.Cron:
		if m.Created {
			return undoable(s, kinds.CronState{Owner: m.Owner}, nil)
		}
	case kinds.User:
		user := kinds.User{Account: kinds.Account{Name: s.Name}, Groups: read[[]string](m.Added)}
		if !m.MadeGroup {
			user.Group = s.Group
		}
		return undoable(user, kinds.UserState{Exists: !m.Created, HasNamesake: !m.MadeGroup}, nil)
	case kinds.Group:
		return undoable(kinds.Group{Account: kinds.Account{Name: s.Name}, Members: read[[]string](m.Added)}, kinds.GroupState{Exists: !m.Created}, nil)
	case kinds.AuthorizedKeys:
		return m.keys(kinds.AuthorizedKeys{User: s.User, Keys: s.Keys})
	case kinds.Pkg:
		return m.packages()
	case kinds.PkgRepo:
		return undoable(s, kinds.PkgRepoState{Manager: m.Manager, Exists: !m.Created}, nil)
	case kinds.PythonPackages:
		return m.python(s)
	case kinds.Service:
		return undoable(kinds.Service{Name: s.Name, ServiceSettings: m.Set}, kinds.ServiceState{Unit: cmp.Or(m.Unit, s.Unit()), ServiceSettings: m.Found}, nil)
	case kinds.Sysctl:
		if m.Created {
			return undoneBy(kinds.Sysctl{Name: s.Name, Ensure: schemas.Absent, Restore: read[*kinds.SysctlValue](m.Former)}, kinds.Sysctl{Name: s.Name}, nil)
		}
	case kinds.Hostname:
		if former := read[*kinds.Hostnames](m.Former); former != nil && m.Changed {
			return undoneBy(kinds.Hostname{Restore: former}, kinds.Hostname{}, nil)
		}
	}
	return nil
}

// undoable keeps the declarations that have an undo. That release kept no digest of what it wrote.
func undoable(spec schemas.Spec, before, after any) (all []schemas.Declaration) {
	for _, decl := range catalog.Declare(spec, catalog.Change[any]{Before: before, After: after}) {
		if decl.Writes != "" && !decl.Incidental {
			decl.Writes = schemas.AnyContent
		}
		decl.Removal, decl.Purge = nil, nil
		if decl.Undo != nil {
			all = append(all, decl)
		}
	}
	return all
}

// undoneBy is a spec's first thing with the given undo.
func undoneBy(undo, spec schemas.Spec, before any) []schemas.Declaration {
	decl := catalog.Declare(spec, catalog.Change[any]{Before: before})[0]
	decl.Undo, decl.Removal, decl.Writes = schemas.StepOf(undo), nil, ""
	return []schemas.Declaration{decl}
}

func (m memo) node(sort schemas.FileType) kinds.Node {
	if m.Created {
		return kinds.Node{LinkedTo: m.Target, MissingFrom: m.PruneTo}
	}
	return kinds.Node{Type: sort}
}

func (m memo) file(path field.FilePath, ownership kinds.Ownership) []schemas.Declaration {
	return undoable(kinds.File{Path: path, Ownership: ownership}, kinds.FileState{Node: m.node(schemas.Regular)}, nil)
}

func (m memo) link(spec kinds.Link) []schemas.Declaration {
	undo := kinds.Link{Path: spec.Path, Target: read[kinds.LinkTarget](m.Former), IfLinked: true}
	if m.Created {
		undo.Ensure = schemas.Absent
	} else if undo.Target == "" {
		return nil
	}
	return undoneBy(undo, kinds.Link{Path: spec.Path, Target: spec.Target}, nil)
}

func (m memo) line(spec kinds.Line) []schemas.Declaration {
	if !m.Owned {
		return nil
	}
	all := undoable(kinds.Line{Path: spec.Path, Line: m.Line, Create: true}, kinds.LineState{FileExists: !m.CreatedFile}, nil)
	all[0].Undo = schemas.StepOf(kinds.Line{
		Path: spec.Path, Ensure: schemas.Absent, SHA256: schemas.Digest([]byte(m.Line)),
		Keep: m.Keep, Restore: read[[]byte](m.Replaced), ValidateWith: spec.ValidateWith,
	})
	return all
}

func (m memo) keys(spec kinds.AuthorizedKeys) []schemas.Declaration {
	added, replaced := read[[]string](m.Added), read[map[string][][]byte](m.Replaced)
	found := kinds.AuthorizedKeysState{UserExists: true, FileExists: !m.CreatedFile}
	for _, key := range sshkey.In(spec.Keys...) {
		if lines := replaced[key.Fingerprint]; lines != nil {
			found.Lines = append(found.Lines, lines...)
		} else if !slices.Contains(added, key.Fingerprint) {
			found.Lines = append(found.Lines, []byte(key.Line))
		}
	}
	return undoable(spec, found, nil)
}

func (m memo) packages() (all []schemas.Declaration) {
	added := read[map[string]string](m.Added)
	for _, name := range lists.Unique(append(lists.Keys(added), m.Pinned...)) {
		undo := kinds.Pkg{Ensure: schemas.Absent, Manager: m.Manager}
		if added[name] != "" {
			undo.Release = []string{added[name]}
		}
		if slices.Contains(m.Pinned, name) {
			undo.Unpin = []string{name}
		}
		all = append(all, undoneBy(undo, kinds.Pkg{Names: []string{name}}, kinds.PkgState{Manager: m.Manager})...)
	}
	return all
}

func (m memo) python(spec kinds.PythonPackages) []schemas.Declaration {
	spec.Names, spec.Version = read[[]string](m.Added), ""
	before, after := kinds.PythonState{Virtualenv: kinds.VirtualenvReady}, kinds.PythonState{}
	if m.MadeVirtualenv {
		before = kinds.PythonState{Virtualenv: kinds.VirtualenvMissing, MissingFrom: m.PruneTo}
	}
	for _, name := range slices.Concat([]string(spec.Names), m.Dependencies) {
		after.Environment = append(after.Environment, kinds.PythonDistribution{Name: name})
	}
	return undoable(spec, before, after)
}
