package main

import (
	"fmt"
	"io"
	"time"

	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

const (
	// watchLineInterval is the least time between two lines of progress, and between two reports of waits.
	watchLineInterval = 2 * time.Second
	// maxWatchLines bounds each report of waits, and of the slowest hosts.
	maxWatchLines = 5
)

// watchLines tells what has changed, for a log.
type watchLines struct {
	out     io.Writer
	err     error
	awaited string

	frame *watchFrame
	// counts and waits are what was printed last, at printed. summed says that the frame's result has been.
	counts  string
	waits   map[progress.Note]bool
	printed time.Time
	summed  bool
}

func (l *watchLines) print(format string, args ...any) {
	if l.err == nil {
		_, l.err = fmt.Fprintln(l.out, time.Now().Format(time.TimeOnly), escapeUnprintable(fmt.Sprintf(format, args...), goEscape))
	}
}

func (l *watchLines) await(what string) error {
	if l.awaited != what {
		l.awaited = what
		l.print("%s", what)
	}
	return l.err
}

func (l *watchLines) show(frame watchFrame) error {
	if l.frame == nil || l.frame.ID != frame.ID {
		_ = l.close() // Its error stays.
		l.print("%s %s", frame.title(), frame.origin())
		*l = watchLines{out: l.out, err: l.err}
	}
	l.frame = &frame
	for _, note := range frame.fresh {
		l.print("failed: %s: %s: %s", note.Host, note.Thing, reasonOf(note))
	}
	if !frame.Active {
		return l.close()
	}
	if l.summed = false; frame.now.Sub(l.printed) >= watchLineInterval {
		l.printed = frame.now
		l.printCounts()
		l.printWaits()
	}
	return l.err
}

func (l *watchLines) printCounts() {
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

func (l *watchLines) printWaits() {
	waits := map[progress.Note]bool{}
	for _, note := range l.frame.Waits[:min(maxWatchLines, len(l.frame.Waits))] {
		same := progress.Note{Host: note.Host, Thing: note.Thing, Text: note.Text}
		if waits[same] = true; !l.waits[same] {
			l.print("waiting %s: %s: %s: %s", roughly(note.Took), note.Host, note.Thing, reasonOf(note))
		}
	}
	l.waits = waits
}

func (l *watchLines) close() error {
	if l.frame == nil || l.summed {
		return l.err
	}
	l.summed = true
	l.printCounts()
	for _, note := range l.frame.Slowest[:min(maxWatchLines, len(l.frame.Slowest))] {
		l.print("slowest: %s: %s: %s", note.Host, note.Thing, roughly(note.Took))
	}
	if !l.frame.Active {
		l.print("idle after %s", roughly(l.frame.elapsed()))
	}
	return l.err
}
