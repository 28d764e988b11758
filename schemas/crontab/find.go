package crontab

import (
	"slices"
	"strings"
)

// ansibleLabel starts the comment with which Ansible names the entry on the next line.
const ansibleLabel = "#Ansible: "

// Copy is a place at which a table has an entry.
type Copy struct {
	// First and Last are the indexes of its lines. There are two if Ansible has named it.
	First, Last int
	// Line is without its ending. That of Ansible is in the form which ours would have, so that the two compare.
	Line string
}

// Find lists the copies of an entry among the lines of a table.
func (e Entry) Find(lines []string) (copies []Copy) {
	for n, line := range lines {
		line = strings.TrimRight(line, "\r\n")
		found := Copy{First: n, Last: n, Line: line}
		if n > 0 && strings.TrimRight(lines[n-1], "\r\n") == ansibleLabel+e.Name {
			found.First--
		}
		switch {
		case e.Labels(line):
			copies = append(copies, found)
		case found.First < n && strings.IndexAny(strings.TrimLeft(line, " \t"), "0123456789*@") == 0 && !strings.Contains(line, labelStart):
			schedule, user, task := e.split(line)
			words := slices.DeleteFunc([]string{schedule, user, task, e.label()}, func(word string) bool { return word == "" })
			found.Line = strings.Join(words, " ")
			copies = append(copies, found)
		}
	}
	return copies
}

// Replace puts a text in the place of the first copy, or else at the end, and drops the other copies.
func (e Entry) Replace(table, text string) string {
	lines := slices.Collect(strings.Lines(table))
	for _, found := range e.Find(lines) {
		lines[found.First] = ""
		lines[found.Last], text = text, ""
	}
	return strings.Join(lines, "") + text
}
