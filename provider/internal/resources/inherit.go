package resources

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Release 0.1.0 kept what to undo in each resource's memo. The methods here migrate that to the host's record:
// each works out what its resource must have found, and has the spec declare its things from that.

// formerMemo has the fields of all kinds' memos of that release, but for those whose names two kinds gave different types.
type formerMemo struct {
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
}

// former reads what it can. A memo that it cannot read has nothing to undo.
func former[Memo any](encoded json.RawMessage) (memo Memo) {
	_ = json.Unmarshal(encoded, &memo)
	return memo
}

// inherited keeps the declarations that have an undo. That release kept no digest of what it wrote.
func inherited(spec schemas.Declarer, before, after any) (all []schemas.Declaration) {
	for _, decl := range spec.Declare(schemas.Change{Before: before, After: after, Earlier: func(string) *schemas.UndoStep { return nil }}) {
		if decl.Writes != "" && !decl.Incidental {
			decl.Writes = schemas.AnyContent
		}
		if decl.Removal, decl.Purge = nil, nil; decl.Undo != nil {
			all = append(all, decl)
		}
	}
	return all
}

// undoneBy is a spec's first thing with the given undo.
func undoneBy(undo schemas.Spec, spec schemas.Declarer, before any) []schemas.Declaration {
	decl := spec.Declare(schemas.Change{Before: before, Earlier: func(string) *schemas.UndoStep { return nil }})[0]
	decl.Undo, decl.Removal, decl.Writes = schemas.StepOf(undo), nil, ""
	return []schemas.Declaration{decl}
}

func (m formerMemo) node(sort schemas.FileType) kinds.Node {
	if m.Created {
		return kinds.Node{LinkedTo: m.Target, MissingFrom: m.PruneTo}
	}
	return kinds.Node{Type: sort}
}

func (f *file) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[formerMemo](encoded)
	spec, found := kinds.File{Path: f.Path.ValueString(), Ownership: f.ownership()}, kinds.FileState{Node: memo.node(schemas.Regular)}
	all := inherited(spec, found, nil)
	if hasContent := !f.SHA256.IsNull() || !f.ContentByHost.IsNull() || memo.Witness != ""; len(all) > 0 && !hasContent {
		all[0].Writes = schemas.Fingerprint(schemas.Digest(nil)) // It was made empty.
	}
	return all
}

func (d *download) Inherit(encoded json.RawMessage) []schemas.Declaration {
	spec := kinds.File{Path: d.Path.ValueString(), Ownership: d.ownership()}
	return inherited(spec, kinds.FileState{Node: former[formerMemo](encoded).node(schemas.Regular)}, nil)
}

func (d *dir) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo, spec := former[formerMemo](encoded), kinds.Dir{Path: d.Path.ValueString(), Ownership: d.ownership()}
	if memo.Filled {
		spec.Record = dirRecord
	}
	return inherited(spec, kinds.DirState{Node: memo.node(schemas.Directory)}, nil)
}

func (a *archive) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[formerMemo](encoded)
	spec, _ := a.Want(lifecycle.On[archiveMemo]{Memo: archiveMemo{Record: memo.Record}})
	return inherited(spec, kinds.ArchiveState{Node: memo.node(schemas.Directory)}, nil)
}

func (l *link) Inherit(encoded json.RawMessage) []schemas.Declaration {
	spec := kinds.Link{Path: l.Path.ValueString(), Target: l.Target.ValueString(), IfLinked: true}
	memo := former[struct {
		Created bool   `json:"created"`
		Former  string `json:"former"`
	}](encoded)
	undo := kinds.Link{Path: spec.Path, Target: memo.Former, IfLinked: true}
	if memo.Created {
		undo.Ensure = schemas.Absent
	} else if memo.Former == "" {
		return nil
	}
	return undoneBy(undo, spec, nil)
}

func (l *line) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[struct {
		Line        string `json:"line"`
		Owned       bool   `json:"owned"`
		Replaced    []byte `json:"replaced"`
		Keep        int    `json:"keep"`
		CreatedFile bool   `json:"created_file"`
	}](encoded)
	if !memo.Owned {
		return nil
	}
	spec := kinds.Line{Path: l.Path.ValueString(), Line: memo.Line, Create: true}
	undo := kinds.Line{
		Path: spec.Path, Ensure: schemas.Absent, SHA256: schemas.Digest([]byte(memo.Line)),
		Keep: memo.Keep, Restore: memo.Replaced, ValidateWith: l.Validate.ValueString(),
	}
	all := inherited(spec, kinds.LineState{FileExists: !memo.CreatedFile}, nil)
	all[0].Undo = schemas.StepOf(undo)
	return all
}

func (b *block) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[formerMemo](encoded)
	spec, _ := b.Want(lifecycle.On[noMemo]{})
	spec.Create = true
	return inherited(spec, kinds.BlockState{Exists: !memo.Created, FileExists: !memo.CreatedFile, Unterminated: memo.Unterminated}, nil)
}

func (c *cron) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[formerMemo](encoded)
	if !memo.Created {
		return nil
	}
	spec, _ := c.Want(lifecycle.On[cronMemo]{})
	return inherited(spec, kinds.CronState{Owner: memo.Owner}, nil)
}

// formerAccount has the memberships that the resource added.
type formerAccount struct {
	formerMemo
	Added []string `json:"added"`
}

func (u *user) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[formerAccount](encoded)
	spec := kinds.User{Account: kinds.Account{Name: u.Name.ValueString()}, Groups: memo.Added}
	if !memo.MadeGroup {
		spec.Group = u.Group.ValueString()
	}
	return inherited(spec, kinds.UserState{Exists: !memo.Created, HasNamesake: !memo.MadeGroup}, nil)
}

func (g *group) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[formerAccount](encoded)
	spec := kinds.Group{Account: kinds.Account{Name: g.Name.ValueString()}, Members: memo.Added}
	return inherited(spec, kinds.GroupState{Exists: !memo.Created}, nil)
}

func (a *authorizedKeys) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[struct {
		Listed      []string            `json:"listed"`
		Added       []string            `json:"added"`
		Replaced    map[string][][]byte `json:"replaced"`
		CreatedFile bool                `json:"created_file"`
	}](encoded)
	spec := kinds.AuthorizedKeys{User: a.User.ValueString(), Keys: texts(a.Keys)}
	found := kinds.AuthorizedKeysState{UserExists: true, FileExists: !memo.CreatedFile}
	for _, key := range kinds.KeysIn(spec.Keys...) {
		if replaced := memo.Replaced[key.Fingerprint]; replaced != nil {
			found.Lines = append(found.Lines, replaced...)
		} else if !slices.Contains(memo.Added, key.Fingerprint) {
			found.Lines = append(found.Lines, []byte(key.Line))
		}
	}
	return inherited(spec, found, nil)
}

func (*pkg) Inherit(encoded json.RawMessage) (all []schemas.Declaration) {
	memo := former[struct {
		Manager kinds.PkgManager  `json:"manager"`
		Added   map[string]string `json:"added"`
		Pinned  []string          `json:"pinned"`
	}](encoded)
	for _, name := range kinds.Without(append(slices.Sorted(maps.Keys(memo.Added)), memo.Pinned...), nil) {
		undo := kinds.Pkg{Ensure: schemas.Absent, Manager: memo.Manager}
		if added := memo.Added[name]; added != "" {
			undo.Release = []string{added}
		}
		if slices.Contains(memo.Pinned, name) {
			undo.Unpin = []string{name}
		}
		all = append(all, undoneBy(undo, kinds.Pkg{Names: []string{name}}, kinds.PkgState{Manager: memo.Manager})...)
	}
	return all
}

func (r *repo) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[formerMemo](encoded)
	spec, _ := r.Want(lifecycle.On[noMemo]{})
	return inherited(spec, kinds.PkgRepoState{Manager: memo.Manager, Exists: !memo.Created}, nil)
}

func (p *python) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[struct {
		Added          []string `json:"added"`
		MadeVirtualenv bool     `json:"made_virtualenv"`
		PruneTo        string   `json:"prune_to"`
		Dependencies   []string `json:"dependencies"`
	}](encoded)
	spec, before, after := p.spec(), kinds.PythonState{Virtualenv: kinds.VirtualenvReady}, kinds.PythonState{}
	if spec.Names, spec.Version = memo.Added, ""; memo.MadeVirtualenv {
		before = kinds.PythonState{Virtualenv: kinds.VirtualenvMissing, MissingFrom: memo.PruneTo}
	}
	for _, name := range slices.Concat(memo.Added, memo.Dependencies) {
		after.Environment = append(after.Environment, kinds.PythonDistribution{Name: name})
	}
	return inherited(spec, before, after)
}

func (s *service) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[struct {
		Unit  string                `json:"unit"`
		Found kinds.ServiceSettings `json:"found"`
		Set   kinds.ServiceSettings `json:"set"`
	}](encoded)
	spec := kinds.Service{Name: s.Key().ValueString(), ServiceSettings: memo.Set}
	return inherited(spec, kinds.ServiceState{Unit: cmp.Or(memo.Unit, spec.Unit()), ServiceSettings: memo.Found}, nil)
}

func (s *sysctl) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[struct {
		Former  *string `json:"former"`
		Created bool    `json:"created"`
	}](encoded)
	if !memo.Created {
		return nil
	}
	name := s.Key().ValueString()
	return undoneBy(kinds.Sysctl{Name: name, Ensure: schemas.Absent, Restore: memo.Former}, kinds.Sysctl{Name: name}, nil)
}

func (*hostname) Inherit(encoded json.RawMessage) []schemas.Declaration {
	memo := former[struct {
		Former  *kinds.Hostnames `json:"former"`
		Changed bool             `json:"changed"`
	}](encoded)
	if memo.Former == nil || !memo.Changed {
		return nil
	}
	return undoneBy(kinds.Hostname{Restore: memo.Former}, kinds.Hostname{}, nil)
}
