package system

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

// Locale runs a kinds.Locale.
var Locale = jobs.Convergent(observeLocale, convergeLocale)

// localesScript prints traits of the host, each behind a colon, and then its locales.
const localesScript = `source=%s
has() { command -v "$1" >/dev/null; }
[ ! -e /etc/debian_version ] || echo :debian
[ ! -d /usr/lib/systemd ] || echo :systemd
! has locale-gen || echo :generates
! has zypper || echo :zypper
! has rpm || echo :rpm
# These are left alone by locale-gen, or made by it whatever its list says.
for dir in /usr/lib/locale/"$source"*; do [ ! -d "$dir" ] || echo ":packaged ${dir##*/}"; done
for list in /var/lib/locales/supported.d/*; do
	[ ! -f "$list" ] || while read -r entry; do echo ":langpack $entry"; done <"$list"
done
! has locale || { echo :glibc; locale -a; }`

// localeHost is how a host comes by its locales, and which it has.
type localeHost struct {
	traits map[string]bool
	// all are the locales that it has.
	all []kinds.LocaleName
	// packaged says that the locale is there without being listed.
	packaged bool
}

func askLocales(ctx context.Context, host jobs.Host, name kinds.LocaleName) (localeHost, error) {
	printed, err := jobs.Must(ctx, host.Query, "list the locales", jobs.Script(localesScript, name.Parts().Source))
	h := localeHost{traits: map[string]bool{}, packaged: name.Is("C") || name.Is("POSIX") || name.Is("C.UTF-8")}
	for line := range strings.SplitSeq(printed, "\n") {
		switch word, rest, _ := strings.Cut(line, " "); {
		case word == ":packaged":
			h.packaged = h.packaged || name.Is(kinds.LocaleName(rest))
		case word == ":langpack":
			entry, active := parseLocaleEntry(rest)
			h.packaged = h.packaged || active && entry.provides(name)
		case strings.HasPrefix(word, ":"):
			h.traits[word[1:]] = true
		default:
			h.all = append(h.all, kinds.LocaleName(word))
		}
	}
	return h, err
}

// readDefaults reads the files in which the host looks for its default. Each is named by what it leads to, so that no link is deleted.
func (h localeHost) readDefaults(ctx context.Context, host jobs.Host) (files []defaultsFile, _ error) {
	for _, name := range []string{kinds.DebianLocaleFile, kinds.LocaleConfFile} {
		config, err := jobs.ReadConfig(ctx, host, name)
		if err != nil {
			return nil, err
		}
		config.Name = config.Path
		isRead := name == kinds.DebianLocaleFile && h.traits["debian"] ||
			name == kinds.LocaleConfFile && (config.Exists() || !h.traits["debian"] && h.traits["systemd"])
		if isRead && (len(files) == 0 || files[0].Path != config.Path) {
			files = append(files, defaultsFile{config, name})
		}
	}
	return files, nil
}

// defaultsFile is one that may set LANG.
type defaultsFile struct {
	jobs.Config
	knownAs string
}

func observeLocale(ctx context.Context, job jobs.Job, spec kinds.Locale) (state kinds.LocaleState, _ error) {
	h, err := askLocales(ctx, job, spec.Name)
	if err != nil {
		return state, err
	}
	state.Exists = slices.ContainsFunc(h.all, spec.Name.Is)
	if h.traits["generates"] {
		list, err := jobs.ReadConfig(ctx, job, kinds.LocaleGenFile)
		if err != nil {
			return state, err
		}
		_, state.Listed = findLocaleEntry(list.Text(), spec.Name)
		state.Unlisted = !state.Listed && !h.packaged
	}
	files, err := h.readDefaults(ctx, job)
	for _, file := range files {
		state.Settings = append(state.Settings, localeSettings(file.knownAs, file.Text())...)
	}
	others := slices.DeleteFunc(slices.Clone(state.Settings), func(s kinds.LocaleSetting) bool { return s.Names(spec.Name) })
	state.Named = len(others) < len(state.Settings)
	state.Default = state.Named && len(others) == 0
	return state, err
}

func convergeLocale(ctx context.Context, job jobs.Job, spec kinds.Locale, found kinds.LocaleState) error {
	if err := jobs.RequireRoot(ctx, job, "change locales"); err != nil {
		return err
	}
	h, err := askLocales(ctx, job, spec.Name)
	switch {
	case err != nil:
		return err
	case spec.Restore != nil:
		return h.putSettings(ctx, job, spec.Unrestored(found))
	case spec.Ensure == schemas.Absent:
		return h.remove(ctx, job, spec.Name, found)
	case spec.Default && len(found.Settings) == 0 && h.traits["glibc"]:
		return schemas.Failf(schemas.CodeUnsupported, "the host reads neither %s nor %s; leave default unset, and set LANG with system_file_line",
			kinds.DebianLocaleFile, kinds.LocaleConfFile)
	case !found.Exists || found.Unlisted:
		err = h.generate(ctx, job, spec.Name, found)
	}
	if err != nil || !spec.Default {
		return err
	}
	var wanted []kinds.LocaleSetting
	for _, setting := range found.Settings {
		if !setting.Names(spec.Name) {
			setting.Line = setting.Variable + "=" + spec.Name.Clean()
			wanted = append(wanted, setting)
		}
	}
	return h.putSettings(ctx, job, wanted)
}

func (h localeHost) putSettings(ctx context.Context, host jobs.Host, settings []kinds.LocaleSetting) error {
	files, err := h.readDefaults(ctx, host)
	for _, file := range files {
		text := file.Text()
		for _, setting := range settings {
			if setting.File == file.knownAs {
				text = withLocaleSetting(text, setting)
			}
		}
		if err == nil && text != file.Text() {
			err = file.Put(ctx, host, text, 0)
		}
	}
	return err
}

// errLacks names what would bring the locale to a host that cannot generate it.
func (h localeHost) errLacks(name kinds.LocaleName) error {
	language, _, _ := strings.Cut(name.Parts().Source, "_")
	advice := "install the package that has it"
	switch {
	case h.traits["debian"]:
		advice = "install the package locales"
	case h.traits["zypper"]:
		advice = "install the package glibc-locale"
	case h.traits["rpm"]:
		advice = "install the package glibc-langpack-" + language
	case !h.traits["glibc"]:
		advice = "it lacks even the program locale, which on Alpine is in the package musl-locales"
	}
	return schemas.Failf(schemas.CodeNotFound, "the host has no such locale, and cannot generate one; %s", advice)
}

// supportedFiles list the entries that kinds.LocaleGenFile may have.
var supportedFiles = []string{"/usr/local/share/i18n/SUPPORTED", "/usr/share/i18n/SUPPORTED"}

// generate lists the locale first, so that an attempt which is cut short leaves it to be undone.
func (h localeHost) generate(ctx context.Context, host jobs.Host, name kinds.LocaleName, found kinds.LocaleState) error {
	if !h.traits["generates"] {
		return h.errLacks(name)
	}
	list, err := jobs.ReadConfig(ctx, host, kinds.LocaleGenFile)
	if err != nil {
		return err
	}
	entry, _ := findLocaleEntry(list.Text(), name)
	for _, file := range supportedFiles {
		if entry.name == "" {
			supported, err := jobs.ReadConfig(ctx, host, file)
			if err != nil {
				return err
			}
			entry, _ = findLocaleEntry(supported.Text(), name)
		}
	}
	if entry.name == "" {
		return schemas.Failf(schemas.CodeNotFound, "the host knows no such locale; choose one from %s", supportedFiles[1])
	}
	if err := list.Put(ctx, host, withLocaleEntry(list.Text(), entry), 0); err != nil || found.Exists {
		return err
	}
	// Without this option, which only Debian's has, the other locales would be gone for a while.
	script := "locale-gen"
	if h.traits["debian"] {
		script += " --keep-existing"
	}
	return runLocaleTool(ctx, host, "generate it", script)
}

func (h localeHost) remove(ctx context.Context, host jobs.Host, name kinds.LocaleName, found kinds.LocaleState) error {
	switch {
	case found.Named:
		return schemas.Failf(schemas.CodeHost, "is the host's default, so it was left alone; make another the default first")
	case found.Exists && (h.packaged || !h.traits["generates"]):
		return schemas.Failf(schemas.CodeUnsupported, "comes with a package; remove that with system_pkg")
	}
	list, err := jobs.ReadConfig(ctx, host, kinds.LocaleGenFile)
	if err != nil {
		return err
	}
	// An entry such as "de_DE ISO-8859-1" is in the archive with and without its character set.
	entry, listed := findLocaleEntry(list.Text(), name)
	made := slices.DeleteFunc(h.all, func(other kinds.LocaleName) bool { return !other.Is(name) && (!listed || !entry.provides(other)) })
	if len(made) > 0 {
		names := lists.Map(made, func(one kinds.LocaleName) string { return string(one) })
		if err := runLocaleTool(ctx, host, "remove it", "localedef --delete-from-archive "+shellwords.Join(names...)); err != nil {
			return err
		}
	}
	return list.Put(ctx, host, withoutLocale(list.Text(), name), 0)
}

// runLocaleTool is not cut short, which could damage the archive of all locales.
func runLocaleTool(ctx context.Context, host jobs.Host, doing, script string) error {
	output, err := host.Run(ctx, jobs.Command{Script: `export LC_ALL=C PATH="$PATH:/usr/sbin"; umask 022; ` + script, Dir: "/", Finish: true})
	return cmp.Or(err, output.Err(doing))
}
