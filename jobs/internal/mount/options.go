package mount

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas/lists"
)

// flagGroups exclude each other within a group. The first is what a mount has by default.
var flagGroups = [][]string{
	{"rw", "ro"}, {"suid", "nosuid"}, {"dev", "nodev"}, {"exec", "noexec"}, {"relatime", "noatime", "strictatime"}, {"diratime", "nodiratime"},
}

var (
	// ownDefaults are those of the options that only one type has.
	ownDefaults = map[string]string{"tmpfs": "size=50%", "proc": "hidepid=0"}
	// spellings are options that stand for others.
	spellings = map[string][]string{
		"user": {"nosuid", "nodev", "noexec"}, "users": {"nosuid", "nodev", "noexec"}, "owner": {"nosuid", "nodev"}, "group": {"nosuid", "nodev"},
		"hidepid=off": {"hidepid=0"}, "hidepid=noaccess": {"hidepid=1"}, "hidepid=invisible": {"hidepid=2"}, "hidepid=ptraceable": {"hidepid=4"},
	}
)

// settings are the options that the kernel reports in a form that can be compared, each under its default.
type settings map[string]string

func settingsOf(fsType string, options []string) settings {
	s := settings{}
	own, _, _ := strings.Cut(ownDefaults[fsType], "=")
	for _, written := range options {
		meant := spellings[written]
		if meant == nil {
			meant = []string{written}
		}
		for _, option := range meant {
			if at := slices.IndexFunc(flagGroups, func(group []string) bool { return slices.Contains(group, option) }); at >= 0 {
				s[flagGroups[at][0]] = option
			} else if own != "" && strings.HasPrefix(option, own+"=") {
				s[ownDefaults[fsType]] = option
			}
		}
	}
	return s
}

// inEffect has every setting of a mount, given its own options and those of its file system.
func inEffect(fsType string, own, shared []string) settings {
	all := []string{ownDefaults[fsType]}
	for _, group := range flagGroups {
		all = append(all, group[0])
	}
	// The kernel names the default for access times, and not its absence.
	return settingsOf(fsType, slices.Concat(all, []string{"strictatime"}, own, lists.Without(shared, []string{"rw"})))
}

func (s settings) options() []string { return slices.Sorted(maps.Values(s)) }

// lacks lists the wanted settings that are not in effect.
func (s settings) lacks(wanted settings) (options []string) {
	for name, option := range wanted {
		if has, known := s[name]; known && has != option && !isSameSize(has, option) {
			options = append(options, option)
		}
	}
	slices.Sort(options)
	return options
}

// isSameSize allows for the rounding to pages. A share of the memory cannot be compared, and so passes.
func isSameSize(has, wanted string) bool {
	const largestPage = 64 << 10
	pages := func(option string) (count int64, ok bool) {
		text, ok := strings.CutPrefix(strings.ToLower(option), "size=")
		digits := strings.TrimRight(text, "kmgt")
		size, err := strconv.ParseInt(digits, 10, 64)
		size <<= 10 * (1 + slices.Index([]string{"k", "m", "g", "t"}, text[len(digits):]))
		return (size + largestPage - 1) / largestPage, ok && err == nil
	}
	had, known := pages(has)
	asked, plain := pages(wanted)
	return strings.HasSuffix(wanted, "%") || known && plain && had == asked
}

func valueOf(options []string, name string) (value string) {
	for _, option := range options {
		if rest, is := strings.CutPrefix(option, name+"="); is {
			value = rest
		}
	}
	return value
}
