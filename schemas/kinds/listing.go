package kinds

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// FileList asks for the files or the directories beneath a path, on its file system.
type FileList struct {
	schemas.NoLocks
	Path field.Path       `json:"path" attr:"required"`
	Type schemas.FileType `json:"type"`
	// Pattern matches whole names, without their directories.
	Pattern  NamePattern `json:"pattern,omitempty" attr:"optional"`
	MaxDepth Depth       `json:"max_depth,omitempty" attr:"optional"`
}

// Depth is 1 for a directory's own entries. Unset, there is no bound.
type Depth int64

func (d Depth) Check() error {
	if d < 1 {
		return errors.New("must be at least 1")
	}
	return nil
}

// PkgList asks for the installed packages.
type PkgList struct {
	schemas.NoLocks
	Manager PkgManager `json:"manager,omitempty" attr:"optional"`
	// Manual leaves out what came only as a dependency.
	Manual bool `json:"manual,omitempty" attr:"optional"`
}

// ServiceList asks for the services, or for the units of another type.
type ServiceList struct {
	schemas.NoLocks
	Type UnitType `json:"type,omitempty" attr:"optional"`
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

func (FileList) Kind() string { return "file_list" }

func (l FileList) Key() string { return l.Path.Clean() }

var _ schemas.CrossChecker = FileList{}

func (l FileList) CrossCheck() error {
	if l.Type != schemas.Regular && l.Type != schemas.Directory {
		return schemas.Invalidf("type", "must be %q or %q", schemas.Regular, schemas.Directory)
	}
	return nil
}

func (PkgList) Kind() string { return "pkg_list" }

func (PkgList) Key() string { return "packages" }

func (ServiceList) Kind() string { return "service_list" }

func (ServiceList) Key() string { return "services" }

// UnitType is the ending of a unit's name, without its dot.
type UnitType string

func (t UnitType) Check() error {
	if strings.ContainsAny(string(t), "./") || !hasUnitType("."+string(t)) {
		return fmt.Errorf(`must be a type of unit, such as "service", "timer" or "socket", not %q`, t)
	}
	return nil
}

// NamePattern is a shell pattern for one name.
type NamePattern string

func (p NamePattern) Check() error {
	if _, err := path.Match(string(p), ""); err != nil || p == "" || strings.Contains(string(p), "/") {
		return fmt.Errorf(`must be a name without "/", in which *, ? and [a-z] are wildcards, not %q`, p)
	}
	return schemas.CheckText(p)
}
