package kinds

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/pypkg"
)

// PythonManager is a program that installs Python packages. The zero value is Pip.
type PythonManager string

// The values of PythonManager.
const (
	Pip PythonManager = "pip"
	UV  PythonManager = "uv"
)

func (m PythonManager) Check() error { return field.CheckOneOf(m, Pip, UV) }

// PythonPackages are packages in a virtualenv or, without one, in the host's python3.
type PythonPackages struct {
	// Names may carry extras, as in requests[socks].
	Names      field.List[PythonName] `json:"names,omitempty" attr:"optional"`
	Version    pypkg.Specifier        `json:"version,omitempty" attr:"importable"`
	Ensure     schemas.Ensure         `json:"ensure,omitempty" attr:"importable"`
	Manager    PythonManager          `json:"manager,omitempty" attr:"importable"`
	Virtualenv Virtualenv             `json:"virtualenv,omitempty" attr:"optional,replace"`
	IndexURL   IndexURL               `json:"index_url,omitempty" secret:"always" attr:"optional,sensitive,unrecoverable,apply_only"`
	// FindLinks are the only source unless IndexURL is set too.
	FindLinks field.List[findLink] `json:"find_links,omitempty" secret:"url"`
	// Requirements lists more packages.
	Requirements field.FilePath `json:"requirements,omitempty" attr:"optional,setting"`
	// Listed are the names that Requirements last had, for the declarations of a resource that leaves.
	Listed field.List[PythonName] `json:"listed,omitempty"`
	// User runs the manager. Without a Virtualenv, the packages are in that account's own site.
	User field.AccountName `json:"user,omitempty" attr:"optional,setting"`
	// Umask is the host's if it is nil.
	Umask *schemas.Mode `json:"umask,omitempty" attr:"optional,setting"`

	// Release has packages to uninstall unless one that stays requires them.
	Release field.List[PythonName] `json:"release,omitempty"`
	// Dismantle removes the virtualenv if that leaves nothing in it but its own tools and Dependencies.
	Dismantle    bool                   `json:"dismantle,omitempty"`
	Dependencies field.List[PythonName] `json:"dependencies,omitempty"`
	// PruneTo is the topmost directory that goes with the virtualenv. Unset, even its own stays.
	PruneTo field.Path `json:"prune_to,omitempty"`
}

var _ = catalog.Register[PythonPackages, PythonState](catalog.Resource{
	Doc: "Python packages, installed with pip or uv into a virtualenv or the host's `python3`. A plan reads the installed packages' metadata and starts " +
		"neither manager. It also notices a dependency that has gone, but does not compare the versions of dependencies.\n\n" +
		"Destroy uninstalls the packages that the resource added, unless another package requires them; so does taking one out of `names`. " +
		"A package that was there already stays, at the version that it has now. A virtualenv that the resource created is removed if it holds no other " +
		"file and no package but the dependencies that came with these; otherwise it stays, and so do they. " +
		"Where resources share a virtualenv, let the others depend on one, so that it is first to be created and last to be destroyed. " +
		"A change of `virtualenv` replaces the resource.",
	ImportKey: "[VIRTUALENV:]NAME[,NAME...]",
	Leading:   []string{"name", "names"},
	Attributes: catalog.Docs{
		"names": "Several packages, in place of `name`. They are resolved together. An empty list asks for nothing.",
		"version": "The version of one package, or a range as pip takes it, such as `>=2.31,<3`, `~=2.31` or `==2.*`. `1.0` is `1.0.0`. An installed version " +
			"that fits stays; any other is upgraded or downgraded to the newest that fits. Unset, any version will do.",
		"requirements": "The absolute path of a [requirements file](../guides/packages.md#python) on the host, in place of `name` or beside it. " +
			"Each plan compares it with what is installed. A change to it is applied in the same run, if this refers to the `system_file` that makes it. " +
			"A line with a URL, a path or `-e` is an error.",
		"user": "The account that runs pip or uv, and owns a new virtualenv; one that exists keeps its owner. Another than the login needs `sudo = true`. " +
			"Without `virtualenv`, the packages go into that account's own site, as with `pip install --user`.",
		"manager": "`pip` (the default) or `uv`, which must be on the host already.",
		"virtualenv": "The absolute path of a virtualenv. It is created from the host's `python3` if need be, with its parents, and mended if it is " +
			"half made. Unset, the packages go into `python3` itself, which fails if that is externally managed.",
		"index_url": "The index to use in place of the manager's default. Credentials in it are stored in the state, but appear in no error, history " +
			"or command line.",
		"umask": "The umask under which the virtualenv is made and packages are installed, such as `022` to let every account use them. " +
			"By default it is the host's. It does not change what is there already.",
	},
})

var _ interface {
	catalog.Custom[PythonState]
	catalog.Leaver[PythonState]
	catalog.Placer
	catalog.Recoverer
	schemas.CrossChecker
	schemas.Forcer
	schemas.Merger
} = PythonPackages{}

func (PythonPackages) Kind() string { return "python_pkg" }

// Key is [VIRTUALENV:]NAME,... and the same for all spellings.
func (p PythonPackages) Key() string {
	names := p.Packages()
	if len(names) == 0 {
		names = slices.Clone(p.Release)
	}
	slices.Sort(names)
	if len(names) == 0 && p.Requirements != "" {
		names = []string{path.Base(string(p.Requirements))}
	}
	if p.Virtualenv == "" {
		return strings.Join(names, ",")
	}
	return strings.TrimSuffix(p.Root()+":"+strings.Join(names, ","), ":")
}

// Places has one for each package.
func (PythonPackages) Places(key string) []string {
	end := strings.LastIndex(key, ":") + 1
	return lists.Map(strings.Split(key[end:], ","), func(name string) string { return key[:end] + name })
}

// ImportKeys has one for each package, so that it keeps its extras, which may hold commas.
func (p PythonPackages) ImportKeys(string) (keys []string) {
	for _, name := range p.Names {
		keys = append(keys, strings.TrimPrefix(string(p.Virtualenv)+":"+name, ":"))
	}
	return keys
}

// Root is the plain path of the virtualenv, and empty if there is none.
func (p PythonPackages) Root() string {
	if p.Virtualenv == "" {
		return ""
	}
	return p.Virtualenv.Clean()
}

// Wants joins Names with what was found in Requirements.
func (p PythonPackages) Wants(found PythonState) (all []PythonWant) {
	for _, name := range p.Names {
		all = append(all, PythonWant{Package: name, Specifier: p.Version})
	}
	return append(all, found.Required...)
}

// Wanted has the packages of Wants, each once, without those that are only constrained.
func (p PythonPackages) Wanted(found PythonState) []string {
	return lists.Unique(lists.Map(p.wanted(found), func(r pypkg.Requirement) string { return r.Name }))
}

func (p PythonPackages) wanted(found PythonState) (all []pypkg.Requirement) {
	for _, want := range p.Wants(found) {
		if !want.Constraint {
			all = append(all, pypkg.ParseRequirement(want.Package))
		}
	}
	return all
}

// InUserSite reports whether the packages are User's own, outside a virtualenv.
func (p PythonPackages) InUserSite() bool { return p.User != "" && p.Virtualenv == "" }

// Packages has the pypkg.Name of each of Names.
func (p PythonPackages) Packages() []string {
	return lists.Map(p.Names, func(name string) string { return pypkg.ParseRequirement(name).Name })
}

// Locks has two for a virtualenv. Its own holds across links to it, but
// needs a parent that exists and can be written. The one in /tmp needs neither.
func (p PythonPackages) Locks() []string {
	locks := []string{"/tmp/python-" + schemas.Digest([]byte(p.Root()))[:16]}
	if p.Virtualenv != "" {
		locks = append(locks, p.Root())
	}
	return locks
}

// Forced is true for what no look settles: whether a virtualenv holds files
// of others, and what an extra requires on just some platforms.
func (p PythonPackages) Forced() bool {
	return p.Dismantle || p.Ensure != schemas.Absent && slices.ContainsFunc(p.wanted(PythonState{}), func(r pypkg.Requirement) bool { return len(r.Extras) > 0 })
}

func (p PythonPackages) CrossCheck() error {
	switch {
	case p.Version != "" && len(p.Names) > 1:
		return schemas.Invalidf("version", "is for one package; give each pinned package a resource of its own")
	case p.Version != "" && len(p.Names) == 0 && p.Requirements != "":
		return schemas.Invalidf("version", "is for name; a requirements file has its own versions")
	case p.Umask != nil && *p.Umask&^0o077 != 0:
		return schemas.Invalidf("umask", `must leave the owner all rights, as "022" and "027" do`)
	case p.Dismantle && (p.Virtualenv == "" || p.Ensure != schemas.Absent):
		return schemas.Invalidf("dismantle", `needs a virtualenv and ensure = "absent"`)
	}
	names := p.Packages()
	for i, name := range names {
		if slices.Contains(names[:i], name) && pypkg.CheckRequirement(name) == nil { // One that is invalid may hold a password.
			return schemas.Invalidf("names", "has %s twice; letter case, -, _ and . make no difference", name)
		}
	}
	return nil
}

// PythonName is a package, with any extras.
type PythonName string

func (n PythonName) Check() error { return pypkg.CheckRequirement(string(n)) }

// Virtualenv is the path of one.
type Virtualenv string

func (v Virtualenv) Check() error {
	switch {
	case v.Clean() == "/":
		return errors.New("must not be the root directory")
	case strings.ContainsAny(string(v), ":\r\n"):
		return errors.New("must not hold a colon or a line break, which a virtualenv's scripts cannot handle")
	}
	return field.Path(v).Check()
}

func (v Virtualenv) Clean() string { return path.Clean(string(v)) }

// IndexURL is the address of an index. No error quotes it, as it may hold a password.
type IndexURL string

func (u IndexURL) Check() error {
	parsed, err := url.Parse(string(u))
	if err == nil && !strings.Contains(string(u), " ") {
		// A # or ? in a password ends the host early, and leaves the @ behind it.
		isWeb := (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Hostname() != "" && !strings.Contains(parsed.Fragment+parsed.RawQuery, "@")
		if isWeb || parsed.Scheme == "file" && parsed.Path != "" {
			return schemas.CheckText(u)
		}
	}
	return errors.New("must be an https://, http:// or file:// URL, with special characters percent-encoded, those of a password too")
}

// findLink is a folder on the host, or the address of a page of links.
type findLink string

func (l findLink) Check() error {
	link := string(l)
	if !strings.Contains(link, "://") {
		return field.Path(link).Check()
	}
	if parsed, err := url.Parse(link); err == nil && parsed.User != nil {
		return errors.New("must hold no credentials, since a plan shows it; use index_url, or a .netrc on the host")
	}
	return IndexURL(link).Check()
}

func (p PythonPackages) Drift(found PythonState) (drift []schemas.Drift) {
	if found.Unread {
		return []schemas.Drift{"requirements not read"}
	}
	for _, name := range p.Unwanted(found) {
		drift = append(drift, schemas.Driftf("%s present", name))
	}
	if p.Ensure == schemas.Absent || len(p.wanted(found)) == 0 {
		return drift
	}
	if found.Virtualenv == VirtualenvBroken {
		drift = append(drift, "virtualenv broken")
	}
	needed := found.closure(p.wanted(found), false)
	for _, want := range p.Wants(found) {
		installed, ok := found.Find(want.Name())
		outside := schemas.Driftf("%s version", installed.Name)
		if ok && slices.Contains(needed, installed.Name) && !want.Specifier.Allows(installed.Version) && !slices.Contains(drift, outside) {
			drift = append(drift, outside)
		}
	}
	for _, name := range lists.Except(needed, found.Has) {
		drift = append(drift, schemas.Driftf("%s missing", name))
	}
	return drift
}

// Unwanted lists the installed packages that are to go.
func (p PythonPackages) Unwanted(found PythonState) []string {
	var certain []string
	released := slices.Clone(p.Release)
	if p.Ensure == schemas.Absent {
		certain = p.Wanted(found)
	} else {
		wanted := found.closure(p.wanted(found), true)
		released = slices.DeleteFunc(released, func(name string) bool { return slices.Contains(wanted, name) })
	}
	// A package that has to stay keeps what it requires in turn.
	for settled := false; !settled; {
		leaving := slices.Concat(certain, released)
		if p.Dismantle && found.HoldsOnly(slices.Concat(leaving, p.Dependencies)) {
			break
		}
		before := len(released)
		released = slices.DeleteFunc(released, func(name string) bool { return found.needs(name, leaving) })
		settled = len(released) == before
	}
	return lists.Sorted(lists.Filter(slices.Concat(certain, released), found.Has))
}
