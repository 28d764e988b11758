package main

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

// This file has the words that the screen and the plain lines share. None of them is escaped yet.

var withCommas = message.NewPrinter(language.English)

func (f watchFrame) title() string {
	if f.ID == "" {
		return "Jobs without a run"
	}
	return "Run " + f.ID
}

func (f watchFrame) origin() string {
	origin := strings.Trim(f.User+"@"+f.Machine, "@")
	return strings.TrimSpace(origin + " " + f.Dir)
}

func (f watchFrame) elapsed() time.Duration {
	if f.Active {
		return max(f.now.Sub(f.Started), f.Last.Sub(f.Started))
	}
	return f.Last.Sub(f.Started)
}

func fraction(count progress.Count) string {
	return withCommas.Sprintf("%d/%d", count.Ended, count.Total)
}

// reasonOf is a note's text, and how many more jobs it stands for.
func reasonOf(note progress.Note) string {
	if note.More > 0 {
		return fmt.Sprintf("%s (and %d more)", note.Text, note.More)
	}
	return note.Text
}

func roughly(length time.Duration) string {
	switch {
	case length < time.Second:
		return length.Round(time.Millisecond).String()
	case length < 10*time.Second:
		return fmt.Sprintf("%.1fs", length.Seconds())
	}
	return length.Round(time.Second).String()
}
