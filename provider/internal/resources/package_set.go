package resources

import (
	"strings"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// packageSet is what resources of packages have in common, whatever their manager. The spec has the attribute names.
type packageSet[Name ~string] struct {
	Name      *Name             `json:"name" attr:"optional,conflicts=names"`
	Installed map[string]string `json:"installed" attr:"output"`
}

// or returns the one name, if that is set.
func (s *packageSet[_]) or(names []string) []string {
	if s.Name == nil {
		return names
	}
	return []string{string(*s.Name)}
}

// importNames reads NAME[,NAME...]. It returns the names if there are several.
func (s *packageSet[Name]) importNames(list string) []string {
	if !strings.Contains(list, ",") {
		s.Name = new(Name(list))
		return nil
	}
	return lists.Map(strings.Split(list, ","), strings.TrimSpace)
}

// followed is the Follows of a file on the host, which may be unset.
func followed(file field.FilePath) string {
	if file == "" {
		return ""
	}
	return file.Clean()
}

// installedAfter is null for a fleet, whose hosts need not agree.
func installedAfter[State any](report lifecycle.Report[State], before map[string]string, versions func(State) map[string]string) map[string]string {
	if found, has := report.Single(); has {
		return versions(found)
	} else if report.Fleet {
		return nil
	}
	return before
}
