package pkg

import (
	"cmp"
	"maps"
	"net/textproto"
	"regexp"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

func (apt) repoFiles(name string) []string {
	return []string{"/etc/apt/sources.list.d/" + name + ".sources", "/etc/apt/sources.list.d/" + name + ".list"}
}

func (apt) keyFile(spec kinds.PkgRepo) string {
	return "/etc/apt/keyrings/tfsystem-" + string(spec.Name) + ".asc"
}

// clashScript tries the files in pairs, since apt says which settings disagree but not where they are.
func (a apt) clashScript(name string) string {
	return jobs.Script(`own=%s
sources() { "$program" "$@" indextargets --no-release-info >/dev/null; }
sources && exit
parts=$(mktemp -d) || exit; trap 'rm -rf "$parts"' EXIT; ln -s "$own" "$parts" || exit
sources -o Dir::Etc::SourceList="$own" -o Dir::Etc::SourceParts=- 2>/dev/null || exit
for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
	[ -f "$file" ] && sources -o Dir::Etc::SourceList="$file" -o Dir::Etc::SourceParts=- || continue
	sources -o Dir::Etc::SourceList="$file" -o Dir::Etc::SourceParts="$parts" || echo "$file"
done 2>/dev/null
exit 1`, a.repoFiles(name)[0])
}

// trialScript leaves the real index alone, which would otherwise pass for a whole and fresh one.
func (a apt) trialScript(name string) string {
	return jobs.Script(`lists=$(mktemp -d) || exit; trap 'rm -rf "$lists"' EXIT; chmod 755 "$lists"; mkdir "$lists/partial"
"$program" -q -o APT::Update::Error-Mode=any -o Dir::Etc::SourceList=%s -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$lists" \
	-o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= update`, a.repoFiles(name)[0])
}

// aptStanza is the fields of one source, by their deb822 names in lower case.
type aptStanza map[string]string

func (apt) readRepo(file jobs.Config, name string) (*repoEntry, error) {
	read := readDeb822
	if strings.HasSuffix(file.Name, ".list") {
		read = readOneLiners
	}
	stanzas := read(file.Text())
	if len(stanzas) == 0 {
		return nil, nil
	}
	one, alike := joinStanzas(stanzas)
	if !alike || len(strings.Fields(one["uris"])) != 1 {
		return nil, schemas.Failf(schemas.CodeHost, "%s does not hold just one repository; manage it with system_file, or choose another name", file.Name)
	}
	take := func(field string) string {
		defer delete(one, field)
		return one[field]
	}
	entry := &repoEntry{PkgSource: kinds.PkgSource{
		URL: kinds.RepoURL(take("uris")), SigningKey: kinds.RepoKey(take("signed-by")),
		Suites: strings.Fields(take("suites")), Components: strings.Fields(take("components")), Options: kinds.RepoOptions(one),
	}}
	for line := range strings.Lines(file.Text()) {
		if note, is := readNote(line, name); is {
			entry.note = note
		}
	}
	return entry, nil
}

// joinStanzas makes one of sources that cover each of some types for each of some suites, and differ in nothing else.
func joinStanzas(stanzas []aptStanza) (one aptStanza, alike bool) {
	var types, suites []string
	pairs := map[[2]string]bool{}
	for _, stanza := range stanzas {
		for kind := range strings.FieldsSeq(stanza["types"]) {
			for suite := range strings.FieldsSeq(stanza["suites"]) {
				pairs[[2]string{kind, suite}] = true
				types, suites = append(types, kind), append(suites, suite)
			}
		}
		delete(stanza, "types")
		delete(stanza, "suites")
		if !maps.Equal(stanza, stanzas[0]) {
			return nil, false
		}
	}
	types, suites = lists.Unique(types), lists.Unique(suites)
	one = stanzas[0]
	one["types"], one["suites"] = strings.Join(types, " "), strings.Join(suites, " ")
	return one, len(pairs) > 0 && len(pairs) == len(types)*len(suites)
}

func readDeb822(text string) (stanzas []aptStanza) {
	var stanza aptStanza
	last := ""
	for line := range strings.Lines(text) {
		switch bare := strings.TrimSpace(line); {
		case bare == "":
			stanza = nil
		case line[0] == '#':
		case stanza != nil && (line[0] == ' ' || line[0] == '\t') && last == "signed-by":
			stanza[last] += "\n" + strings.TrimSuffix(bare, ".") // A dot stands for a blank line.
		case stanza != nil && (line[0] == ' ' || line[0] == '\t'):
			stanza[last] = strings.TrimSpace(stanza[last] + " " + bare)
		default:
			if stanza == nil {
				stanza = aptStanza{}
				stanzas = append(stanzas, stanza)
			}
			field, value, _ := strings.Cut(bare, ":")
			last = strings.ToLower(strings.TrimSpace(field))
			stanza[last] = strings.TrimSpace(value)
		}
	}
	return stanzas
}

var (
	aptOneLiner = regexp.MustCompile(`^(deb|deb-src)\s+(?:\[([^\]]*)\]\s*)?(\S+)\s+(\S+)\s*(.*)$`)
	// aptFieldOf has the options of a line that deb822 calls something else.
	aptFieldOf = map[string]string{"arch": "architectures", "lang": "languages", "target": "targets"}
)

func readOneLiners(text string) (stanzas []aptStanza) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		parts := aptOneLiner.FindStringSubmatch(line)
		if parts == nil {
			return []aptStanza{{}}
		}
		stanza := aptStanza{"types": parts[1], "uris": parts[3], "suites": parts[4], "components": strings.Join(strings.Fields(parts[5]), " ")}
		for option := range strings.FieldsSeq(parts[2]) {
			name, value, _ := strings.Cut(option, "=")
			name = strings.ToLower(name)
			stanza[cmp.Or(aptFieldOf[name], name)] = strings.ReplaceAll(value, ",", " ")
		}
		stanzas = append(stanzas, stanza)
	}
	return stanzas
}

func (apt) writeRepo(_, name string, entry *repoEntry) string {
	if entry == nil {
		return ""
	}
	text := entry.note.line(name)
	add := func(field, value string) {
		if value != "" {
			text += field + ": " + value + "\n"
		}
	}
	add("Types", cmp.Or(entry.Options["types"], "deb"))
	add("URIs", string(entry.URL))
	add("Suites", strings.Join(entry.Suites, " "))
	add("Components", strings.Join(entry.Components, " "))
	add("Signed-By", string(entry.SigningKey))
	for _, option := range lists.Keys(entry.Options) {
		if option != "types" {
			text += strings.TrimSpace(textproto.CanonicalMIMEHeaderKey(option)+": "+entry.Options[option]) + "\n"
		}
	}
	return text
}
