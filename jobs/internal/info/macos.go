package info

import (
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// macCodenames is by major version. No program on the host prints them.
var macCodenames = map[string]string{"11": "big_sur", "12": "monterey", "13": "ventura", "14": "sonoma", "15": "sequoia", "26": "tahoe"}

func parseMacOS(all sections) kinds.InfoState {
	version := strings.TrimSpace(all["sw_vers"])
	major, _, _ := strings.Cut(version, ".")
	state := kinds.InfoState{
		OS:          kinds.InfoOS{ID: "macos", Family: "darwin", Version: version, Codename: macCodenames[major]},
		MemoryBytes: number(all["memsize"]),
		Disks:       parseDiskutil(all["diskutil"]),
		Mounts:      parseMount(all["mount"]),
	}
	parseIfconfig(all["ifconfig"]).describe(&state, parseRouteGet(all["route4"]), parseRouteGet(all["route6"]))

	uids, gids := parseDscl(all["Users UniqueID"]), parseDscl(all["Users PrimaryGroupID"])
	homes, shells := parseDscl(all["Users NFSHomeDirectory"]), parseDscl(all["Users UserShell"])
	for _, name := range lists.Keys(uids) {
		home, _, _ := strings.Cut(homes[name], " /") // Root has two.
		state.Users = appendUser(state.Users, name, uids[name], gids[name], home, shells[name])
	}
	gids, members := parseDscl(all["Groups PrimaryGroupID"]), parseDscl(all["Groups GroupMembership"])
	for _, name := range lists.Keys(gids) {
		state.Groups = appendGroup(state.Groups, name, gids[name], strings.Fields(members[name]))
	}
	return state
}

// parseDscl reads two columns: a record's name, and its values.
func parseDscl(text string) map[string]string {
	values := map[string]string{}
	for _, line := range texts.Significant(text) {
		name, value, _ := strings.Cut(line, " ")
		values[name] = strings.TrimSpace(value)
	}
	return values
}

func parseIfconfig(text string) (n network) {
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		if line[0] != '\t' && strings.HasPrefix(words[1], "flags=") {
			n = append(n, newLink(strings.TrimSuffix(words[0], ":"), line))
		}
		if len(n) == 0 {
			continue
		}
		switch l := n[len(n)-1]; words[0] {
		case "ether":
			l.MAC = words[1]
		case "inet":
			if mask, err := strconv.ParseUint(after(words, "netmask"), 0, 32); err == nil {
				l.add(words[1]+"/"+strconv.Itoa(bits.OnesCount64(mask)), words)
			}
		case "inet6":
			unzoned, _, _ := strings.Cut(words[1], "%")
			l.add(unzoned+"/"+after(words, "prefixlen"), words)
		}
	}
	return n
}

func parseRouteGet(text string) []route {
	words := strings.Fields(text)
	return []route{{device: after(words, "interface:"), gateway: addressOrNone(after(words, "gateway:"))}}
}

var mountLine = regexp.MustCompile(`^(.+?) on (/.*) \(([^()]+)\)$`)

func parseMount(text string) (mounts []kinds.InfoMount) {
	for _, line := range texts.Significant(text) {
		if match := mountLine.FindStringSubmatch(line); match != nil {
			details := strings.Split(match[3], ", ")
			mounts = append(mounts, kinds.InfoMount{Device: match[1], Path: match[2], Type: details[0], Options: details[1:]})
		}
	}
	return mounts
}

var exactSize = regexp.MustCompile(`\((\d+) Bytes\)`)

func parseDiskutil(text string) (disks []kinds.InfoDisk) {
	for _, line := range texts.Significant(text) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch size := exactSize.FindStringSubmatch(value); {
		case key == "Device Identifier":
			disks = append(disks, kinds.InfoDisk{Name: value})
		case disks == nil:
		case key == "Device / Media Name":
			disks[len(disks)-1].Model = value
		case key == "Disk Size" && size != nil:
			disks[len(disks)-1].SizeBytes = number(size[1])
		}
	}
	return disks
}
