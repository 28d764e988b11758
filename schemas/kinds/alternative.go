package kinds

import (
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Alternative is the choice for one group of update-alternatives.
type Alternative struct {
	Name AlternativeName `json:"name" attr:"required,key"`
	// Path is empty for the one that the host has.
	Path field.FilePath `json:"path,omitempty" attr:"required"`
	// Auto has an undo bring back auto mode. It goes before Path.
	Auto bool `json:"auto,omitempty"`
	catalog.Base
}

// AlternativeState is what a host says of an Alternative.
type AlternativeState struct {
	Exists bool `json:"exists"`
	// Choices are the registered paths that exist. Path is the selected one, if any.
	Choices []string `json:"choices,omitempty"`
	Path    string   `json:"path,omitempty"`
	// Auto says that none of them is pinned.
	Auto bool `json:"auto,omitempty"`
	// Link is the group's main link, such as /usr/bin/editor. Broken are the links that do not lead where Path needs them.
	Link   string   `json:"link,omitempty"`
	Broken []string `json:"broken,omitempty"`
}

var _ = catalog.Register[Alternative, AlternativeState](catalog.Resource{
	Doc: "Selects one of the programs that packages have registered under a name, with the `update-alternatives` of Debian or Red Hat. " +
		"The choice is pinned, so auto mode plans an update even if the path is right. " +
		"So does a link of the group that is missing or was changed by hand. A file in place of the main link is an error, and is never deleted.\n\n" +
		"A change waits for `system_pkg`, and up to `timeout` for the lock of dpkg or rpm, which it then holds. " +
		"That takes Perl for dpkg, and Python for rpm; a host without it does not wait for other processes.\n\n" +
		"Destroy brings back the manual choice that the resource found, if that is still registered, and otherwise auto mode. " +
		"Only a pinned choice can be imported. A change of `name` replaces the resource.",
	ImportKey: "NAME",
	Attributes: catalog.Docs{
		"name": "The group, such as `editor` or `java`.",
		"path": "One of the paths that `update-alternatives --display NAME` lists.",
	},
})

var _ catalog.Drifter[AlternativeState] = Alternative{}

func (Alternative) Kind() string { return "alternative" }

func (a Alternative) Key() string { return string(a.Name) }

// Locks has that of packages, whose scripts change the same database.
func (Alternative) Locks() []string { return []string{PkgLock} }

// alternativeName does not bound the length, which would take each provider process 8 ms to compile.
var alternativeName = regexp.MustCompile(`^[^-./\s\pC][^/\s\pC]*$`)

// AlternativeName names a group, and its file in the database.
type AlternativeName string

func (n AlternativeName) Check() error {
	if !alternativeName.MatchString(string(n)) || utf8.RuneCountInString(string(n)) > 200 {
		return fmt.Errorf(`must be a name such as "editor", with no slash or space and no leading dash or dot, not %q`, n)
	}
	return nil
}

// Choice is Path as the host has registered it, or empty if it has not.
func (a Alternative) Choice(found AlternativeState) string {
	at := slices.IndexFunc(found.Choices, func(choice string) bool { return field.FilePath(choice).Clean() == a.Path.Clean() })
	if at < 0 {
		return ""
	}
	return found.Choices[at]
}

// WantsAuto is true too for an undo whose choice has gone with its package.
func (a Alternative) WantsAuto(found AlternativeState) bool {
	return a.Auto || a.Undo && a.Choice(found) == ""
}

func (a Alternative) Drift(found AlternativeState) []schemas.Drift {
	if found.Exists && a.WantsAuto(found) {
		if found.Auto && found.Path != "" {
			return nil
		}
		return []schemas.Drift{"not in auto mode"}
	}
	drift := catalog.Compare(a, found)
	if len(drift) > 0 || !found.Exists {
		return drift
	}
	if found.Auto {
		drift = append(drift, "not pinned")
	}
	for _, link := range found.Broken {
		drift = append(drift, schemas.Driftf("the link %s", link))
	}
	return drift
}
