package firewall

import (
	"cmp"
	"context"
	"encoding/xml"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

// firewalld is about one of its zones. It is read from its files and over D-Bus, since each firewall-cmd takes
// a third of a second. It is never reloaded, which would drop what others have added only at run time.
type firewalld struct {
	name, defaultZone string
	// live is nil unless it runs.
	boot, live zones
	services
}

func firewalldStatus(survey map[string]string) status {
	settings, has := survey["firewalld"]
	switch state := setting(settings, "ActiveState"); {
	case !has:
		return missing
	case state == "active" || state == "activating" || state == "reloading":
		return running
	case setting(settings, "UnitFileState") == "enabled":
		return startsAtBoot
	}
	return installed
}

// filesScript prints the files that exist, each line after its file's name.
const filesScript = `for file; do shift; [ ! -f "$file" ] || set -- "$@" "$file"; done
[ $# = 0 ] || grep -aH '' "$@" || [ $? = 1 ]`

// readElements returns the named files of the package, and all of /etc, which hide those. Its keys lack the ending.
func readElements(ctx context.Context, host jobs.Host, folder string, names []string) (map[string]element, error) {
	var paths []string
	for _, name := range names {
		paths = append(paths, "/usr/lib/firewalld/"+folder+"/"+name+".xml")
	}
	printed, err := jobs.Must(ctx, host.Query, "read firewalld's "+folder, "set -- "+shellwords.Join(paths...)+" /etc/firewalld/"+folder+"/*.xml\n"+filesScript)
	if err != nil {
		return nil, err
	}
	return parseElements(printed)
}

func parseElements(printed string) (map[string]element, error) {
	texts := map[string][]byte{}
	previous := ""
	for line := range strings.Lines(printed) {
		file, text, _ := strings.Cut(line, ".xml:")
		name := path.Base(file)
		if file != previous {
			texts[name] = nil
		}
		texts[name], previous = append(texts[name], text...), file
	}
	elements := map[string]element{}
	for name, text := range texts {
		var root element
		if err := xml.Unmarshal(text, &root); err != nil {
			return nil, schemas.Failf(schemas.CodeHost, "firewalld's %s.xml is damaged; see what firewall-offline-cmd --check-config says", name).WithDetail(err.Error())
		}
		elements[name] = root
	}
	return elements, nil
}

const liveZoneScript = `ask() { busctl --auto-start=no call org.fedoraproject.FirewallD1 /org/fedoraproject/FirewallD1 org.fedoraproject.FirewallD1.zone "$@"; }
ask getActiveZones && ask getPorts s %[1]s && ask getServices s %[1]s && ask getRichRules s %[1]s`

func readFirewalld(ctx context.Context, host jobs.Host, survey map[string]string, name string) (firewalld, error) {
	f := firewalld{defaultZone: cmp.Or(setting(survey["firewalld"], "DefaultZone"), "public"), boot: zones{}}
	f.name = cmp.Or(name, f.defaultZone)
	files, err := readElements(ctx, host, "zones", []string{f.name})
	for name, root := range files {
		f.boot[name] = zoneOf(root)
	}
	if _, exists := f.boot[f.name]; err != nil || !exists {
		return f, err
	}
	if firewalldStatus(survey) == running {
		output, err := host.Query(ctx, jobs.Script(liveZoneScript, f.name))
		if err == nil {
			err = output.Err("ask firewalld for its rules",
				jobs.Because("INVALID_ZONE", schemas.CodeNotFound, "it has not loaded the zone "+f.name+" yet; reload firewalld"))
		}
		if err != nil {
			return f, err
		}
		f.setLive(string(output.Stdout))
	}
	named := lists.Map(slices.Concat(f.boot[f.name].entries, f.live[f.name].entries), func(e entry) string { return e.service })
	if named = lists.Without(lists.Unique(named), []string{""}); len(named) > 0 {
		f.services, err = readElements(ctx, host, "services", named)
	}
	return f, err
}

var busText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// busTexts are the strings in one answer of busctl.
func busTexts(answer string) []string {
	return lists.Map(busText.FindAllString(answer, -1), func(quoted string) string {
		text, _ := strconv.Unquote(strings.ReplaceAll(quoted, `\'`, "'")) // It escapes as C does.
		return text
	})
}

// setLive reads what liveZoneScript prints.
func (f *firewalld) setLive(printed string) {
	answers := append(strings.Split(printed, "\n"), "", "", "")
	f.live = parseActiveZones(answers[0])
	own := f.live[f.name]
	own.open = f.boot[f.name].open
	for pair := range slices.Chunk(busTexts(answers[1]), 2) {
		own.entries = append(own.entries, portEntry(pair[0], pair[len(pair)-1]))
	}
	for _, name := range busTexts(answers[2]) {
		own.entries = append(own.entries, serviceEntry(name))
	}
	for _, text := range busTexts(answers[3]) {
		own.entries = append(own.entries, parseRichRule(text))
	}
	f.live[f.name] = own
}

// parseActiveZones reads a map of zones to maps of lists. Each map and each list starts with its length.
func parseActiveZones(answer string) zones {
	words, all := strings.Fields(answer), zones{}
	next := func() (word string) {
		if len(words) > 0 {
			word, words = strings.Trim(words[0], `"`), words[1:]
		}
		return word
	}
	length := func() int {
		n, _ := strconv.Atoi(next()) // Anything else ends the list.
		return min(n, len(words))
	}
	next() // The signature.
	for range length() {
		name, z := next(), zone{}
		for range length() {
			list := &z.devices
			if next() == "sources" {
				list = &z.sources
			}
			for range length() {
				*list = append(*list, next())
			}
		}
		all[name] = z
	}
	return all
}

func (f firewalld) judge(wanted rule) kinds.FirewallRuleState {
	wanted.action = f.boot[f.name].actionFor(wanted)
	found := kinds.FirewallRuleState{Firewall: kinds.Firewalld, InZone: kinds.FirewallZone(f.name), Exists: wanted.action != "", Action: wanted.action}
	if !found.Exists {
		found.Lingers = f.live[f.name].actionFor(wanted) != ""
		return found
	}
	if found.Flaws = f.flaws(f.boot[f.name], wanted); found.Flaws == nil && f.live != nil {
		found.Flaws = f.flaws(f.live[f.name], wanted)
	}
	return found
}

func (f firewalld) plan(wanted rule) (planned change, _ error) {
	if _, exists := f.boot[f.name]; !exists {
		return planned, schemas.Failf(schemas.CodeNotFound, "firewalld has no zone %s; check the name, or first put its file in /etc/firewalld/zones", f.name)
	}
	if wanted.action == kinds.FirewallLimit {
		return planned, schemas.Failf(schemas.CodeUnsupported, `firewalld has no limit for each address; set action = "allow"`)
	}
	type target struct {
		zones
		command string
	}
	targets := []target{{f.boot, "firewall-offline-cmd"}}
	if f.live != nil {
		targets = []target{{f.live, "firewall-cmd"}, {f.boot, "firewall-cmd --permanent"}}
	}
	// NetworkManager gives interfaces their zones at each boot, and those are in no file of firewalld's.
	carries := func(l login) bool {
		return slices.ContainsFunc(targets, func(t target) bool { return t.mayCarry(f.name, f.defaultZone, l) })
	}
	script := "set -e\n"
	for _, t := range targets {
		before := t.zones[f.name]
		after := f.with(before, wanted)
		if flaws := f.flaws(after, wanted); flaws != nil {
			return planned, schemas.Failf(schemas.CodeHost, "would be %s, which firewalld tries first; remove or narrow that", flaws[0])
		}
		planned.edits = append(planned.edits, edit{f.chainOf(before), f.chainOf(after), carries})
		// Adding first leaves no moment without a rule.
		script += f.commands(t.command, "--add-", after, before) + f.commands(t.command, "--remove-", before, after)
	}
	planned.apply = func(ctx context.Context, host jobs.Host) error {
		return jobs.MustChange(ctx, host, "change the zone "+f.name, script)
	}
	return planned, nil
}

// commands has a line for each entry that only the first zone has.
func (f firewalld) commands(command, verb string, has, lacks zone) (script string) {
	for _, e := range has.entries {
		if !slices.Contains(lacks.entries, e) {
			script += command + " " + shellwords.Join("--zone="+f.name, verb+e.sort+"="+e.text) + "\n"
		}
	}
	return script
}
