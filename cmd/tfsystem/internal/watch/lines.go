package watch

import (
	"fmt"
	"time"

	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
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
	// counts and waits are what was printed last, at printed. concluded says that the run's result is printed.
	counts    string
	waits     map[progress.Note]bool
	printed   time.Time
	concluded bool
}

func (l *lineDisplay) print(format string, args ...any) {
	l.out.Line("%s %s", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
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
		l.print("failed: %s: %s: %s", note.Host, note.Thing, reasonOf(note))
	}
	if !frame.Active {
		l.close()
		return
	}
	l.concluded = false
	if frame.now.Sub(l.printed) >= lineInterval {
		l.printed = frame.now
		l.printCounts()
		l.printWaits()
	}
}

func (l *lineDisplay) printCounts() {
	f := l.frame
	counts := withCommas.Sprintf("reads %s, changes %s; hosts: %d done, %d running, %d failed",
		fraction(f.Reads), fraction(f.Changes), f.Hosts.Done, f.Hosts.Running, f.Hosts.Failed)
	if f.Hosts.Waiting > 0 {
		counts += withCommas.Sprintf(", %d without a worker", f.Hosts.Waiting)
	}
	if counts != l.counts {
		l.counts = counts
		l.print("%s", counts)
	}
}

func (l *lineDisplay) printWaits() {
	waits := map[progress.Note]bool{}
	for _, note := range l.frame.Waits[:min(maxLines, len(l.frame.Waits))] {
		same := progress.Note{Host: note.Host, Thing: note.Thing, Text: note.Text}
		waits[same] = true
		if !l.waits[same] {
			l.print("waiting %s: %s: %s: %s", output.RoughDuration(note.Took), note.Host, note.Thing, reasonOf(note))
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
	for _, note := range l.frame.Slowest[:min(maxLines, len(l.frame.Slowest))] {
		l.print("slowest: %s: %s: %s", note.Host, note.Thing, output.RoughDuration(note.Took))
	}
	if !l.frame.Active {
		l.print("idle after %s", output.RoughDuration(l.frame.elapsed()))
	}
}
