package kinds

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// PkgManager is a system's package manager. In a spec, the zero value is the host's own.
type PkgManager string

// The package managers.
const (
	Apt  PkgManager = "apt"
	Apk  PkgManager = "apk"
	Dnf  PkgManager = "dnf"
	Yum  PkgManager = "yum"
	Brew PkgManager = "brew"
)

// PkgManagers lists the managers in the order in which a host's own is looked for.
var PkgManagers = []PkgManager{Apt, Apk, Dnf, Yum, Brew}

// PkgLock is held by every job that changes packages. It needs no file, and a reboot frees it.
const PkgLock = "/var/run/packages"

// Pkg is some packages of one manager.
type Pkg struct {
	Names   []string       `json:"names,omitempty"`
	Ensure  schemas.Ensure `json:"ensure,omitempty"`
	Manager PkgManager     `json:"manager,omitempty"`
	// Version is that of every name; see PkgManager.Matches.
	Version string `json:"version,omitempty"`
	// Constraint selects nothing: a version outside it fails the job.
	Constraint string `json:"version_constraint,omitempty"`
	// Release are packages to remove unless another needs them.
	Release []string `json:"release,omitempty"`
	// Unpin are packages that the manager should no longer keep at an earlier Version.
	Unpin []string `json:"unpin,omitempty"`
	// AllowRemovals are the other packages that the change may take away.
	AllowRemovals []string `json:"allow_removals,omitempty"`
	// Mark has the manager count Names as wanted for their own sake. Unmark are packages to count as dependencies again.
	Mark   bool     `json:"mark,omitempty"`
	Unmark []string `json:"unmark,omitempty"`

	Report PkgReport `json:"report,omitzero"`
}

// PkgReport asks for more of a PkgState than the comparison needs.
type PkgReport struct {
	Available bool `json:"available,omitempty"`
}

// PkgState is what a host holds of a Pkg.
type PkgState struct {
	Manager PkgManager `json:"manager"`
	// Found leaves out the names of which the host has nothing.
	Found map[string]PkgFound `json:"found,omitempty"`
	PkgOffers
}

// PkgFound is a package on a host.
type PkgFound struct {
	Version string `json:"version"`
	// Provider is the installed package that stands for a virtual one. Version is then its version.
	Provider string `json:"provider,omitempty"`
	// Broken marks a package whose installation or removal did not finish.
	Broken bool `json:"broken,omitempty"`
	// Dependency says that the manager may remove it once no other package needs it. dnf and yum tell only a spec with Mark.
	Dependency bool `json:"dependency,omitempty"`
}

// Installed returns the version of a name that is wholly installed.
func (s PkgState) Installed(name string) (version string, ok bool) {
	if found, ok := s.Found[name]; ok && !found.Broken {
		return found.Version, true
	}
	return "", false
}

// Removable reports whether a package of this very name is there, whole or not.
func (s PkgState) Removable(name string) bool {
	found, ok := s.Found[name]
	return ok && found.Provider == ""
}

// Package is the installed package that a name stands for: its provider, or else itself.
func (s PkgState) Package(name string) string { return cmp.Or(s.Found[name].Provider, name) }

// Kind implements Spec.
func (Pkg) Kind() string { return "pkg" }

// Key implements Spec.
func (p Pkg) Key() string {
	if len(p.Names) == 0 {
		return PkgKey(p.Mentioned())
	}
	return PkgKey(p.Names)
}

// PkgKey names a set of packages, whatever their order.
func PkgKey(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), ",") }

// Mentioned lists every package that the spec says anything of.
func (p Pkg) Mentioned() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Names, p.Release, p.Unpin, p.Unmark))))
}

// Locks implements Spec.
func (Pkg) Locks() []string { return []string{PkgLock} }

// Forced is true since a package may stay when it is released, so no observation shows that to be due.
func (p Pkg) Forced() bool { return len(p.Release)+len(p.Unpin)+len(p.Unmark) > 0 }

// Validate implements Spec.
func (p Pkg) Validate() error {
	return cmp.Or(
		schemas.Field("names", checkPkgNames(p.Mentioned())),
		schemas.Field("allow_removals", checkPkgNames(p.AllowRemovals)),
		schemas.Field("ensure", p.Ensure.Check()),
		schemas.Optional("manager", string(p.Manager), CheckPkgManager),
		schemas.Optional("version", p.Version, CheckPkgVersion),
		schemas.Optional("version_constraint", p.Constraint, CheckPkgConstraint),
	)
}

func checkPkgNames(names []string) (problem error) {
	for _, name := range names {
		problem = cmp.Or(problem, CheckPkgName(name))
	}
	return problem
}

// PkgChanges is how a host differs from a Pkg. Each field lists names.
type PkgChanges struct {
	// Install are missing or broken, and Replace are at another version.
	Install, Replace, Remove []string
	// Outside are at a version that the spec does not change, and that its constraint forbids.
	Outside []string
	// Mark are there only as dependencies.
	Mark []string
}

// Changes compares the wanted with the installed, for every manager.
func (p Pkg) Changes(found PkgState) (changes PkgChanges) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(p.Names))) {
		if p.Mark && p.Ensure != schemas.Absent && found.Found[name].Dependency {
			changes.Mark = append(changes.Mark, name)
		}
		switch version, installed := found.Installed(name); {
		case p.Ensure == schemas.Absent:
			if found.Removable(name) {
				changes.Remove = append(changes.Remove, name)
			}
		case !installed:
			changes.Install = append(changes.Install, name)
		case p.Version != "" && !found.Manager.Matches(version, p.Version):
			changes.Replace = append(changes.Replace, name)
		case !found.Manager.Satisfies(version, p.Constraint):
			changes.Outside = append(changes.Outside, name)
		}
	}
	return changes
}

// Drift implements Wanted.
func (p Pkg) Drift(found PkgState) (drift []string) {
	changes := p.Changes(found)
	for _, name := range changes.Install {
		if found.Found[name].Broken {
			drift = append(drift, name+" half-installed")
		} else {
			drift = append(drift, name+" missing")
		}
	}
	for _, name := range changes.Replace {
		drift = append(drift, name+" at "+found.Found[name].Version)
	}
	for _, name := range changes.Remove {
		drift = append(drift, name+" present")
	}
	for _, name := range changes.Outside {
		drift = append(drift, name+" at "+found.Found[name].Version+", outside version_constraint")
	}
	for _, name := range changes.Mark {
		drift = append(drift, name+" only a dependency")
	}
	return drift
}

var (
	// pkgName admits libc6:i386, perl(Foo::Bar), python@3.13 and user/tap/formula.
	pkgName = regexp.MustCompile(`^(\w[\w-]*/\w[\w-]*/)?\w([\w+.@:()-]*[\w+)])?$`)
	pkgFile = regexp.MustCompile(`\.(deb|rpm|apk)$`)
)

// CheckPkgName refuses what a manager would take for an option, a pattern, a file or an order to remove.
func CheckPkgName(name string) error {
	switch {
	case pkgFile.MatchString(name):
		return fmt.Errorf("%q is a file; packages are installed by name, from the host's repositories", name)
	case strings.ContainsAny(name, "=<>"):
		return fmt.Errorf("%q is not a package name; a version goes in version or version_constraint", name)
	case !pkgName.MatchString(name) || len(name) > schemas.MaxFileName:
		return fmt.Errorf(`%q is not the name of one package, such as "nginx"`, name)
	}
	return nil
}

// CheckPkgManager accepts the name of a manager.
func CheckPkgManager(name string) error {
	if !slices.Contains(PkgManagers, PkgManager(name)) {
		return fmt.Errorf("must be one of %q, not %q", PkgManagers, name)
	}
	return nil
}
