package kinds

import (
	"slices"

	"terraform.local/tfsystem/schemas/pypkg"
)

// VirtualenvCondition is what stands where a virtualenv should be.
type VirtualenvCondition string

// The conditions. A system Python has none.
const (
	VirtualenvMissing VirtualenvCondition = "missing" // nothing, or directories without files
	VirtualenvBroken  VirtualenvCondition = "broken"  // half made, or its interpreter is gone
	VirtualenvReady   VirtualenvCondition = "ready"
	VirtualenvForeign VirtualenvCondition = "foreign" // files that are no virtualenv
)

// PythonState is what one Python environment holds.
type PythonState struct {
	Virtualenv VirtualenvCondition `json:"virtualenv,omitempty"`
	// MissingFrom is the topmost missing directory on the way to the virtualenv.
	MissingFrom string `json:"missing_from,omitempty"`
	// MadeByUV says that uv created the virtualenv.
	MadeByUV bool `json:"made_by_uv,omitempty"`
	// Installed has the packages that the spec names, and Environment all of them.
	Installed   []PythonDistribution `json:"installed,omitempty"`
	Environment []PythonDistribution `json:"environment,omitempty" secret:"reply"`
	// Required is what the spec's requirements file asks of this platform, unless that is Unread.
	Required []PythonWant `json:"required,omitempty"`
	Unread   bool         `json:"unread,omitempty"`
	// Unfinished has the metadata folders of installations that were cut off.
	Unfinished []string `json:"unfinished,omitempty"`
}

// PythonWant is a package, with any extras, and the versions of it that will do.
type PythonWant struct {
	Package   string          `json:"package"`
	Specifier pypkg.Specifier `json:"specifier,omitempty"`
	// Constraint says that it holds only if something else needs the package.
	Constraint bool `json:"constraint,omitempty"`
}

// Name is the pypkg.Name of the package.
func (w PythonWant) Name() string { return pypkg.ParseRequirement(w.Package).Name }

// PythonDistribution is an installed package.
type PythonDistribution struct {
	// Name is a pypkg.Name.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Needs serves the worker's comparison, and would be most of a reply.
	Needs []PythonNeed `json:"-"`
}

// PythonNeed is a requirement of an installed package.
type PythonNeed struct {
	pypkg.Requirement
	// Extra is the extra of that package which it belongs to, if any.
	Extra string
	// Conditional says that it holds only for some platforms or versions of Python.
	Conditional bool
}

// Find looks a package up by its pypkg.Name.
func (s PythonState) Find(name string) (PythonDistribution, bool) {
	for _, installed := range s.Environment {
		if installed.Name == name {
			return installed, true
		}
	}
	return PythonDistribution{}, false
}

// Has reports whether the package of a pypkg.Name is installed.
func (s PythonState) Has(name string) bool {
	_, found := s.Find(name)
	return found
}

// HoldsOnly reports whether there is no package but these and the tools that a new virtualenv comes with.
func (s PythonState) HoldsOnly(names []string) bool {
	allowed := slices.Concat(names, []string{"pip", "setuptools", "wheel"})
	return !slices.ContainsFunc(s.Environment, func(installed PythonDistribution) bool { return !slices.Contains(allowed, installed.Name) })
}

// closure lists the wanted packages and all that they require: for certain or, with conditional, perhaps.
func (s PythonState) closure(wanted []pypkg.Requirement, conditional bool) (names []string) {
	seen := map[string]bool{}
	for queue := slices.Clone(wanted); len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if seen[next.String()] {
			continue
		}
		seen[next.String()] = true
		if !slices.Contains(names, next.Name) {
			names = append(names, next.Name)
		}
		installed, _ := s.Find(next.Name)
		for _, need := range installed.Needs {
			if (conditional || !need.Conditional) && (need.Extra == "" || slices.Contains(next.Extras, need.Extra)) {
				queue = append(queue, need.Requirement)
			}
		}
	}
	return names
}

// needs reports whether a package that is not leaving may require name. Extras
// do not count: nothing records which were asked for, and most list tools for tests.
func (s PythonState) needs(name string, leaving []string) bool {
	return slices.ContainsFunc(s.Environment, func(installed PythonDistribution) bool {
		return !slices.Contains(leaving, installed.Name) &&
			slices.ContainsFunc(installed.Needs, func(need PythonNeed) bool { return need.Name == name && need.Extra == "" })
	})
}
