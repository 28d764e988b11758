package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// FileList asks for the files or the directories beneath a path, on its file system.
type FileList struct {
	schemas.Unlocked
	Path string           `json:"path"`
	Type schemas.FileType `json:"type"`
	// Pattern matches whole names, without their directories.
	Pattern string `json:"pattern,omitempty"`
	// MaxDepth is 1 for the directory's own entries, and 0 for no bound.
	MaxDepth int64 `json:"max_depth,omitempty"`
}

// PkgList asks for the installed packages.
type PkgList struct {
	schemas.Unlocked
	Manager PkgManager `json:"manager,omitempty"`
	// Manual leaves out what came only as a dependency.
	Manual bool `json:"manual,omitempty"`
}

// ServiceList asks for the services, or for the units of another type.
type ServiceList struct {
	schemas.Unlocked
	Type string `json:"type,omitempty"`
}

// Listing answers a FileList, a PkgList or a ServiceList.
type Listing struct {
	// Names are sorted.
	Names []string `json:"names,omitempty" secret:"reply"`
	// Manager is the one that listed packages.
	Manager PkgManager `json:"manager,omitempty"`
	// Cut says that the search was stopped at MaxOutput.
	Cut bool `json:"cut,omitempty"`
	// Unread is the first complaint about something that had to be left out.
	Unread string `json:"unread,omitempty" secret:"reply"`
}

// Kind implements Spec.
func (FileList) Kind() string { return "file_list" }

// Key implements Spec.
func (l FileList) Key() string { return path.Clean(l.Path) }

// Validate implements Spec.
func (l FileList) Validate() error {
	switch {
	case l.Type != schemas.Regular && l.Type != schemas.Directory:
		return schemas.Field("type", fmt.Errorf("must be %q or %q", schemas.Regular, schemas.Directory))
	case l.MaxDepth < 0:
		return schemas.Field("max_depth", errors.New("must not be negative"))
	}
	return cmp.Or(schemas.Field("path", schemas.CheckPath(l.Path)), schemas.Optional("pattern", l.Pattern, CheckNamePattern))
}

// Kind implements Spec.
func (PkgList) Kind() string { return "pkg_list" }

// Key implements Spec.
func (PkgList) Key() string { return "packages" }

// Validate implements Spec.
func (l PkgList) Validate() error {
	return schemas.Optional("manager", string(l.Manager), CheckPkgManager)
}

// Kind implements Spec.
func (ServiceList) Kind() string { return "service_list" }

// Key implements Spec.
func (ServiceList) Key() string { return "services" }

// Validate implements Spec.
func (l ServiceList) Validate() error { return schemas.Optional("type", l.Type, CheckUnitType) }

// CheckUnitType accepts the ending of a unit's name, without its dot.
func CheckUnitType(name string) error {
	if strings.ContainsAny(name, "./") || !hasUnitType("."+name) {
		return fmt.Errorf(`must be a type of unit, such as "service", "timer" or "socket", not %q`, name)
	}
	return nil
}

// CheckNamePattern accepts a shell pattern for one name.
func CheckNamePattern(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.Contains(pattern, "/") {
		return fmt.Errorf(`must be a name without "/", in which *, ? and [a-z] are wildcards, not %q`, pattern)
	}
	return schemas.CheckText(pattern)
}
