package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"terraform.local/tfsystem/broker/history/state"
)

// stepResult is what became of a step of a replay.
type stepResult string

const (
	stepChanged stepResult = "changed"
	stepDiffers stepResult = "differs"
	stepSame    stepResult = "same"
	stepUnknown stepResult = "unknown"
	stepMissing stepResult = "missing"
	stepSkipped stepResult = "skipped"
	stepExtra   stepResult = "extra"
	stepFailed  stepResult = "failed"
)

// replayReport prints each step as it ends, and so in columns of a fixed width.
type replayReport struct {
	out    io.Writer
	json   *listing
	counts map[stepResult]int
	// unwritten stops no replay halfway.
	unwritten error
}

func newReplayReport(out io.Writer, asJSON bool) *replayReport {
	report := &replayReport{out: out, counts: map[stepResult]int{}}
	if asJSON {
		report.json = newListing(out, true)
	}
	return report
}

func (r *replayReport) add(result stepResult, step state.Step, detail string) {
	r.counts[result]++
	var err error
	if r.json != nil {
		err = cmp.Or(r.json.add(struct {
			Result stepResult `json:"result"`
			Kind   string     `json:"kind"`
			Key    string     `json:"key"`
			Detail string     `json:"detail,omitempty"`
		}{result, step.Kind, step.Key, detail}), r.json.flush())
	} else if result != stepSame {
		text := escapeUnprintable(fmt.Sprintf("%-8s %-11s %s", result, step.Kind, step.Key), goEscape)
		separator := ": "
		for line := range strings.Lines(detail) {
			text += separator + escapeUnprintable(strings.TrimSuffix(line, "\n"), goEscape)
			separator = "\n    "
		}
		_, err = fmt.Fprintln(r.out, text)
	}
	r.unwritten = cmp.Or(r.unwritten, err)
}

func (r *replayReport) summary(applied bool) string {
	lead := stepDiffers
	if applied {
		lead = stepChanged
	}
	var counts []string
	for _, result := range []stepResult{lead, stepSame, stepUnknown, stepMissing, stepSkipped, stepExtra, stepFailed} {
		if r.counts[result] > 0 || result == lead {
			counts = append(counts, fmt.Sprintf("%s: %d", result, r.counts[result]))
		}
	}
	text := strings.Join(counts, ", ")
	if r.counts[stepSkipped] > 0 {
		text += "\nCommands are replayed only with --commands."
	}
	if r.counts[stepExtra] > 0 {
		text += "\nWhat is extra is removed only with --delete."
	}
	if !applied && r.counts[stepDiffers]+r.counts[stepUnknown] > 0 {
		text += "\nNothing was changed; add --apply for that."
	}
	return text
}

func (r *replayReport) err() error {
	if failed := r.counts[stepFailed]; failed > 0 {
		return fmt.Errorf("%d of the steps failed; mend the cause, and replay again", failed)
	}
	return r.unwritten
}
