package kinds

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/ini"
	"terraform.local/tfsystem/schemas/lists"
)

const maxIniName = 1024

// Ini is some keys of one section of an INI file.
type Ini struct {
	Path field.FilePath `json:"path" attr:"required,key"`
	// Section is empty for the keys before any header.
	Section IniSection `json:"section,omitempty" attr:"optional,key"`
	// Values has nil for a key that is to be absent.
	Values       IniValues       `json:"values,omitempty" secret:"always" attr:"required,private"`
	Separator    IniSeparator    `json:"separator,omitempty" attr:"optional,setting"`
	Create       bool            `json:"create,omitempty" attr:"optional,setting"`
	ValidateWith ValidateCommand `json:"validate,omitempty" secret:"command" attr:"optional,setting"`
	// AsFound accepts whatever the section holds and asks for all of it, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
	// Undo stands in the place of Values.
	Undo *IniUndo `json:"undo,omitempty" secret:"always"`
}

// IniState is what a file holds of an Ini.
type IniState struct {
	FileExists bool `json:"file_exists"`
	// Owned is that of the file.
	Owned      schemas.Owned `json:"ownership,omitzero"`
	HasSection bool          `json:"has_section,omitempty"`
	// Differs says that the spec would change the file. Values then has the keys that it would change, with nil for one that is missing.
	Differs bool               `json:"differs,omitempty"`
	Values  map[string]*string `json:"values,omitempty" secret:"reply"`
	// Doubt says why programs would differ on what the keys hold.
	Doubt string `json:"doubt,omitempty"`
	// File is for the worker alone.
	File *ini.File `json:"-"`
}

var _ = catalog.Register[Ini, IniState](catalog.Resource{
	Doc: "Some keys of one section of an INI file of up to 64 MiB. Every other byte stays as it is, line endings included. Several resources can share a section.\n\n" +
		"Programs differ in which copy of a key they obey, so one that differs is set in its first place, and its other copies go, in every section of that name. " +
		"Only an empty one before the others stays in a file under `systemd`, where it clears a list. The value is the whole rest of the line: " +
		"quotes are part of it, and a comment after the old value goes with that, as do its continuation lines. " +
		"A new key goes after a comment that shows its default, or else after the section's last key; a new section goes at the end.\n\n" +
		"Where programs would disagree, that is drift, and the apply fails with the line's number and leaves the file alone: " +
		"for a key or section that the file spells in another case, or with `-` for `_`, and for a line that may or may not continue a value. " + privateNote + "\n\n" +
		"Destroy puts each key back as it was found, and so does an update for a key that leaves `values`. A key that has been edited since stays. " +
		"A section that the resource added goes if it is empty. A change of `path` or `section` replaces the resource. An import reads all keys of the section.",
	ImportKey: "PATH[:SECTION]",
	Attributes: catalog.Docs{
		"path":    "The absolute path of the file.",
		"section": "The name between the square brackets. Unset, the keys are those before any section.",
		"values":  "The value of each key, on one line. `null` removes a key. Keys that are not named stay as they are.",
		"separator": "What stands between these keys and their values: `=` or `:` with any spaces, or spaces alone, with which an empty value is a key by itself. " +
			"Unset, a key keeps its own, and a new one follows the file or else gets `\" = \"`.",
		"create":   editDocs("key")["create"],
		"validate": validateDoc,
	},
})

var _ interface {
	catalog.Custom[IniState]
	catalog.Confidential
	schemas.CrossChecker
	schemas.Editor
	schemas.Merger
} = Ini{}

func (Ini) Kind() string { return "ini" }

func (i Ini) Key() string {
	if i.Section == "" {
		return string(i.Path)
	}
	return string(i.Path) + ":" + string(i.Section)
}

func (i Ini) Edits() string { return string(i.Path) }

func (i Ini) Locks() []string { return []string{string(i.Path)} }

func (i Ini) ContentFile() string { return string(i.Path) }

// Syntax is how the file is to be read.
func (i Ini) Syntax() ini.Syntax {
	return ini.Syntax{Separator: string(i.Separator), Resets: strings.Contains(string(i.Path), "/systemd/")}
}

func (i Ini) CrossCheck() error {
	for _, key := range lists.Keys(i.Values) {
		if !i.Syntax().IsKey(key) {
			return schemas.Invalidf("values", "has the key %q, which would not be read back; "+
				"it must not start with #, ;, ! or [, have a space at either end, or hold the separator", key)
		}
	}
	return nil
}

func (i Ini) Drift(found IniState) (drift []schemas.Drift) {
	switch {
	case found.Doubt != "":
		return []schemas.Drift{"ambiguous"}
	case i.AsFound && !found.HasSection, found.Differs && !found.FileExists:
		return []schemas.Drift{schemas.DriftMissing}
	case found.Differs:
		return []schemas.Drift{"values"}
	}
	return nil
}

// IniSection is the name of a section.
type IniSection string

func (s IniSection) Check() error {
	name := string(s)
	if strings.HasPrefix(name, "[") || name != "" && !ini.Parse("["+name+"]", ini.Syntax{}).HasSection(name) || !isIniName(name) {
		return fmt.Errorf("must be one line of up to %d bytes, without the square brackets around it or a space at either end", maxIniName)
	}
	return nil
}

func isIniName(name string) bool {
	return len(name) <= maxIniName && !strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == '\uFEFF' })
}

// IniValues are by key.
type IniValues map[string]*string

func (v IniValues) Check() error {
	for _, key := range lists.Keys(v) {
		if !isIniName(key) {
			return fmt.Errorf("must have keys of one line and up to %d bytes", maxIniName)
		}
		if v[key] == nil {
			continue
		}
		switch value := *v[key]; {
		case strings.ContainsAny(value, "\r\n"):
			return fmt.Errorf("%q must be one line, with no newline in it; for several lines use system_file_block, and for a heredoc chomp()", key)
		case value != strings.Trim(value, " \t"):
			return fmt.Errorf("%q has a space at one end, which programs drop; leave it out, or put the value in quotes", key)
		case strings.HasSuffix(value, `\`):
			return fmt.Errorf("%q ends in a backslash, with which programs join the next line to it; leave it out, or put the value in quotes", key)
		}
		if err := schemas.CheckText(*v[key]); err != nil {
			return fmt.Errorf("%q %w", key, err)
		}
	}
	return nil
}

// IniSeparator stands between a key and its value.
type IniSeparator string

func (s IniSeparator) Check() error {
	if s == "" || len(s) > maxIniName || !slices.Contains([]string{"", "=", ":"}, strings.Trim(string(s), " \t")) {
		return errors.New(`must be "=" or ":" with any spaces around it, or spaces alone`)
	}
	return nil
}
