package kinds

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pkgversion"
)

// PkgManager is a system's package manager. In a spec, the zero value is the host's own.
type PkgManager string

// The package managers.
const (
	Apt    PkgManager = "apt"
	Apk    PkgManager = "apk"
	Dnf    PkgManager = "dnf"
	Yum    PkgManager = "yum"
	Zypper PkgManager = "zypper"
	Pacman PkgManager = "pacman"
	Brew   PkgManager = "brew"
)

// PkgManagers lists the managers in the order in which a host's own is looked for.
var PkgManagers = []PkgManager{Apt, Apk, Dnf, Yum, Zypper, Pacman, Brew}

func (m PkgManager) Check() error { return field.CheckOneOf(m, PkgManagers...) }

// Versions is how the manager writes and orders them.
func (m PkgManager) Versions() pkgversion.Scheme {
	switch m {
	case Dnf, Yum, Zypper:
		return pkgversion.RPM
	case Pacman:
		return pkgversion.Pacman
	case Apk:
		return pkgversion.APK
	case Brew:
		return pkgversion.Brew
	}
	return pkgversion.Deb
}

// Texts that the resource shares with its data sources and its list.
const (
	PkgManagerDoc = "`apt`, `apk`, `dnf`, `yum`, `zypper`, `pacman` or `brew`. By default, the first of these that the host has."
	PkgGuideNote  = "The [guide to packages](../guides/packages.md) says how the managers differ."
)

// PkgLock is held by every job that changes packages. It needs no file, and a reboot frees it.
const PkgLock = "/var/run/packages"

// EnsureLatest is the attribute ensure of a Pkg that has Latest.
const EnsureLatest = "latest"

// Pkg is some packages of one manager.
type Pkg struct {
	Names   field.List[PkgName] `json:"names,omitempty" attr:"optional"`
	Ensure  schemas.Ensure      `json:"ensure,omitempty" attr:"importable"`
	Manager PkgManager          `json:"manager,omitempty" attr:"importable,replace"`
	// Version is that of every name; see pkgversion.Scheme.Matches.
	Version pkgversion.Version `json:"version,omitempty" attr:"importable,unadopted"`
	// Constraint selects nothing: a version outside it fails the job.
	Constraint pkgversion.Constraint `json:"version_constraint,omitempty" attr:"optional,setting"`
	// Latest refreshes the index, and wants the newest version that it has of each name.
	Latest bool `json:"latest,omitempty"`
	// Recommends is the host's own choice if it is nil.
	Recommends *bool `json:"recommends,omitempty" attr:"optional,setting,apply_only"`
	// Purge takes their configuration files along with the Names and the Release that go.
	Purge bool `json:"purge,omitempty" attr:"optional,setting"`
	// RemoteSource or Upload is the file to install. Holds is what an earlier job found in it.
	RemoteSource field.FilePath `json:"remote_source,omitempty" attr:"optional,setting"`
	Upload       PkgUpload      `json:"upload,omitzero"`
	Holds        PkgFile        `json:"holds,omitzero"`
	// Release are packages to remove unless another needs them.
	Release field.List[PkgName] `json:"release,omitempty"`
	// Unpin are packages that the manager should no longer keep at an earlier Version.
	Unpin field.List[PkgName] `json:"unpin,omitempty"`
	// AllowRemovals are the other packages that the change may take away.
	AllowRemovals field.List[PkgName] `json:"allow_removals,omitempty" attr:"optional,prunes"`
	// Mark has the manager count Names as wanted for their own sake. Unmark are packages to count as dependencies again.
	Mark   bool                `json:"mark,omitempty"`
	Unmark field.List[PkgName] `json:"unmark,omitempty"`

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
	// Residual are the names of which only configuration files are left. Only a spec with Purge is told.
	Residual []string `json:"residual,omitempty"`
	// File is zero unless the spec has a package file, and that could be read.
	File PkgFile `json:"file,omitzero"`
	PkgOffers
}

// PkgFound is a package on a host.
type PkgFound struct {
	Version string `json:"version"`
	// Newer is the version that an upgrade would bring. Only a spec with Latest is told.
	Newer string `json:"newer,omitempty"`
	// Provider is the installed package that stands for a virtual one. Version is then its version.
	Provider string `json:"provider,omitempty"`
	// Broken marks a package whose installation or removal did not finish.
	Broken bool `json:"broken,omitempty"`
	// Dependency says that the manager may remove it once no other package needs it. dnf and yum tell only a spec with Mark.
	Dependency bool `json:"dependency,omitempty"`
}

var _ = catalog.Register[Pkg, PkgState](catalog.Resource{
	Doc: "Packages of apt, apk, dnf, yum, zypper, pacman or Homebrew. It never prompts, keeps edited configuration files, refreshes the index only when needed, and " +
		"waits for the manager's lock up to `timeout`. A package that had come as a dependency is marked as wanted, so that `autoremove` leaves it.\n\n" +
		"Destroy removes the packages that the resource installed, but for those that another package needs. " +
		"It leaves a package that it found, at whatever version it then has and with its former mark, and does not bring back one that it removed. " +
		"A name that leaves `name` or `names` is undone in the same way, after the new ones are installed. A change from one `manager` to another replaces the resource.\n\n" + PkgGuideNote,
	ImportKey: "[MANAGER:]NAME[,NAME...]",
	Leading:   []string{"name", "names"},
	Attributes: catalog.Docs{
		"names":   "Packages to install or remove in one transaction, in place of `name`. An empty list asks for nothing.",
		"manager": PkgManagerDoc,
		"version": "Pins every package to this version, by upgrade or downgrade. The epoch and the packager's revision may be left out: `1.24.0` " +
			"accepts `1:1.24.0-2`. Unset, any version will do, and none is upgraded. `ensure = \"absent\"` removes every version.",
		"version_constraint": "Comparisons that the version must pass, such as `>= 1.24, < 2`, in the manager's own ordering, where an epoch counts. " +
			"It selects nothing: with a version outside it, installed or about to be, the plan is not empty and the apply fails before it changes a package.",
		"recommends": "Whether an install brings the packages that these only recommend: apt's recommends, and the weak dependencies of dnf and zypper. " +
			"Unset, the host's own setting decides. It changes nothing that is installed already. `true` is an error with a manager that has none.",
		"purge": "Delete the packages' configuration files too, edited or not, and whatever else their scripts delete in a purge, which can be data. " +
			"With `ensure = \"absent\"` and apt, that includes a package that was removed earlier. Otherwise it applies to a destroy that Terraform lists as one: " +
			"a host that leaves `hosts`, or a name that leaves `names`, keeps its files. It is an error with Homebrew.",
		"remote_source": "The absolute path of a package file on the host, in place of `source`. It is read again in each plan, and in the same apply " +
			"if this refers to the `system_download` or `system_file` that changes it. It may be deleted once it is installed.",
		"allow_removals": "Other packages that may be removed, because they conflict with these or need one that goes. " +
			"A change that would remove any other, or one that another resource declares, fails and names them.",
	},
})

var _ interface {
	catalog.Custom[PkgState]
	catalog.Leaver[PkgState]
	catalog.Remover
	catalog.Placer
	catalog.Recoverer
	schemas.CrossChecker
	schemas.Forcer
	schemas.Sparer
	schemas.Merger
	schemas.Editor
} = Pkg{}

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

// HasRemains reports whether a name is Removable or Residual.
func (s PkgState) HasRemains(name string) bool {
	return s.Removable(name) || slices.Contains(s.Residual, name)
}

// Package is the installed package that a name stands for: its provider, or else itself.
func (s PkgState) Package(name string) string { return cmp.Or(s.Found[name].Provider, name) }

func (Pkg) Kind() string { return "pkg" }

func (p Pkg) Key() string {
	if len(p.Names) == 0 {
		return cmp.Or(p.FileName(), PkgKey(p.Mentioned()))
	}
	return PkgKey(p.Names)
}

func (p Pkg) CrossCheck() error {
	switch {
	case p.Latest && p.Version != "":
		return schemas.Invalidf("version", `conflicts with ensure = "latest"; version_constraint can bound the newest version`)
	case p.Latest && p.Ensure == schemas.Absent:
		return schemas.Invalidf("latest", `conflicts with ensure = "absent"`)
	}
	return p.checkFile()
}

// PkgKey names a set of packages, whatever their order.
func PkgKey(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), ",") }

// Mentioned lists every package that the spec says anything of.
func (p Pkg) Mentioned() []string {
	return lists.Sorted(slices.Concat(p.Names, p.Release, p.Unpin, p.Unmark))
}

func (Pkg) Locks() []string { return []string{PkgLock} }

// Edits is empty unless the spec asks only for some packages to be there, in any version.
func (p Pkg) Edits() string {
	if p.Ensure == schemas.Absent || p.Version != "" || p.Constraint != "" || len(p.Release)+len(p.Unpin)+len(p.Unmark)+len(p.AllowRemovals) > 0 {
		return ""
	}
	switch {
	case p.Latest || p.FromFile():
		return ""
	case p.Recommends != nil:
		return fmt.Sprintf("packages:%s:recommends=%t", p.Manager, *p.Recommends)
	}
	return "packages:" + string(p.Manager)
}

// Forced is true since a package may stay when it is released, so no observation shows that to be due.
func (p Pkg) Forced() bool { return len(p.Release)+len(p.Unpin)+len(p.Unmark) > 0 }

// Places has one for each package.
func (Pkg) Places(key string) []string { return strings.Split(key, ",") }

func (p Pkg) ImportKeys(key string) []string {
	return []string{strings.TrimPrefix(string(p.Manager)+":"+key, ":")}
}

// PkgChanges is how a host differs from a Pkg. Each field lists names.
type PkgChanges struct {
	// Install are missing or broken, and Replace are at another version.
	Install, Replace, Remove []string
	// Upgrade have a newer version on offer.
	Upgrade []string
	// Outside are at a version that the spec does not change, and that its constraint forbids.
	Outside []string
	// Mark are there only as dependencies.
	Mark []string
}

// Changes compares the wanted with the installed, for every manager.
func (p Pkg) Changes(found PkgState) (changes PkgChanges) {
	p = p.Resolved(found.File)
	for _, name := range lists.Sorted(p.Names) {
		if p.Mark && p.Ensure != schemas.Absent && found.Found[name].Dependency {
			changes.Mark = append(changes.Mark, name)
		}
		switch version, installed := found.Installed(name); {
		case p.Ensure == schemas.Absent:
			if found.HasRemains(name) {
				changes.Remove = append(changes.Remove, name)
			}
		case !installed:
			changes.Install = append(changes.Install, name)
		case p.Version != "" && !p.accepts(found.Manager.Versions(), version):
			changes.Replace = append(changes.Replace, name)
		case found.Found[name].Newer != "":
			changes.Upgrade = append(changes.Upgrade, name)
		case !found.Manager.Versions().Satisfies(version, p.Constraint):
			changes.Outside = append(changes.Outside, name)
		}
	}
	return changes
}

// accepts compares with Version. That of a file is whole, and so leaves no revision open.
func (p Pkg) accepts(versions pkgversion.Scheme, installed string) bool {
	if p.FromFile() {
		return versions.Compare(installed, string(p.Version)) == 0
	}
	return versions.Matches(installed, p.Version)
}

func (p Pkg) Drift(found PkgState) (drift []schemas.Drift) {
	if p.FromFile() && found.File.Name == "" {
		return []schemas.Drift{DriftUnreadFile}
	}
	if p.Latest && found.Stale {
		drift = append(drift, "index not refreshed")
	}
	changes := p.Changes(found)
	for _, name := range changes.Install {
		if found.Found[name].Broken {
			drift = append(drift, schemas.Driftf("%s half-installed", name))
		} else {
			drift = append(drift, schemas.Driftf("%s missing", name))
		}
	}
	for _, name := range changes.Replace {
		drift = append(drift, schemas.Driftf("%s at %s", name, found.Found[name].Version))
	}
	for _, name := range changes.Upgrade {
		drift = append(drift, schemas.Driftf("%s %s -> %s", name, found.Found[name].Version, found.Found[name].Newer))
	}
	for _, name := range changes.Remove {
		if found.Removable(name) {
			drift = append(drift, schemas.Driftf("%s present", name))
		} else {
			drift = append(drift, schemas.Driftf("%s not purged", name))
		}
	}
	for _, name := range changes.Outside {
		drift = append(drift, schemas.Driftf("%s at %s, outside version_constraint", name, found.Found[name].Version))
	}
	for _, name := range changes.Mark {
		drift = append(drift, schemas.Driftf("%s only a dependency", name))
	}
	return drift
}

var (
	// pkgName admits libc6:i386, perl(Foo::Bar), python@3.13 and user/tap/formula.
	pkgName = regexp.MustCompile(`^(\w[\w-]*/\w[\w-]*/)?\w([\w+.@:()-]*[\w+)])?$`)
	pkgFile = regexp.MustCompile(`\.(deb|rpm|apk|pkg\.tar(\.\w+)?)$`)
)

// PkgName is nothing that a manager would take for an option, a pattern, a file or an order to remove.
type PkgName string

func (n PkgName) Check() error {
	name := string(n)
	switch {
	case pkgFile.MatchString(name):
		return fmt.Errorf("%q is a file; put it in source or remote_source", name)
	case strings.ContainsAny(name, "=<>"):
		return fmt.Errorf("%q is not a package name; a version goes in version or version_constraint", name)
	case !pkgName.MatchString(name) || len(name) > schemas.MaxFileName:
		return fmt.Errorf(`%q is not the name of one package, such as "nginx"`, name)
	}
	return nil
}
