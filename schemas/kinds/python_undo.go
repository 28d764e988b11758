package kinds

import (
	"cmp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pypkg"
)

func (p PythonPackages) Declare(change catalog.Change[PythonState]) (all []schemas.Declaration) {
	found, looked := change.Before, change.Looked
	wanted := p.Wanted(found)
	for _, name := range wanted {
		all = append(all, p.declarePackage(name, change))
	}
	if p.Requirements != "" && !looked {
		all = append(all, schemas.Declaration{Thing: p.requirementsThing(), Absent: p.Ensure == schemas.Absent, Listed: true})
	}
	if p.Virtualenv != "" && p.Ensure != schemas.Absent && (len(wanted) > 0 || found.Virtualenv != VirtualenvMissing) {
		venv := schemas.Declaration{Thing: p.holder(), Needs: p.needs()}
		if looked {
			p.declareVirtualenv(&venv, found, change)
		}
		all = append(append(all, venv), declareParents(p.Root(), found.MissingFrom)...)
	}
	// These come last, so that the others are in the places that a plan has them in.
	for _, name := range lists.Without(p.Listed, wanted) {
		one := p.declarePackage(name, change)
		one.Name = ""
		all = append(all, one)
	}
	return all
}

// holder is the thing that the packages are in. It is empty for the host's python3.
func (p PythonPackages) holder() string {
	switch {
	case p.Virtualenv != "":
		return p.Root() + "//virtualenv"
	case p.User != "":
		return userThing(p.User)
	}
	return ""
}

func (p PythonPackages) thing(sort, name string) string {
	return strings.TrimPrefix(p.holder()+"//"+schemas.ThingIn("", sort, name), "//")
}

// requirementsThing is how a plan knows all the packages of the file, which only a host can read.
func (p PythonPackages) requirementsThing() string {
	return p.thing("requirements", p.Requirements.Clean())
}

func (p PythonPackages) needs() []string {
	if p.User == "" {
		return nil
	}
	return []string{userThing(p.User)}
}

func (p PythonPackages) declarePackage(name string, change catalog.Change[PythonState]) schemas.Declaration {
	one := schemas.Declaration{Thing: p.thing("python", name), Needs: p.needs(), Absent: p.Ensure == schemas.Absent, Listed: true, Retry: true}
	if !slices.Contains(p.Packages(), name) {
		one.Name = p.requirementsThing()
	}
	if one.Absent {
		return one
	}
	one.Wants = map[string]string{}
	for _, want := range p.Wants(change.Before) {
		// Ranges may overlap, so only exact versions can be in dispute.
		if want.Name() == name && want.Specifier.Exact() != "" {
			one.Wants["version"] = want.Specifier.Exact()
		}
	}
	undo := PythonPackages{Names: []string{name}, Ensure: schemas.Absent, Manager: p.Manager, Virtualenv: Virtualenv(p.Root()), User: p.User}
	one.Removal = schemas.StepOf(undo)
	undo.Names, undo.Release = nil, undo.Names
	one.Undo = stepIf(change.Looked && !change.Before.Has(name), undo)
	return one
}

// declareVirtualenv has the undo know every package that we installed, since any other keeps the virtualenv.
func (p PythonPackages) declareVirtualenv(venv *schemas.Declaration, found PythonState, change catalog.Change[PythonState]) {
	undo := catalog.SpecIn[PythonPackages](change.Earlier(venv.Thing))
	venv.Amends = undo.Dismantle && change.Done
	if !venv.Amends && found.Virtualenv != VirtualenvMissing {
		return
	}
	undo.Ensure, undo.Manager, undo.Virtualenv, undo.Dismantle = schemas.Absent, p.Manager, Virtualenv(p.Root()), true
	undo.User = p.User
	for _, installed := range change.After.Environment {
		if !found.Has(installed.Name) && !slices.Contains(undo.Dependencies, installed.Name) {
			undo.Dependencies = append(undo.Dependencies, installed.Name)
		}
	}
	venv.Undo = schemas.StepOf(undo)
}

func (p PythonPackages) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(PythonPackages)
	if !alike || more.holder() != p.holder() || more.User != p.User || p.Dismantle || more.Dismantle {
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

func (p PythonPackages) Effects(found PythonState, _ catalog.Digester) (effects []schemas.Effect) {
	site := cmp.Or(p.Root(), p.holder())
	for _, name := range p.Release {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: schemas.ThingIn(site, "python", pypkg.Name(name))})
	}
	for i, name := range p.Packages() {
		alone := PythonPackages{Names: p.Names[i : i+1], Virtualenv: p.Virtualenv}
		effect := oneOfNames(p.Ensure.Verb(), schemas.ThingIn(site, "python", name), alone.Key(), p.Names[i])
		effect.Own["dismantle"], effect.Own["requirements"] = nil, nil
		effects = append(effects, effect)
	}
	// These keep the file in their spec, since it has their versions, and may say where they come from.
	for _, name := range lists.Without(p.Wanted(found), p.Packages()) {
		alone := PythonPackages{Names: []string{name}, Virtualenv: p.Virtualenv}
		effect := oneOfNames(p.Ensure.Verb(), schemas.ThingIn(site, "python", name), alone.Key(), name)
		effect.Own["version"] = nil
		effects = append(effects, effect)
	}
	return effects
}
