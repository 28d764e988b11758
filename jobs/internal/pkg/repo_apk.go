package pkg

import (
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
)

const apkKeys = "/etc/apk/keys/"

func (apk) repoFiles(string) []string { return []string{"/etc/apk/repositories"} }

// keyFile keeps the name in a URL, since apk 2 finds a key by the name that a signature gives.
func (apk) keyFile(spec kinds.PkgRepo) string {
	name, _, _ := strings.Cut(string(spec.SigningKey.Plain()), "?")
	if name = path.Base(name); spec.SigningKey.Form() == kinds.KeyURL && strings.HasSuffix(name, ".pub") {
		return apkKeys + name
	}
	return apkKeys + string(spec.Name) + ".rsa.pub"
}

func (apk) clashScript(string) string { return "" }

// trialScript also reads the warnings, since an index on the host's own disk that cannot be used is no error to apk.
func (apk) trialScript(name string) string {
	return jobs.Script(`trial=$(mktemp -d) || exit; trap 'rm -rf "$trial"' EXIT
awk -v mark=%s 'found { print; exit } { found = index($0, mark) == 1 }' /etc/apk/repositories >"$trial/list" || exit
"$program" --repositories-file "$trial/list" --cache-dir "$trial" update >"$trial/said" 2>&1 &&
	! grep -Eq '^WARNING: (opening|Ignoring) ' "$trial/said" || { cat "$trial/said" >&2; exit 1; }`, noteMark(name))
}

// cutEntry splits the file around a repository's two lines: its note, and then its URL. apk 2 takes no comment after that.
func cutEntry(text, name string) (before string, note *keyNote, line, after string) {
	lines := slices.Collect(strings.Lines(text))
	for i := range lines {
		if found, is := readNote(lines[i], name); is {
			rest := lines[i+1:]
			if len(rest) > 0 && !isBlankOrComment(rest[0]) {
				line, rest = rest[0], rest[1:]
			}
			return strings.Join(lines[:i], ""), &found, line, strings.Join(rest, "")
		}
	}
	return text, nil, "", ""
}

func (apk) readRepo(file jobs.Config, name string) (*repoEntry, error) {
	_, note, line, _ := cutEntry(file.Text(), name)
	if note == nil {
		return nil, nil
	}
	entry := &repoEntry{kinds.PkgSource{URL: kinds.RepoURL(strings.TrimSpace(line)), SigningKey: kinds.RepoKey(note.file)}, *note}
	if fields := strings.Fields(line); len(fields) == 2 && fields[0][0] == '@' {
		entry.URL, entry.Options = kinds.RepoURL(fields[1]), map[string]string{"tag": fields[0][1:]}
	}
	return entry, nil
}

func (apk) writeRepo(text, name string, entry *repoEntry) string {
	before, _, _, after := cutEntry(text, name)
	if entry == nil {
		return before + after
	}
	note, line := entry.note, string(entry.URL)+"\n"
	note.file = string(entry.SigningKey)
	if entry.Options["tag"] != "" {
		line = "@" + entry.Options["tag"] + " " + line
	}
	return texts.Terminated(before) + note.line(name) + line + after
}
