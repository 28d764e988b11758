package kinds

import (
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/pypkg"
)

func (p PythonPackages) Declare(change catalog.Change[PythonState]) (all []schemas.Declaration) {
	found, looked := change.Before, change.Looked
	holder := ""
	if p.Virtualenv != "" {
		holder = p.Root() + "//virtualenv"
	}
	for _, name := range p.Packages() {
		one := schemas.Declaration{Thing: schemas.ThingIn("", "python", name), Absent: p.Ensure == schemas.Absent, Listed: true, Retry: true}
		if holder != "" {
			one.Thing = holder + "//" + one.Thing
		}
		if undo := (PythonPackages{Ensure: schemas.Absent, Manager: p.Manager, Virtualenv: Virtualenv(p.Root())}); !one.Absent {
			one.Wants = wants(map[string]string{"version": p.Version.Clean()})
			undo.Names = []string{name}
			one.Removal = schemas.StepOf(undo)
			undo.Names, undo.Release = nil, undo.Names
			one.Undo = stepIf(looked && !found.Has(name), undo)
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
func (p PythonPackages) declareVirtualenv(venv *schemas.Declaration, found PythonState, change catalog.Change[PythonState]) {
	undo := catalog.SpecIn[PythonPackages](change.Earlier(venv.Thing))
	venv.Amends = undo.Dismantle && change.Done
	if !venv.Amends && found.Virtualenv != VirtualenvMissing {
		return
	}
	undo.Ensure, undo.Manager, undo.Virtualenv, undo.Dismantle = schemas.Absent, p.Manager, Virtualenv(p.Root()), true
	for _, installed := range change.After.Environment {
		if !found.Has(installed.Name) && !slices.Contains(undo.Dependencies, installed.Name) {
			undo.Dependencies = append(undo.Dependencies, installed.Name)
		}
	}
	venv.Undo = schemas.StepOf(undo)
}

func (p PythonPackages) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(PythonPackages)
	if !alike || more.Root() != p.Root() || p.Dismantle || more.Dismantle {
		return nil, false
	}
	p.Names, p.Release = slices.Concat(p.Names, more.Names), slices.Concat(p.Release, more.Release)
	return p, true
}

func (p PythonPackages) Leaves(found PythonState) string {
	switch {
	case slices.ContainsFunc(p.Release, found.Has):
		return neededByPackage
	case p.Dismantle && found.Virtualenv != VirtualenvMissing:
		return "it holds files or packages that this resource did not put there"
	}
	return ""
}

func (p PythonPackages) Effects(PythonState, catalog.Digester) (effects []schemas.Effect) {
	for _, name := range p.Release {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: schemas.ThingIn(p.Root(), "python", pypkg.Name(name))})
	}
	for i, name := range p.Packages() {
		alone := PythonPackages{Names: p.Names[i : i+1], Virtualenv: p.Virtualenv}
		effect := oneOfNames(p.Ensure.Verb(), schemas.ThingIn(p.Root(), "python", name), alone.Key(), p.Names[i])
		effect.Own["dismantle"] = nil
		effects = append(effects, effect)
	}
	return effects
}
