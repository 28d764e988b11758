package mount

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/lists"
)

const swap = "swap"

// entry is a line of fstab, without its escapes.
type entry struct {
	device, point, fsType string
	options               []string
	dump, pass            int64
}

var (
	escapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	// oneOption may have commas between quotes.
	oneOption = regexp.MustCompile(`(?:[^,"]|"[^"]*"?)+`)
)

func splitOptions(text string) []string { return oneOption.FindAllString(text, -1) }

// fields are not parted by Unicode's other spaces, which a name may have.
func fields(line string) []string {
	return lists.Map(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) }), texts.UnescapeMount)
}

func parseEntry(line string) (e entry, ok bool) {
	words := fields(strings.TrimPrefix(line, "\uFEFF"))
	if len(words) < 3 || strings.HasPrefix(words[0], "#") {
		return e, false
	}
	words = append(words, "", "", "")
	e = entry{device: words[0], point: words[1], fsType: words[2], options: splitOptions(cmp.Or(words[3], "defaults"))}
	e.dump, _ = strconv.ParseInt(words[4], 10, 32) // Both are 0 unless they are given.
	e.pass, _ = strconv.ParseInt(words[5], 10, 32)
	return e, true
}

func (e entry) String() string {
	words := lists.Map([]string{e.device, e.point, e.fsType, strings.Join(e.options, ",")}, escapes.Replace)
	return strings.Join(append(words, strconv.FormatInt(e.dump, 10), strconv.FormatInt(e.pass, 10)), " ") + "\n"
}

func (e entry) has(options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return slices.Contains(e.options, option) })
}

func (e entry) with(options ...string) entry {
	e.options = slices.Concat(e.options, lists.Without(options, e.options))
	return e
}

func (e entry) isBind() bool { return e.has("bind", "rbind") }

// isOnDemand says that systemd mounts it when it is used.
func (e entry) isOnDemand() bool { return e.has("x-systemd.automount") }

func entriesIn(text string) (entries []entry) {
	for line := range strings.Lines(text) {
		if e, ok := parseEntry(line); ok {
			entries = append(entries, e)
		}
	}
	return entries
}

// linesOf returns the lines whose entries are the chosen ones.
func linesOf(text string, chosen func(entry) bool) string {
	return texts.Terminated(texts.EditLines(text, func(line string) string {
		if e, ok := parseEntry(line); ok && chosen(e) {
			return line
		}
		return ""
	}))
}

// replaceLines puts lines in place of the chosen entries. New ones go before any mount inside theirs, since mount -a goes by the order.
func replaceLines(text string, chosen func(entry) bool, lines string) string {
	isNew := linesOf(text, chosen) == ""
	added, _ := parseEntry(lines)
	text = texts.EditLines(text, func(line string) (edited string) {
		switch e, ok := parseEntry(line); {
		case ok && chosen(e):
			edited, lines = lines, ""
		case ok && isNew && isBeneath(e.point, added.point):
			edited, lines = lines+line, ""
		default:
			edited = line
		}
		return edited
	})
	if lines == "" {
		return text
	}
	return texts.Terminated(text) + lines
}

func isBeneath(at, dir string) bool {
	return at != dir && strings.HasPrefix(at, strings.TrimSuffix(dir, "/")+"/")
}
