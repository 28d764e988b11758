package watch

import (
	"fmt"
	"strings"
	"time"

	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	// lineInterval is the least time between two lines of progress, and between two reports of waits.
	lineInterval = 2 * time.Second
	// maxLines bounds each report of waits, and of the slowest hosts.
	maxLines = 5
)

// lineDisplay prints what has changed, for a log.
type lineDisplay struct {
	out     *output.Console
	awaited string

	frame *frame
	// counts, rollouts and waits are what was printed last, at printed. concluded says that the run's result is printed.
	counts    string
	rollouts  map[string]bool
	waits     map[progress.Note]bool
	printed   time.Time
	concluded bool
}

func (l *lineDisplay) print(format string, args ...any) {
	l.out.Line("%s %s", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func (l *lineDisplay) printNote(label string, note progress.Note, text string) {
	l.print("%s", joinSet(": ", label, note.Host, note.Thing.Name, text))
}

func (l *lineDisplay) await(what string) {
	if l.awaited != what {
		l.awaited = what
		l.print("%s", what)
	}
}

func (l *lineDisplay) show(frame frame) {
	if l.frame == nil || l.frame.ID != frame.ID {
		l.close()
		l.print("%s %s", frame.title(), frame.origin())
		*l = lineDisplay{out: l.out}
	}
	l.frame = &frame
	for _, note := range frame.fresh {
		l.printNote("failed", note, reasonOf(note))
	}
	if !frame.Active {
		l.close()
		return
	}
	l.concluded = false
	if frame.now.Sub(l.printed) >= lineInterval {
		l.printed = frame.now
		l.printCounts()
		l.printRollouts()
		l.printWaits()
	}
}

func (l *lineDisplay) printCounts() {
	f := l.frame
	hosts := strings.Join(lists.Map(f.hostCounts(), hostCount.String), ", ")
	counts := fmt.Sprintf("reads %s, changes %s%s; hosts: %s", fraction(f.Reads), fraction(f.Changes), f.removals(), hosts)
	if counts != l.counts {
		l.counts = counts
		l.print("%s", counts)
	}
}

func (l *lineDisplay) printRollouts() {
	rollouts := map[string]bool{}
	for _, rollout := range l.frame.Rollouts {
		line := joinSet(": ", "rollout", rollout.Thing.Name, stateOf(rollout))
		rollouts[line] = true
		if !l.rollouts[line] {
			l.print("%s%s", line, pauseOf(rollout))
		}
	}
	l.rollouts = rollouts
}

func (l *lineDisplay) printWaits() {
	waits := map[progress.Note]bool{}
	for _, note := range l.frame.Waits[:min(maxLines, len(l.frame.Waits))] {
		same := progress.Note{Host: note.Host, Thing: note.Thing, Text: note.Text}
		waits[same] = true
		if !l.waits[same] {
			l.printNote("waiting "+output.RoughDuration(note.Took), note, reasonOf(note))
		}
	}
	l.waits = waits
}

func (l *lineDisplay) close() {
	if l.frame == nil || l.concluded {
		return
	}
	l.concluded = true
	l.printCounts()
	l.printRollouts()
	for _, note := range l.frame.Unreached {
		l.printNote("not reached", note, note.Text)
	}
	for _, note := range l.frame.Drifts {
		l.printNote("drifted", note, reasonOf(note))
	}
	for _, note := range l.frame.Slowest[:min(maxLines, len(l.frame.Slowest))] {
		l.printNote("slowest", note, output.RoughDuration(note.Took))
	}
	if !l.frame.Active {
		l.print("%s", l.frame.ending())
	}
}
