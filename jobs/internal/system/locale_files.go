package system

import (
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
)

// localeEntry is a line of locale.gen, such as "de_DE@euro ISO-8859-15".
type localeEntry struct {
	name    kinds.LocaleName
	charset string
}

var localeEntryLine = regexp.MustCompile(`^(\x{FEFF}?[#\s]*)(\S+)[ \t]+([\w-]+)\s*$`)

// parseLocaleEntry also reads one that is commented out, or that locale-gen would trip over. Those are not active.
func parseLocaleEntry(line string) (entry localeEntry, active bool) {
	match := localeEntryLine.FindStringSubmatch(line)
	if match == nil || kinds.LocaleName(match[2]).Check() != nil {
		return entry, false
	}
	return localeEntry{kinds.LocaleName(match[2]), match[3]}, strings.TrimSpace(match[1]) == "" && !strings.Contains(line, "\r")
}

// provides is also true of a name that only adds the entry's character set, as en_IN.UTF-8 does for "en_IN UTF-8".
func (e localeEntry) provides(name kinds.LocaleName) bool {
	full := e.name.Parts()
	full.Charset = kinds.CleanCharset(e.charset)
	return e.name != "" && (e.name.Is(name) || full == name.Parts())
}

// findLocaleEntry prefers one that is active. It returns the zero entry if there is none.
func findLocaleEntry(text string, name kinds.LocaleName) (found localeEntry, active bool) {
	for line := range strings.Lines(text) {
		if entry, active := parseLocaleEntry(line); entry.provides(name) && active {
			return entry, true
		} else if entry.provides(name) {
			found = entry
		}
	}
	return found, false
}

// withLocaleEntry makes an entry active, in place of its last comment if it has one. Arch's file starts with examples.
func withLocaleEntry(text string, entry localeEntry) string {
	if _, active := findLocaleEntry(text, entry.name); active {
		return text
	}
	return replaceLast(text, string(entry.name)+" "+entry.charset, func(line string) bool {
		other, _ := parseLocaleEntry(line)
		return other == entry
	})
}

// withoutLocale comments out the entries that provide a locale.
func withoutLocale(text string, name kinds.LocaleName) string {
	return texts.EditLines(text, func(line string) string {
		if entry, active := parseLocaleEntry(line); active && entry.provides(name) {
			return "# " + line
		}
		return line
	})
}

// assigns is true of a line that sets the variable, as pam_env and a shell read it.
func assigns(line, variable string) bool {
	line = strings.TrimLeft(strings.TrimPrefix(line, "\uFEFF"), " \t")
	return strings.HasPrefix(strings.TrimPrefix(line, "export "), variable+"=")
}

// localeSettings has the last line for LANG, and that for LC_ALL if it overrides it.
func localeSettings(file, text string) []kinds.LocaleSetting {
	lang, all := kinds.LocaleSetting{File: file, Variable: "LANG"}, kinds.LocaleSetting{File: file, Variable: "LC_ALL"}
	for line := range strings.SplitSeq(text, "\n") {
		if assigns(line, lang.Variable) {
			lang.Line = line
		} else if assigns(line, all.Variable) {
			all.Line = line
		}
	}
	if _, value, _ := strings.Cut(all.Line, "="); strings.Trim(value, "\"' \t\r") == "" {
		return []kinds.LocaleSetting{lang}
	}
	return []kinds.LocaleSetting{lang, all}
}

func withLocaleSetting(text string, setting kinds.LocaleSetting) string {
	return replaceLast(text, setting.Line, func(line string) bool { return assigns(line, setting.Variable) })
}

// replaceLast puts a line in place of the last that matches, or else at the end. An empty one only deletes.
func replaceLast(text, line string, matches func(line string) bool) string {
	lines := slices.Collect(strings.Lines(text))
	for n, old := range slices.Backward(lines) {
		if matches(old) {
			lines[n] = texts.Terminated(line)
			return strings.Join(lines, "")
		}
	}
	return texts.Terminated(text) + texts.Terminated(line)
}
