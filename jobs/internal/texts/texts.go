// Package texts has the steps that kinds share in reading what a host prints, and in editing its files.
package texts

import (
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/lists"
)

// Significant returns the lines that are neither blank nor comments, trimmed.
func Significant(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// Rows splits each line at a separator, and leaves out those with another number of fields.
func Rows(text, separator string, width int) (rows [][]string) {
	for line := range strings.SplitSeq(text, "\n") {
		if row := strings.Split(line, separator); len(row) == width {
			rows = append(rows, row)
		}
	}
	return rows
}

// NulEnded splits names that each end in a NUL. What follows the last is no whole name.
func NulEnded(text string) []string {
	names := strings.Split(text, "\x00")
	return names[:len(names)-1]
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\043`, "#", `\054`, ",", `\134`, `\`)

// UnescapeMount decodes a field of Linux's tables of mounts.
func UnescapeMount(field string) string { return mountEscapes.Replace(field) }

// EditLines replaces each line, with its ending, by what edit returns.
func EditLines(text string, edit func(line string) string) string {
	return strings.Join(lists.Map(slices.Collect(strings.Lines(text)), edit), "")
}

// Terminated gives the last line an ending if it lacks one.
func Terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
