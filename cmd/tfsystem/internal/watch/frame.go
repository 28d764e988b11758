package watch

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
	"terraform.local/tfsystem/schemas/lists"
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

// origin is what the run is, and whose. Only a verified name is more than the client's word.
func (f frame) origin() string {
	by := f.By.Name
	if f.By.Verified {
		by += " (verified)"
	}
	actor := ""
	if f.Actor != "" {
		actor = "for " + f.Actor
	}
	return joinSet(" ", f.Operation, by, actor, f.Dir, summary.ShortCommit(f.Run.Run), summary.LabelsText(f.Run.Run))
}

// joinSet leaves out the parts that are empty.
func joinSet(separator string, parts ...string) string {
	return strings.Join(lists.Except(parts, func(part string) bool { return part == "" }), separator)
}

// ending is for a run that is not active.
func (f frame) ending() string {
	word := "idle"
	if len(f.Rollouts) > 0 {
		word = "stopped"
	}
	return word + " after " + output.RoughDuration(f.elapsed())
}

// A hostCount is how many hosts have one standing.
type hostCount struct {
	count int
	words string
	style style
}

func (c hostCount) String() string { return withCommas.Sprintf("%d %s", c.count, c.words) }

// hostCounts always has the first three.
func (f frame) hostCounts() []hostCount {
	counts := []hostCount{
		{f.Hosts[progress.Done], "done", green}, {f.Hosts[progress.Running], "running", blue}, {f.Hosts[progress.Failed], "failed", red},
	}
	for _, rare := range []hostCount{
		{f.Hosts[progress.CutShort], "cut short", red},
		{f.Hosts[progress.NotReached], "not reached", yellow},
		{f.Hosts[progress.Waiting], "waiting their turn", plain},
		{f.Hosts[progress.NoWorker], "without a worker", yellow},
		{f.Hosts[progress.Drifted], "drifted", yellow},
	} {
		if rare.count > 0 {
			counts = append(counts, rare)
		}
	}
	return counts
}

// removals follows the count of changes.
func (f frame) removals() string {
	if f.Removed == 0 {
		return ""
	}
	return withCommas.Sprintf(" (%d removed)", f.Removed)
}

func stateOf(rollout progress.Rollout) string {
	through := withCommas.Sprintf("%d of %d", rollout.Through, rollout.Hosts)
	switch rollout.State {
	case progress.RolloutStopped:
		return "stopped after " + through
	case progress.RolloutAbandoned:
		return "stopped after " + through + "; its provider has gone"
	}
	return "running, " + through
}

// pauseOf follows a rollout's state.
func pauseOf(rollout progress.Rollout) string {
	if rollout.Pause == 0 {
		return ""
	}
	return fmt.Sprintf("; next batch in %v", rollout.Pause)
}

func (f frame) elapsed() time.Duration {
	if f.Active {
		return max(f.now.Sub(f.Started), f.Length())
	}
	return f.Length()
}

func fraction(count summary.Progress) string {
	return withCommas.Sprintf("%d/%d", count.Ended, count.Total)
}

// reasonOf is a note's text, and how many more jobs it stands for. What a host said may quote a file, so it stays out of logs.
func reasonOf(note progress.Note) string {
	switch {
	case note.More > 0:
		return fmt.Sprintf("%s (and %d more)", note.Text, note.More)
	case note.Explained != "":
		return fmt.Sprintf("%s; for the reason, run tfsystem show %s", note.Text, note.Explained)
	}
	return note.Text
}
