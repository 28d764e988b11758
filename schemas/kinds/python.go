package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// PythonManager is a program that installs Python packages. The zero value is Pip.
type PythonManager string

// The values of PythonManager.
const (
	Pip PythonManager = "pip"
	UV  PythonManager = "uv"
)

// PythonPackages are packages in a virtualenv or, without one, in the host's python3.
type PythonPackages struct {
	// Names may carry extras, as in requests[socks].
	Names      []string       `json:"names,omitempty"`
	Version    string         `json:"version,omitempty"`
	Ensure     schemas.Ensure `json:"ensure,omitempty"`
	Manager    PythonManager  `json:"manager,omitempty"`
	Virtualenv string         `json:"virtualenv,omitempty"`
	IndexURL   string         `json:"index_url,omitempty" secret:"always"`
	// FindLinks are the only source unless IndexURL is set too.
	FindLinks []string `json:"find_links,omitempty" secret:"url"`

	// Release has packages to uninstall unless one that stays requires them.
	Release []string `json:"release,omitempty"`
	// Dismantle removes the virtualenv if that leaves nothing in it but its own tools and Dependencies.
	Dismantle    bool     `json:"dismantle,omitempty"`
	Dependencies []string `json:"dependencies,omitempty"`
	// PruneTo is the topmost directory that goes with the virtualenv. Unset, even its own stays.
	PruneTo string `json:"prune_to,omitempty"`
}

// Kind implements Spec.
func (PythonPackages) Kind() string { return "python_pkg" }

// Key implements Spec. It is [VIRTUALENV:]NAME,... and the same for all spellings.
func (p PythonPackages) Key() string {
	names := p.Packages()
	if len(names) == 0 {
		names = slices.Clone(p.Release)
	}
	slices.Sort(names)
	if p.Virtualenv == "" {
		return strings.Join(names, ",")
	}
	return strings.TrimSuffix(p.Root()+":"+strings.Join(names, ","), ":")
}

// Root is the plain path of the virtualenv, and empty if there is none.
func (p PythonPackages) Root() string {
	if p.Virtualenv == "" {
		return ""
	}
	return path.Clean(p.Virtualenv)
}

// Requirements reads Names.
func (p PythonPackages) Requirements() (all []PythonRequirement) {
	for _, name := range p.Names {
		all = append(all, SplitPythonRequirement(name))
	}
	return all
}

// Packages has the PythonName of each of Names.
func (p PythonPackages) Packages() (names []string) {
	for _, requirement := range p.Requirements() {
		names = append(names, requirement.Name)
	}
	return names
}

// Locks implements Spec. The virtualenv's own lock holds across links to it, but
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
	return p.Dismantle || p.Ensure != schemas.Absent && slices.ContainsFunc(p.Requirements(), func(r PythonRequirement) bool { return len(r.Extras) > 0 })
}

// Validate implements Spec.
func (p PythonPackages) Validate() error {
	switch {
	case p.Version != "" && len(p.Names) > 1:
		return schemas.Field("version", errors.New("is for one package; give each pinned package a resource of its own"))
	case p.Manager != "" && p.Manager != Pip && p.Manager != UV:
		return schemas.Field("manager", fmt.Errorf("must be %q or %q, not %q", Pip, UV, p.Manager))
	case p.Dismantle && (p.Virtualenv == "" || p.Ensure != schemas.Absent):
		return schemas.Field("dismantle", errors.New(`needs a virtualenv and ensure = "absent"`))
	}
	var problem error
	for _, name := range slices.Concat(p.Names, p.Release, p.Dependencies) {
		problem = cmp.Or(problem, schemas.Field("names", CheckPythonRequirement(name)))
	}
	names := p.Packages()
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			problem = cmp.Or(problem, schemas.Field("names", fmt.Errorf("has %s twice; letter case, -, _ and . make no difference", name)))
		}
	}
	for _, link := range p.FindLinks {
		problem = cmp.Or(problem, schemas.Field("find_links", CheckFindLink(link)))
	}
	return cmp.Or(
		problem,
		schemas.Optional("version", p.Version, CheckPythonVersion),
		schemas.Field("ensure", p.Ensure.Check()),
		schemas.Optional("virtualenv", p.Virtualenv, CheckVirtualenv),
		schemas.Optional("index_url", p.IndexURL, CheckIndexURL),
		schemas.Optional("prune_to", p.PruneTo, schemas.CheckPath),
	)
}

// CheckVirtualenv accepts the path of a virtualenv.
func CheckVirtualenv(dir string) error {
	switch {
	case path.Clean(dir) == "/":
		return errors.New("must not be the root directory")
	case strings.ContainsAny(dir, ":\r\n"):
		return errors.New("must not hold a colon or a line break, which a virtualenv's scripts cannot handle")
	}
	return schemas.CheckPath(dir)
}

// CheckIndexURL accepts the address of an index. Its error never quotes it, as it may hold a password.
func CheckIndexURL(address string) error {
	parsed, err := url.Parse(address)
	if err == nil && !strings.Contains(address, " ") {
		// A # or ? in a password ends the host early, and leaves the @ behind it.
		isWeb := (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Hostname() != "" && !strings.Contains(parsed.Fragment+parsed.RawQuery, "@")
		if isWeb || parsed.Scheme == "file" && parsed.Path != "" {
			return schemas.CheckText(address)
		}
	}
	return errors.New("must be an https://, http:// or file:// URL, with special characters percent-encoded, those of a password too")
}

// CheckFindLink accepts a folder on the host, or the address of a page of links.
func CheckFindLink(link string) error {
	if !strings.Contains(link, "://") {
		return schemas.CheckPath(link)
	}
	if parsed, err := url.Parse(link); err == nil && parsed.User != nil {
		return errors.New("must hold no credentials, since a plan shows it; use index_url, or a .netrc on the host")
	}
	return CheckIndexURL(link)
}

// Drift implements Wanted.
func (p PythonPackages) Drift(found PythonState) (drift []string) {
	for _, name := range p.Unwanted(found) {
		drift = append(drift, name+" present")
	}
	if p.Ensure == schemas.Absent || len(p.Names) == 0 {
		return drift
	}
	if found.Virtualenv == VirtualenvBroken {
		drift = append(drift, "virtualenv broken")
	}
	for _, wanted := range p.Requirements() {
		installed, ok := found.Find(wanted.Name)
		if ok && p.Version != "" && !PythonVersionMatches(p.Version, installed.Version) {
			drift = append(drift, wanted.Name+" version")
		}
	}
	for _, name := range slices.DeleteFunc(found.closure(p.Requirements(), false), found.Has) {
		drift = append(drift, name+" missing")
	}
	return drift
}

// Unwanted lists the installed packages that are to go.
func (p PythonPackages) Unwanted(found PythonState) []string {
	var certain []string
	released := slices.Clone(p.Release)
	if p.Ensure == schemas.Absent {
		certain = p.Packages()
	} else {
		wanted := found.closure(p.Requirements(), true)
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
	unwanted := slices.DeleteFunc(slices.Concat(certain, released), func(name string) bool { return !found.Has(name) })
	slices.Sort(unwanted)
	return slices.Compact(unwanted)
}
