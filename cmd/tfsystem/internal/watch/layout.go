package watch

import (
	"fmt"
	"strings"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

const (
	// maxNotes bounds each list on a tall screen.
	maxNotes = 8
	// maxRollouts bounds those that are listed.
	maxRollouts = 3
	maxBar      = 50
	// Below wideColumns, a note leaves out its thing to keep its reason.
	wideColumns = 70
)

type section struct {
	title string
	style style
	notes []progress.Note
	// hosts, if set, counts all that belong in it.
	hosts int
	// shown is how many of the notes there is room for.
	shown int
}

// layOut returns at least one line and at most rows.
func (f frame) layOut(columns, rows int) [][]span {
	color, status := f.color(), "running "+output.RoughDuration(f.elapsed())
	if !f.Active {
		status = f.ending()
	}
	lines := [][]span{{bold.of(f.title()), color.of("  " + status), faint.of("  " + f.origin())}}
	if f.others > 0 {
		lines = append(lines, []span{faint.of(fmt.Sprintf("Other runs in progress: %d. Pick one with --run.", f.others))})
	}
	lines = append(lines, nil)
	most := max(f.Reads.Total, f.Changes.Total)
	figures := len(fraction(summary.Progress{Ended: most, Total: most}))
	if f.Reads.Total > 0 {
		lines = append(lines, progressBar("Reads    ", f.Reads, color, columns-figures))
	}
	if f.Changes.Total > 0 {
		lines = append(lines, append(progressBar("Changes  ", f.Changes, color, columns-figures), plain.of(f.removals())))
	}
	lines = append(lines, f.hostLines(columns)...)
	lines = append(lines, f.rolloutLines()...)

	sections := []*section{
		{title: "Failed", style: red, notes: f.Failures, hosts: f.Hosts[progress.Failed]},
		{title: "Not reached", style: yellow, notes: f.Unreached, hosts: f.Hosts[progress.CutShort] + f.Hosts[progress.NotReached]},
		{title: "Drifted", style: yellow, notes: f.Drifts, hosts: f.Hosts[progress.Drifted]},
		{title: "Waiting", style: yellow, notes: f.Waits},
		{title: "Slowest", notes: f.Slowest[:min(maxLines, len(f.Slowest))]},
	}
	shareRows(sections, rows-len(lines))
	for _, s := range sections {
		if s.shown < s.hosts {
			s.title = withCommas.Sprintf("%s (first %d of %d)", s.title, s.shown, s.hosts)
		}
	}
	lines = append(lines, sectionLines(sections, columns)...)
	return lines[:min(len(lines), rows)]
}

// color is green only for a run that has ended with nothing left to do.
func (f frame) color() style {
	switch {
	case f.Active:
		return blue
	case f.State == summary.Failed:
		return red
	case f.Hosts[progress.Drifted] > 0:
		return yellow
	}
	return green
}

func (f frame) rolloutLines() (lines [][]span) {
	for _, rollout := range f.Rollouts[:min(maxRollouts, len(f.Rollouts))] {
		color := red
		if rollout.State == progress.RolloutRunning {
			color = blue
		}
		lines = append(lines, []span{plain.of("Rollout  "), color.of(stateOf(rollout)), plain.of(pauseOf(rollout)), faint.of("  " + rollout.Thing.Name)})
	}
	if more := len(f.Rollouts) - maxRollouts; more > 0 {
		lines = append(lines, []span{faint.of(fmt.Sprintf("         and %d more", more))})
	}
	return lines
}

func progressBar(label string, count summary.Progress, color style, columns int) []span {
	percent := fmt.Sprintf("%3d%%  ", 100*count.Ended/count.Total)
	line := []span{plain.of(label)}
	if length := min(maxBar, columns-len(label)-len(percent)-1); length > 0 {
		full := length * count.Ended / count.Total
		line = append(line, color.of(strings.Repeat("━", full)), faint.of(strings.Repeat("─", length-full)+" "))
	}
	return append(line, bold.of(percent), plain.of(fraction(count)))
}

// hostLines wraps, so that no count is cut off.
func (f frame) hostLines(columns int) [][]span {
	const label = "Hosts  "
	lines, used := [][]span{{plain.of(label)}}, len(label)
	for _, hosts := range f.hostCounts() {
		color, text := hosts.style, "  "+hosts.String()
		switch {
		case hosts.count == 0:
			color = faint
		case color == green && f.color() != green:
			color = plain
		}
		used += len(text)
		if used > columns {
			lines = append(lines, []span{plain.of(strings.Repeat(" ", len(label)))})
			used = len(label) + len(text)
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], color.of(text))
	}
	return lines
}

// shareRows lets the sections take a note each in turn. The first costs a gap and a title too.
func shareRows(sections []*section, rows int) {
	for turn := range maxNotes {
		for _, s := range sections {
			cost := 1
			if turn == 0 {
				cost = 3
			}
			if s.shown == turn && turn < len(s.notes) && cost <= rows {
				s.shown, rows = turn+1, rows-cost
			}
		}
	}
}

func sectionLines(sections []*section, columns int) (lines [][]span) {
	var hosts, things int
	for _, s := range sections {
		for _, note := range s.notes[:s.shown] {
			hosts = min(columns/3, max(hosts, columnsOf(plain.of(note.Host).text)))
			things = min(columns/4, max(things, columnsOf(plain.of(note.Thing.Name).text)))
		}
	}
	gap := plain.of("  ")
	for _, s := range sections {
		if s.shown > 0 {
			lines = append(lines, nil, []span{bold.of(s.title)})
		}
		for _, note := range s.notes[:s.shown] {
			line := []span{gap, s.style.of(note.Host).padded(hosts), gap}
			if columns >= wideColumns {
				line = append(line, faint.of(note.Thing.Name).padded(things), gap)
			}
			if note.Took > 0 {
				line = append(line, plain.of(fmt.Sprintf("%5s  ", output.RoughDuration(note.Took))))
			}
			if note.Text != "" {
				line = append(line, plain.of(reasonOf(note)))
			}
			lines = append(lines, line)
		}
	}
	return lines
}
