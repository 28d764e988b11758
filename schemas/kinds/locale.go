package kinds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// The file that lists the locales to generate, and those that name the default one: Debian's, and systemd's.
const (
	LocaleGenFile    = "/etc/locale.gen"
	DebianLocaleFile = "/etc/default/locale"
	LocaleConfFile   = "/etc/locale.conf"
)

// Locale is a locale that programs on a host can use.
type Locale struct {
	Name    LocaleName     `json:"name" attr:"required,key,cleaned"`
	Ensure  schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	Default bool           `json:"default,omitempty" attr:"importable"`
	// Restore is an undo of Default, which leaves the locale itself alone.
	Restore []LocaleSetting `json:"restore,omitempty"`
	// IfUnused is an undo, which spares a locale that is the default by now.
	IfUnused bool `json:"if_unused,omitempty"`
}

// LocaleSetting is the line that decides a variable in one of the files. That is empty if there is none.
type LocaleSetting struct {
	File     string `json:"file"`
	Variable string `json:"variable"`
	Line     string `json:"line,omitempty"`
}

// LocaleState is what a host says of a Locale.
type LocaleState struct {
	// Exists says that programs can use it now.
	Exists bool `json:"exists"`
	// Listed says that LocaleGenFile has it, and Unlisted that the next locale-gen would take it away.
	Listed   bool `json:"listed,omitempty"`
	Unlisted bool `json:"unlisted,omitempty"`
	// Default says that all of the Settings name it, and Named that any does.
	Default  bool            `json:"default,omitempty"`
	Named    bool            `json:"named,omitempty"`
	Settings []LocaleSetting `json:"settings,omitempty"`
}

var _ = catalog.Register[Locale, LocaleState](catalog.Resource{
	Doc: "A locale of the C library. On Debian, Ubuntu and Arch it is listed in `/etc/locale.gen` and generated. Elsewhere it comes with a package, " +
		"which the error names if the locale is missing.\n\n" +
		"Destroy brings back the former default, and removes a locale that the resource has generated, unless somebody has made that the default. " +
		"One that it found or imported stays. A change of `name` replaces the resource, unless it is only another spelling.",
	ImportKey: "NAME",
	Attributes: catalog.Docs{
		"name": "Such as `en_US.UTF-8`, `en_US.utf8` or `de_DE@euro`.",
		"default": "Make it the host's `LANG`: in `/etc/default/locale` on Debian's family, and in `/etc/locale.conf` elsewhere or where there is one too. " +
			"An `LC_ALL` in there, which would override that, is set as well. It counts from the next login, and for services from the next boot. " +
			"Unset or `false`, the default is not managed.",
	},
})

var _ interface {
	catalog.Custom[LocaleState]
	catalog.Leaver[LocaleState]
	schemas.CrossChecker
} = Locale{}

func (Locale) Kind() string { return "locale" }

func (l Locale) Key() string { return l.Name.Clean() }

// Locks has that of the packages, whose scripts generate locales too.
func (Locale) Locks() []string { return []string{LocaleGenFile, PkgLock} }

func (l Locale) CrossCheck() error {
	if l.Default && l.Ensure == schemas.Absent {
		return schemas.Invalidf("default", `conflicts with ensure = "absent"`)
	}
	for _, old := range l.Restore {
		if old.File != DebianLocaleFile && old.File != LocaleConfFile || field.CheckEnvName(old.Variable) != nil || strings.Contains(old.Line, "\n") {
			return schemas.Invalidf("restore", "must hold lines of %s or %s", DebianLocaleFile, LocaleConfFile)
		}
	}
	return nil
}

// Unrestored lists what is to be brought back. A setting that no longer names this locale is somebody else's by now.
func (l Locale) Unrestored(found LocaleState) []LocaleSetting {
	return slices.DeleteFunc(slices.Clone(l.Restore), func(old LocaleSetting) bool {
		return !slices.ContainsFunc(found.Settings, func(now LocaleSetting) bool {
			return now.File == old.File && now.Variable == old.Variable && now != old && now.Names(l.Name)
		})
	})
}

func (l Locale) Drift(found LocaleState) []schemas.Drift {
	var drift drifts
	switch {
	case l.Restore != nil:
		drift.note(len(l.Unrestored(found)) > 0, "default")
	case l.Ensure == schemas.Absent:
		drift.note((found.Exists || found.Listed) && l.Leaves(found) == "", schemas.DriftPresent)
	default:
		drift.note(!found.Exists, schemas.DriftMissing)
		drift.note(found.Exists && found.Unlisted, "not in "+LocaleGenFile)
		drift.note(l.Default && !found.Default, "default")
	}
	return drift
}

func (l Locale) Leaves(found LocaleState) string {
	switch {
	case l.IfUnused && found.Named:
		return "it is the host's default"
	case l.IfUnused && found.Exists && !found.Listed && !found.Unlisted:
		return "it comes with a package"
	}
	return ""
}

const defaultLocaleThing = "default locale"

func (l Locale) thing() string { return schemas.ThingIn("", "locale", l.Key()) }

func (l Locale) Declare(change catalog.Change[LocaleState]) []schemas.Declaration {
	found := change.Before
	locale := schemas.Declaration{Thing: l.thing(), Absent: l.Ensure == schemas.Absent}
	if locale.Absent {
		return []schemas.Declaration{locale}
	}
	locale.Removal = schemas.StepOf(Locale{Name: l.Name, Ensure: schemas.Absent, IfUnused: true})
	if change.Looked && !found.Exists && !found.Listed && !found.Named {
		locale.Undo = locale.Removal
	}
	if !l.Default {
		return []schemas.Declaration{locale}
	}
	asDefault := schemas.Declaration{Thing: defaultLocaleThing, Needs: []string{locale.Thing}, Wants: map[string]string{"default": l.Key()}, Listed: true}
	// Where this resource takes over from another, the undo keeps the lines that the first has found.
	earlier := catalog.SpecIn[Locale](change.Earlier(defaultLocaleThing))
	if earlier.Restore != nil {
		asDefault.Undo, asDefault.Amends = schemas.StepOf(Locale{Name: l.Name, Restore: earlier.Restore}), true
	} else if !found.Default && len(found.Settings) > 0 {
		asDefault.Undo = schemas.StepOf(Locale{Name: l.Name, Restore: found.Settings})
	}
	return []schemas.Declaration{locale, asDefault}
}

func (l Locale) Effects(LocaleState, catalog.Digester) []schemas.Effect {
	if l.Restore != nil {
		return nil
	}
	return []schemas.Effect{{Verb: l.Ensure.Verb(), Thing: l.thing()}}
}

var settingValue = regexp.MustCompile(`^[ \t]*(?:export )?\w+=["']?([\w.@-]+)["']?([ \t]+(#.*)?)?$`)

// Names reports whether the line sets its variable to a locale. One with a carriage return or a byte order mark does not, for those who read it.
func (s LocaleSetting) Names(name LocaleName) bool {
	value := settingValue.FindStringSubmatch(s.Line)
	// The C library minds the case of all but the character set.
	return value != nil && LocaleName(value[1]).Is(name) && strings.HasPrefix(value[1], name.Parts().Source)
}

var localeName = regexp.MustCompile(`^([A-Za-z]{2,3}|[Cc]|POSIX)(?:_([A-Za-z]{2}))?(?:\.([A-Za-z0-9][\w-]{0,31}))?(?:@([A-Za-z0-9]{1,32}))?$`)

// LocaleName has the form language_TERRITORY.charset@modifier, of which only the first part is needed.
type LocaleName string

// LocaleParts are those of a name, in the spelling that is the same for all.
type LocaleParts struct {
	// Source is the language, with its territory. Charset has no dot, and Modifier has its @.
	Source, Charset, Modifier string
}

func (n LocaleName) Check() error {
	if !localeName.MatchString(string(n)) {
		return fmt.Errorf(`must name a locale, such as "en_US.UTF-8", not %q`, n)
	}
	return nil
}

// Parts is zero for a name that is not valid.
func (n LocaleName) Parts() (parts LocaleParts) {
	match := localeName.FindStringSubmatch(string(n))
	if match == nil {
		return parts
	}
	if parts.Source = strings.ToLower(match[1]); parts.Source == "c" || parts.Source == "posix" {
		parts.Source = strings.ToUpper(parts.Source)
	}
	if match[2] != "" {
		parts.Source += "_" + strings.ToUpper(match[2])
	}
	if match[4] != "" {
		parts.Modifier = "@" + strings.ToLower(match[4])
	}
	parts.Charset = CleanCharset(match[3])
	return parts
}

// CleanCharset spells a character set as the C library does, but for UTF-8, which some programs know only by that name.
func CleanCharset(charset string) string {
	if charset = strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(charset)); charset == "utf8" {
		return "UTF-8"
	}
	return charset
}

func (n LocaleName) Clean() string {
	switch parts := n.Parts(); {
	case parts.Source == "":
		return string(n)
	case parts.Charset == "":
		return parts.Source + parts.Modifier
	default:
		return parts.Source + "." + parts.Charset + parts.Modifier
	}
}

// Is reports whether two names are spellings of one.
func (n LocaleName) Is(other LocaleName) bool { return n.Clean() == other.Clean() }
