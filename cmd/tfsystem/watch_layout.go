package main

import (
	"fmt"
	"strings"

	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

const (
	// maxWatchNotes bounds each list on a tall screen.
	maxWatchNotes = 8
	maxBar        = 50
	// Below roomyColumns, a note leaves out its thing to keep its reason.
	roomyColumns = 70
)

type watchSection struct {
	title string
	ink   ink
	notes []progress.Note
	// shown is how many of the notes there is room for.
	shown int
}

// layOut returns at least one line and at most rows.
func (f watchFrame) layOut(columns, rows int) [][]phrase {
	status := blueInk.write("  running " + roughly(f.elapsed()))
	if !f.Active {
		status = plainInk.write("  idle after " + roughly(f.elapsed()))
	}
	lines := [][]phrase{{boldInk.write(f.title()), status, faintInk.write("  " + f.origin())}}
	if f.others > 0 {
		lines = append(lines, []phrase{faintInk.write(fmt.Sprintf("Other runs under way: %d. Pick one with --run.", f.others))})
	}
	lines = append(lines, nil)
	most := max(f.Reads.Total, f.Changes.Total)
	figures := len(fraction(progress.Count{Ended: most, Total: most}))
	if f.Reads.Total > 0 {
		lines = append(lines, progressBar("Reads    ", f.Reads, columns-figures))
	}
	if f.Changes.Total > 0 {
		lines = append(lines, progressBar("Changes  ", f.Changes, columns-figures))
	}
	lines = append(lines, f.hostLines(columns)...)

	sections := []*watchSection{
		{title: "Failed", ink: redInk, notes: f.Failures},
		{title: "Waiting", ink: yellowInk, notes: f.Waits},
		{title: "Slowest", notes: f.Slowest[:min(maxWatchLines, len(f.Slowest))]},
	}
	shareRows(sections, rows-len(lines))
	if shown := sections[0].shown; shown < f.Hosts.Failed {
		sections[0].title = withCommas.Sprintf("Failed (first %d of %d)", shown, f.Hosts.Failed)
	}
	lines = append(lines, sectionLines(sections, columns)...)
	return lines[:min(len(lines), rows)]
}

func progressBar(label string, count progress.Count, columns int) []phrase {
	percent := fmt.Sprintf("%3d%%  ", 100*count.Ended/count.Total)
	line := []phrase{plainInk.write(label)}
	if length := min(maxBar, columns-len(label)-len(percent)-1); length > 0 {
		full, color := length*count.Ended/count.Total, blueInk
		if count.Ended == count.Total {
			color = greenInk
		}
		line = append(line, color.write(strings.Repeat("━", full)), faintInk.write(strings.Repeat("─", length-full)+" "))
	}
	return append(line, boldInk.write(percent), plainInk.write(fraction(count)))
}

// hostLines wraps, so that no count is cut off.
func (f watchFrame) hostLines(columns int) [][]phrase {
	const label = "Hosts  "
	lines, used := [][]phrase{{plainInk.write(label)}}, len(label)
	add := func(color ink, count int, what string) {
		if count == 0 {
			color = faintInk
		}
		text := withCommas.Sprintf("  %d %s", count, what)
		if used += len(text); used > columns {
			lines, used = append(lines, []phrase{plainInk.write(strings.Repeat(" ", len(label)))}), len(label)+len(text)
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], color.write(text))
	}
	add(greenInk, f.Hosts.Done, "done")
	add(blueInk, f.Hosts.Running, "running")
	add(redInk, f.Hosts.Failed, "failed")
	if f.Hosts.Waiting > 0 {
		add(yellowInk, f.Hosts.Waiting, "without a worker")
	}
	return lines
}

// shareRows lets the sections take a note each in turn. The first costs a gap and a title too.
func shareRows(sections []*watchSection, rows int) {
	for turn := range maxWatchNotes {
		for _, section := range sections {
			cost := 1
			if turn == 0 {
				cost = 3
			}
			if section.shown == turn && turn < len(section.notes) && cost <= rows {
				section.shown, rows = turn+1, rows-cost
			}
		}
	}
}

func sectionLines(sections []*watchSection, columns int) (lines [][]phrase) {
	var hosts, things int
	for _, section := range sections {
		for _, note := range section.notes[:section.shown] {
			hosts = min(columns/3, max(hosts, columnsOf(plainInk.write(note.Host).text)))
			things = min(columns/4, max(things, columnsOf(plainInk.write(note.Thing.String()).text)))
		}
	}
	gap := plainInk.write("  ")
	for _, section := range sections {
		if section.shown > 0 {
			lines = append(lines, nil, []phrase{boldInk.write(section.title)})
		}
		for _, note := range section.notes[:section.shown] {
			line := []phrase{gap, section.ink.write(note.Host).padded(hosts), gap}
			if columns >= roomyColumns {
				line = append(line, faintInk.write(note.Thing.String()).padded(things), gap)
			}
			if note.Took > 0 {
				line = append(line, plainInk.write(fmt.Sprintf("%5s  ", roughly(note.Took))))
			}
			if note.Text != "" {
				line = append(line, plainInk.write(reasonOf(note)))
			}
			lines = append(lines, line)
		}
	}
	return lines
}
