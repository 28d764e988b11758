package watch

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

// A frame is one moment of a run. Its methods give the words that both displays use, not yet escaped.
type frame struct {
	progress.Overview
	now time.Time
	// fresh are the failures that no earlier frame had.
	fresh []progress.Note
	// others counts the other runs that are under way.
	others int
}

var withCommas = message.NewPrinter(language.English)

func (f frame) title() string {
	if f.ID == "" {
		return "Jobs without a run"
	}
	return "Run " + f.ID
}

func (f frame) origin() string { return strings.TrimSpace(f.Who() + " " + f.Dir) }

func (f frame) elapsed() time.Duration {
	if f.Active {
		return max(f.now.Sub(f.Started), f.Length())
	}
	return f.Length()
}

func fraction(count summary.Progress) string {
	return withCommas.Sprintf("%d/%d", count.Ended, count.Total)
}

// reasonOf is a note's text, and how many more jobs it stands for.
func reasonOf(note progress.Note) string {
	if note.More > 0 {
		return fmt.Sprintf("%s (and %d more)", note.Text, note.More)
	}
	return note.Text
}
