package kinds

import (
	"cmp"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/lists"
)

func (p Pkg) Declare(change catalog.Change[PkgState]) (all []schemas.Declaration) {
	found, looked := change.Before, change.Looked
	manager, changes := cmp.Or(found.Manager, p.Manager), p.Changes(found)
	// Only a host can tell which package a file holds, so a plan knows that by the file.
	byFile := p.FromFile() && len(p.Names) == 0
	planned := func(name string) string {
		if byFile {
			return schemas.ThingIn("", "package-file", p.FileName())
		}
		return schemas.ThingIn("", "package", name)
	}
	switch {
	case looked:
		p = p.Resolved(found.File)
	case byFile && p.Holds.Name == "":
		return []schemas.Declaration{{Thing: planned(""), Listed: true, Retry: true}}
	default:
		p = p.Resolved(p.Holds)
	}
	for _, name := range lists.Unique(p.Names) {
		one := schemas.Declaration{Thing: planned(name), Absent: p.Ensure == schemas.Absent, Listed: true, Retry: true}
		if looked {
			one.Thing, one.Name = schemas.ThingIn("", string(manager), name), one.Thing
		}
		if !one.Absent {
			one.Wants = wants(map[string]string{"version": string(p.Version)})
			if p.Latest {
				one.Wants["version"] = EnsureLatest
			}
			one.Purge = stepIf(p.Purge, Pkg{Ensure: schemas.Absent, Manager: manager, Purge: true})
			one.Removal = schemas.StepOf(Pkg{Names: []string{name}, Ensure: schemas.Absent, Manager: manager})
		}
		if !one.Absent && looked {
			pins := manager == Apk && p.Version != "" && slices.Contains(slices.Concat(changes.Install, changes.Replace), name)
			p.declareUndo(&one, name, found, change.After, pins, catalog.SpecIn[Pkg](change.Earlier(one.Thing)))
		}
		if byFile && looked { // So that a resource which had it by name does not remove it as it turns to the file.
			one.Needs = append(one.Needs, schemas.ThingIn("", "package", name))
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
	one.Undo, one.Amends = stepIf(!installed || learns || pins || marks, undo), learns || pins
}

// Sparing cannot know the host's manager, so a package that is declared for any stays.
func (p Pkg) Sparing(declared func(string) bool) schemas.Spec {
	if len(p.AllowRemovals) == 0 {
		return nil
	}
	p.AllowRemovals = lists.Except(p.AllowRemovals, func(name string) bool {
		return declared(schemas.ThingIn("", "package", name)) ||
			slices.ContainsFunc(PkgManagers, func(manager PkgManager) bool { return declared(schemas.ThingIn("", string(manager), name)) })
	})
	return p
}

// Merge joins packages, since those that need each other can only go together.
func (p Pkg) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(Pkg)
	if !alike || more.Manager != p.Manager || more.Purge != p.Purge {
		return nil, false
	}
	p.Names, p.Release = slices.Concat(p.Names, more.Names), slices.Concat(p.Release, more.Release)
	p.Unpin, p.Unmark = slices.Concat(p.Unpin, more.Unpin), slices.Concat(p.Unmark, more.Unmark)
	return p, true
}

const neededByPackage = "another package needs it"

func (p Pkg) Leaves(found PkgState) string {
	if slices.ContainsFunc(p.Release, found.Removable) {
		return neededByPackage
	}
	return ""
}

// WithRemoval removes the packages outright, or purges those that go anyway, and still takes back their pins and marks.
func (p Pkg) WithRemoval(removal *schemas.UndoStep) schemas.Spec {
	asked := catalog.SpecIn[Pkg](removal)
	p.Names, p.Purge = lists.Unique(slices.Concat(p.Names, asked.Names)), asked.Purge
	return p
}

// Effects does not count a released package as removed, since it may stay for another's sake.
func (p Pkg) Effects(found PkgState, _ catalog.Digester) (effects []schemas.Effect) {
	thing := func(name string) string { return schemas.ThingIn("", string(cmp.Or(found.Manager, p.Manager)), name) }
	for _, name := range p.Release {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: thing(name)})
	}
	for _, name := range lists.Unique(p.Resolved(found.File).Names) {
		effect := oneOfNames(p.Ensure.Verb(), thing(name), name, name)
		effect.Own["unpin"] = nil
		if p.Upload.FileName != "" {
			effect.Unkept = []string{"source"}
		}
		effects = append(effects, effect)
	}
	return effects
}
