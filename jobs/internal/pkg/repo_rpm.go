package pkg

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

func (r rpm) repoDir() string {
	if r.name == kinds.Zypper {
		return "/etc/zypp/repos.d/"
	}
	return "/etc/yum.repos.d/"
}

func (r rpm) repoFiles(name string) []string { return []string{r.repoDir() + name + ".repo"} }

func (r rpm) keyFile(spec kinds.PkgRepo) string {
	if spec.SigningKey.Form() == kinds.KeyURL && r.name != kinds.Zypper {
		return ""
	}
	return "/etc/pki/rpm-gpg/tfsystem-" + string(spec.Name) + ".asc"
}

// clashScript looks for another section of the name, since only the first counts.
func (r rpm) clashScript(name string) string {
	return jobs.Script(`for file in `+r.repoDir()+`*.repo; do
	[ "$file" = %s ] || ! grep -qsE %s "$file" || { echo "$file"; exit 1; }
done`, r.repoFiles(name)[0], `^\[`+regexp.QuoteMeta(name)+`\]`)
}

// trialScript cannot try the key, which vouches for packages and not for the index.
func (rpm) trialScript(name string) string {
	return jobs.Script(`set -- --disablerepo='*' --enablerepo=%s --setopt=%s`, name, name+".skip_if_unavailable=False") + "\n" +
		rpmProgram + ` "$@" clean metadata && ` + rpmProgram + ` "$@" makecache`
}

// cutSection splits a file around the lines of one section. The comments at its end are the next one's.
func cutSection(text, name string) (before, section, after string) {
	lines := slices.Collect(strings.Lines(text))
	start := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "["+name+"]" })
	if start < 0 {
		return text, "", ""
	}
	end := start + 1
	for next := end; next < len(lines) && !strings.HasPrefix(lines[next], "["); next++ {
		if _, isNote := readNote(lines[next], name); isNote || !isBlankOrComment(lines[next]) {
			end = next + 1
		}
	}
	return strings.Join(lines[:start], ""), strings.Join(lines[start:end], ""), strings.Join(lines[end:], "")
}

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' || line[0] == ';'
}

func (rpm) readRepo(file jobs.Config, name string) (*repoEntry, error) {
	_, section, _ := cutSection(file.Text(), name)
	if section == "" {
		return nil, nil
	}
	entry, options, last := &repoEntry{}, map[string]string{}, ""
	_, body, _ := strings.Cut(section, "\n")
	for line := range strings.Lines(body) {
		switch note, isNote := readNote(line, name); {
		case isNote:
			entry.note = note
		case isBlankOrComment(line):
		case last != "" && (line[0] == ' ' || line[0] == '\t'):
			options[last] = strings.TrimSpace(options[last] + " " + strings.TrimSpace(line))
		default:
			option, value, _ := strings.Cut(line, "=")
			last = strings.ToLower(strings.TrimSpace(option))
			options[last] = strings.TrimSpace(value)
		}
	}
	entry.URL, entry.Options = kinds.RepoURL(options["baseurl"]), options
	delete(options, "baseurl")
	if key := kinds.RepoKey(strings.TrimPrefix(options["gpgkey"], "file://")); key.Check() == nil { // Several stay an option.
		entry.SigningKey = key
		delete(options, "gpgkey")
	}
	return entry, nil
}

func (r rpm) writeRepo(text, name string, entry *repoEntry) string {
	before, _, after := cutSection(text, name)
	if entry == nil {
		if strings.TrimSpace(before+after) == "" {
			return ""
		}
		return before + after
	}
	options := entry.Defaults(kinds.RepoName(name), r.name)
	options["baseurl"] = string(entry.URL)
	switch entry.SigningKey.Form() {
	case kinds.KeyPath:
		options["gpgkey"] = "file://" + string(entry.SigningKey)
	case kinds.KeyURL:
		options["gpgkey"] = string(entry.SigningKey)
	}
	maps.Copy(options, entry.Options)
	section := "[" + name + "]\n" + entry.note.line(name)
	for _, option := range lists.Keys(options) {
		section += option + "=" + options[option] + "\n"
	}
	return texts.Terminated(before) + section + after
}
