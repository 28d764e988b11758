package kinds

import (
	"cmp"
	"encoding/json"
	"slices"

	"terraform.local/tfsystem/schemas"
)

// Declare implements Declarer.
func (p Pkg) Declare(change schemas.Change) (all []schemas.Declaration) {
	found, looked := change.Before.(PkgState)
	after, _ := change.After.(PkgState)
	manager, changes := cmp.Or(found.Manager, p.Manager), p.Changes(found)
	for _, name := range Without(p.Names, nil) {
		one := schemas.Declaration{Thing: schemas.ThingIn("", "package", name), Absent: p.Ensure == schemas.Absent, Listed: true, Retry: true}
		if looked {
			one.Thing, one.Name = schemas.ThingIn("", string(manager), name), one.Thing
		}
		if !one.Absent {
			one.Wants = wants{}.text("version", p.Version)
			one.Removal = schemas.StepOf(Pkg{Names: []string{name}, Ensure: schemas.Absent, Manager: manager})
		}
		if !one.Absent && looked {
			pins := manager == Apk && p.Version != "" && slices.Contains(slices.Concat(changes.Install, changes.Replace), name)
			p.declareUndo(&one, name, found, after, pins, specIn[Pkg](change.Earlier(one.Thing)))
		}
		all = append(all, one)
	}
	return all
}

// declareUndo amends the earlier one when it learns which package came for a virtual name, or when apk pins it.
func (p Pkg) declareUndo(one *schemas.Declaration, name string, found, after PkgState, pins bool, earlier Pkg) {
	undo := Pkg{Ensure: schemas.Absent, Manager: found.Manager, Release: earlier.Release, Unpin: earlier.Unpin, Unmark: earlier.Unmark}
	provider := cmp.Or(after.Found[name].Provider, found.Found[name].Provider)
	if provider != "" {
		one.Needs = []string{schemas.ThingIn("", string(found.Manager), provider)}
	}
	_, installed := found.Found[name]
	learns := provider != "" && slices.Equal(earlier.Release, []string{name})
	if !installed || learns {
		undo.Release = []string{cmp.Or(provider, name)}
	}
	if pins {
		undo.Unpin = []string{name}
	}
	marks := p.Mark && found.Found[name].Dependency && !found.Found[name].Broken && undo.Release == nil
	if marks {
		undo.Unmark = []string{found.Package(name)}
	}
	one.Undo, one.Amends = schemas.StepIf(!installed || learns || pins || marks, undo), learns || pins
}

// Sparing implements Sparer. It cannot know the host's manager, so a package that is declared for any stays.
func (p Pkg) Sparing(declared func(string) bool) schemas.Spec {
	if len(p.AllowRemovals) == 0 {
		return nil
	}
	p.AllowRemovals = without(p.AllowRemovals, func(name string) bool {
		return declared(schemas.ThingIn("", "package", name)) ||
			slices.ContainsFunc(PkgManagers, func(manager PkgManager) bool { return declared(schemas.ThingIn("", string(manager), name)) })
	})
	return p
}

// Merge implements Merger. Packages that need each other can only go together.
func (p Pkg) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(Pkg)
	if !alike || more.Manager != p.Manager {
		return nil, false
	}
	p.Names, p.Release = slices.Concat(p.Names, more.Names), slices.Concat(p.Release, more.Release)
	p.Unpin, p.Unmark = slices.Concat(p.Unpin, more.Unpin), slices.Concat(p.Unmark, more.Unmark)
	return p, true
}

const neededByPackage = "another package needs it"

// Leaves implements Leaver.
func (p Pkg) Leaves(found any) string {
	if state, _ := found.(PkgState); slices.ContainsFunc(p.Release, state.Removable) {
		return neededByPackage
	}
	return ""
}

// Fingerprint implements Fingerprinted.
func (s PkgRepoState) Fingerprint() string {
	if !s.Exists {
		return ""
	}
	return s.digest()
}

func (s PkgSource) digest() string {
	encoded, _ := json.Marshal(s) // Text always encodes.
	return schemas.FingerprintOf(string(encoded))
}

// Declare implements Declarer.
func (r PkgRepo) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(PkgRepoState)
	after, _ := change.After.(PkgRepoState)
	repo := schemas.Declaration{Thing: schemas.ThingIn("", "repository", r.Name), Absent: r.Ensure == schemas.Absent, Holds: found.Fingerprint()}
	if looked {
		repo.Thing, repo.Name = schemas.ThingIn("", string(found.Manager)+" repository", r.Name), repo.Thing
	}
	if repo.Absent {
		return []schemas.Declaration{repo}
	}
	repo.Wants = wants{"settings": r.digest()}
	repo.Removal = schemas.StepOf(PkgRepo{Name: r.Name, Ensure: schemas.Absent, Manager: cmp.Or(found.Manager, r.Manager)})
	if looked && len(r.Drift(found)) > 0 {
		repo.Writes, repo.Overwrites = cmp.Or(after.Fingerprint(), schemas.AnyContent), found.File
	}
	if looked && !found.Exists {
		repo.Undo = repo.Removal
	}
	return []schemas.Declaration{repo}
}

// Declare implements Declarer.
func (p PythonPackages) Declare(change schemas.Change) (all []schemas.Declaration) {
	found, looked := change.Before.(PythonState)
	holder := ""
	if p.Virtualenv != "" {
		holder = p.Root() + "//virtualenv"
	}
	for _, name := range p.Packages() {
		one := schemas.Declaration{Thing: schemas.ThingIn("", "python", name), Absent: p.Ensure == schemas.Absent, Listed: true, Retry: true}
		if holder != "" {
			one.Thing = holder + "//" + one.Thing
		}
		if undo := (PythonPackages{Ensure: schemas.Absent, Manager: p.Manager, Virtualenv: p.Root()}); !one.Absent {
			one.Wants = wants{}.text("version", PythonVersion(p.Version))
			undo.Names = []string{name}
			one.Removal = schemas.StepOf(undo)
			undo.Names, undo.Release = nil, undo.Names
			one.Undo = schemas.StepIf(looked && !found.Has(name), undo)
		}
		all = append(all, one)
	}
	if holder == "" || p.Ensure == schemas.Absent || len(p.Names) == 0 && found.Virtualenv == VirtualenvMissing {
		return all
	}
	venv := schemas.Declaration{Thing: holder}
	if looked {
		p.declareVirtualenv(&venv, found, change)
	}
	return append(append(all, venv), declareParents(p.Root(), found.MissingFrom)...)
}

// declareVirtualenv has the undo know every package that we installed, since any other keeps the virtualenv.
func (p PythonPackages) declareVirtualenv(venv *schemas.Declaration, found PythonState, change schemas.Change) {
	undo := specIn[PythonPackages](change.Earlier(venv.Thing))
	after, _ := change.After.(PythonState)
	venv.Amends = undo.Dismantle && change.After != nil
	if !venv.Amends && found.Virtualenv != VirtualenvMissing {
		return
	}
	undo.Ensure, undo.Manager, undo.Virtualenv, undo.Dismantle = schemas.Absent, p.Manager, p.Root(), true
	for _, installed := range after.Environment {
		if !found.Has(installed.Name) && !slices.Contains(undo.Dependencies, installed.Name) {
			undo.Dependencies = append(undo.Dependencies, installed.Name)
		}
	}
	venv.Undo = schemas.StepOf(undo)
}

// Merge implements Merger.
func (p PythonPackages) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(PythonPackages)
	if !alike || more.Root() != p.Root() || p.Dismantle || more.Dismantle {
		return nil, false
	}
	p.Names, p.Release = slices.Concat(p.Names, more.Names), slices.Concat(p.Release, more.Release)
	return p, true
}

// Leaves implements Leaver.
func (p PythonPackages) Leaves(found any) string {
	switch state, _ := found.(PythonState); {
	case slices.ContainsFunc(p.Release, state.Has):
		return neededByPackage
	case p.Dismantle && state.Virtualenv != VirtualenvMissing:
		return "it holds files or packages that this resource did not put there"
	}
	return ""
}

// Declare implements Declarer. Each setting is a thing, since resources may manage them apart.
func (s Service) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(ServiceState)
	unit := cmp.Or(found.Unit, s.Unit())
	restore := func(settings ServiceSettings) *schemas.UndoStep {
		return schemas.StepIf(settings != ServiceSettings{}, Service{Name: unit, ServiceSettings: settings, AllowStale: true, Restore: true})
	}
	off := ServiceSettings{State: ServiceStopped, Enabled: SwitchOff}
	if s.Masked.IsOn() {
		off.Masked = SwitchOff
	}
	service := schemas.Declaration{Thing: schemas.ThingIn("", "service", unit), Name: schemas.ThingIn("", "service", s.Unit()), Removal: restore(off)}
	all := []schemas.Declaration{service}
	declare := func(attribute, wanted, was string, back ServiceSettings) {
		if wanted == "" {
			return
		}
		setting := schemas.Declaration{
			Thing: service.Thing + "//" + attribute, Name: service.Name + "//" + attribute,
			Wants: wants{attribute: wanted}, Removal: service.Removal,
		}
		if looked && was != wanted {
			setting.Undo = restore(back)
		}
		all = append(all, setting)
	}
	state := ServiceSettings{State: found.State}
	if found.State == ServiceChanging {
		state.State = ""
	}
	declare("state", string(s.State), string(found.State), state)
	declare("enabled", string(s.Enabled), string(found.Enabled), ServiceSettings{Enabled: found.Enabled})
	declare("masked", string(s.Masked), string(found.Masked), ServiceSettings{Masked: found.Masked})
	return all
}

// Merge implements Merger.
func (s Service) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(Service)
	if !alike || more.Unit() != s.Unit() {
		return nil, false
	}
	s.State, s.Enabled, s.Masked = cmp.Or(s.State, more.State), cmp.Or(s.Enabled, more.Enabled), cmp.Or(s.Masked, more.Masked)
	return s, true
}

// Unprompted implements Prompted.
func (s Service) Unprompted() schemas.Spec {
	s.Restart, s.Reload = false, false
	return s
}

// Declare implements Declarer.
func (s Sysctl) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(SysctlState)
	setting := schemas.Declaration{Thing: schemas.ThingIn("", "sysctl", s.Key()), Removal: schemas.StepOf(Sysctl{Name: s.Name, Ensure: schemas.Absent})}
	if s.Value != nil {
		setting.Wants = wants{"value": schemas.FingerprintOf(SysctlValue(*s.Value))}
	}
	if looked && !found.Ours && len(s.Drift(found)) > 0 {
		setting.Undo = schemas.StepOf(Sysctl{Name: s.Name, Ensure: schemas.Absent, Restore: found.Live})
		setting.Amends = change.Earlier(setting.Thing) == nil
	}
	return []schemas.Declaration{setting}
}

// Declare implements Declarer.
func (h Hostname) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(HostnameState)
	name := schemas.Declaration{Thing: "hostname", Wants: wants{}.text("name", h.Name), Opaque: true}
	if looked && len(h.Drift(found)) > 0 {
		name.Undo, name.Amends = schemas.StepOf(Hostname{Restore: &found.Hostnames}), change.Earlier(name.Thing) == nil
	}
	return []schemas.Declaration{name}
}

// Declare implements Declarer. Equal commands are one thing, so what undoes them runs when the last has gone.
func (c Command) Declare(schemas.Change) []schemas.Declaration {
	invocation, _ := json.Marshal(Command{Command: c.Command, Argv: c.Argv, Env: c.Env, Stdin: c.Stdin, Dir: c.Dir, User: c.User}) // Text always encodes.
	return []schemas.Declaration{{Thing: schemas.ThingIn("", "cmd", schemas.FingerprintOf(string(invocation))), Listed: true}}
}

// Declare implements Declarer.
func (Reboot) Declare(schemas.Change) []schemas.Declaration {
	return []schemas.Declaration{{Thing: "reboot"}}
}
