package pkg

import (
	"cmp"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

func (pacman) repoFiles(string) []string { return []string{pacmanConf} }

func (pacman) keyFile(spec kinds.PkgRepo) string {
	return "/etc/pacman.d/tfsystem-" + string(spec.Name) + ".asc"
}

// clashScript fails too for a file that pacman cannot read.
func (pacman) clashScript(name string) string {
	return jobs.Script(`all=$(pacman-conf --repo-list) || exit
[ "$(printf '%%s\n' "$all" | grep -cxF %[1]s)" -le 1 ] || { grep -rlF %[2]s /etc/pacman.d; exit 1; }`, name, "["+name+"]")
}

// importScript has the host's own key sign each primary key in the file, which is how pacman comes to trust one.
func (pacman) importScript(file string) string {
	return jobs.Script(`keys=$(gpg --homedir "$(pacman-conf GPGDir)" --with-colons --show-keys %[1]s | awk -F: '$1 == "fpr" && last == "pub" { print $10 } { last = $1 }')
pacman-key --add %[1]s && pacman-key --lsign-key $keys`, file)
}

// trialScript leaves the real index alone. The folder is open, since pacman may download as another user.
func (pacman) trialScript(name string) string {
	return jobs.Script(`trial=$(mktemp -d) && chmod 755 "$trial" || exit; trap 'rm -rf "$trial"' EXIT
(umask 077 && pacman-conf | awk -v own=%s '/^\[/ { keep = $0 == "[options]" || $0 == own } keep' >"$trial/conf") || exit
"$program" --config "$trial/conf" --dbpath "$trial" --logfile /dev/null -Sy </dev/null`, "["+name+"]")
}

// pacmanSpellings has the settings of a repository, whose names pacman takes in no other letter case.
var pacmanSpellings = map[string]string{"siglevel": "SigLevel", "usage": "Usage", "include": "Include", "cacheserver": "CacheServer"}

func (pacman) readRepo(file jobs.Config, name string) (*repoEntry, error) {
	if name == "options" {
		return nil, schemas.Failf(schemas.CodeInvalid, "that section of %s holds pacman's own settings; choose another name", pacmanConf)
	}
	_, section, _ := cutSection(file.Text(), name)
	if section == "" {
		return nil, nil
	}
	entry, options := &repoEntry{}, map[string]string{}
	_, body, _ := strings.Cut(section, "\n")
	for line := range strings.Lines(body) {
		if note, isNote := readNote(line, name); isNote {
			entry.note = note
		} else if option, value, _ := strings.Cut(line, "="); !isBlankOrComment(line) {
			option = strings.ToLower(strings.TrimSpace(option))
			options[option] = strings.TrimSpace(options[option] + " " + strings.TrimSpace(value))
		}
	}
	entry.URL, entry.SigningKey, entry.Options = kinds.RepoURL(options["server"]), kinds.RepoKey(entry.note.file), options
	delete(options, "server")
	return entry, nil
}

// writeRepo puts a new repository last, so that the system's own go before it.
func (pacman) writeRepo(text, name string, entry *repoEntry) string {
	before, _, after := cutSection(text, name)
	if entry == nil {
		return before + after
	}
	note := entry.note
	note.file = string(entry.SigningKey)
	section := "[" + name + "]\n" + note.line(name) + "Server = " + string(entry.URL) + "\n"
	for _, option := range lists.Keys(entry.Options) {
		section += cmp.Or(pacmanSpellings[option], option) + " = " + entry.Options[option] + "\n"
	}
	return texts.Terminated(before) + section + after
}
