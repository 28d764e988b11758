package info

import (
	"cmp"
	"regexp"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

func parseLinux(all sections) kinds.InfoState {
	state := kinds.InfoState{
		OS:          parseOSRelease(all["os-release"]),
		MemoryBytes: number(after(strings.Fields(all["meminfo"]), "MemTotal:")) << 10,
		Disks:       parseBlock(all["block"]),
		Mounts:      parseMounts(all["mounts"]),
	}
	parseIP(all["link"], all["address"]).describe(&state, parseIPRoutes(all["route4"]), parseIPRoutes(all["route6"]))
	for _, fields := range records(all["passwd"], 7) {
		state.Users = appendUser(state.Users, fields[0], fields[2], fields[3], fields[5], fields[6])
	}
	for _, fields := range records(all["group"], 4) {
		state.Groups = appendGroup(state.Groups, fields[0], fields[2], strings.FieldsFunc(fields[3], func(r rune) bool { return r == ',' }))
	}
	return state
}

// families maps an ID, or one of ID_LIKE, to its family.
var families = map[string]string{
	"debian": "debian", "ubuntu": "debian",
	"rhel": "redhat", "fedora": "redhat", "centos": "redhat",
	"suse": "suse", "opensuse": "suse", "sles": "suse",
	"alpine": "alpine", "arch": "arch",
}

var (
	shellEscape   = regexp.MustCompile("\\\\([\"$`\\\\])")
	parenthesised = regexp.MustCompile(`\((.+)\)`)
)

// parseAssignments reads a file of shell variables without running it.
func parseAssignments(text string) map[string]string {
	values := map[string]string{}
	for _, line := range texts.Significant(strings.TrimPrefix(text, "\uFEFF")) {
		key, value, _ := strings.Cut(line, "=")
		if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
			value = value[1:last]
		}
		values[key] = shellEscape.ReplaceAllString(value, "$1")
	}
	return values
}

func parseOSRelease(text string) kinds.InfoOS {
	values := parseAssignments(text)
	system := kinds.InfoOS{ID: strings.ToLower(values["ID"]), Version: values["VERSION_ID"]}
	for id := range strings.FieldsSeq(system.ID + " " + strings.ToLower(values["ID_LIKE"])) {
		system.Family = cmp.Or(system.Family, families[id])
	}
	system.Family = cmp.Or(system.Family, system.ID)
	if codename, declared := values["VERSION_CODENAME"]; declared {
		system.Codename = codename
	} else if match := parenthesised.FindStringSubmatch(values["VERSION"]); match != nil {
		system.Codename = match[1]
	}
	return system
}

func parseBlock(text string) (disks []kinds.InfoDisk) {
	const sector = 512 // Whatever the disk's own is.
	for _, line := range texts.Significant(text) {
		name, rest, _ := strings.Cut(line, " ")
		sectors, model, _ := strings.Cut(rest, " ")
		if size := number(sectors) * sector; size > 0 {
			// sysfs writes cciss/c0d0 as cciss!c0d0.
			disks = append(disks, kinds.InfoDisk{Name: strings.ReplaceAll(name, "!", "/"), SizeBytes: size, Model: model})
		}
	}
	return disks
}

// mountOption keeps the commas of a quoted SELinux context.
var mountOption = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)

func parseMounts(text string) (mounts []kinds.InfoMount) {
	for line := range strings.Lines(text) {
		fields := strings.Split(line, " ") // The device can be empty.
		if len(fields) < 4 {
			continue
		}
		mounts = append(mounts, kinds.InfoMount{
			Device: texts.UnescapeMount(fields[0]), Path: texts.UnescapeMount(fields[1]), Type: fields[2],
			Options: lists.Map(mountOption.FindAllString(fields[3], -1), texts.UnescapeMount),
		})
	}
	return mounts
}

// records splits an account file. Lines that start with + or - are directions to NIS.
func records(text string, width int) (all [][]string) {
	for _, line := range texts.Significant(text) {
		if fields := strings.Split(line, ":"); len(fields) >= width && line[0] != '+' && line[0] != '-' {
			all = append(all, fields)
		}
	}
	return all
}

// appendUser skips a malformed entry, as the system does.
func appendUser(users []kinds.InfoUser, name, uidText, gidText, home, shell string) []kinds.InfoUser {
	uid, uidErr := jobs.ParseID(uidText)
	gid, gidErr := jobs.ParseID(gidText)
	if uidErr != nil || gidErr != nil {
		return users
	}
	return append(users, kinds.InfoUser{Name: name, UID: uid, GID: gid, Home: home, Shell: shell})
}

func appendGroup(groups []kinds.InfoGroup, name, gidText string, members []string) []kinds.InfoGroup {
	gid, err := jobs.ParseID(gidText)
	if err != nil {
		return groups
	}
	return append(groups, kinds.InfoGroup{Name: name, GID: gid, Members: members})
}
