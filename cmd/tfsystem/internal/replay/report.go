package replay

import (
	"fmt"
	"strings"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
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

// report prints each step as it ends, and so in columns of a fixed width. A failure to print stops no replay halfway.
type report struct {
	out    *output.Console
	asJSON bool
	counts map[stepResult]int
}

func (r *report) add(result stepResult, step state.Step, detail string) {
	r.counts[result]++
	if r.asJSON {
		r.out.JSON(struct {
			Result stepResult `json:"result"`
			Kind   string     `json:"kind"`
			Key    string     `json:"key"`
			Detail string     `json:"detail,omitempty"`
		}{result, step.Kind, step.Key, detail})
	} else if result != stepSame {
		text := output.Escape(fmt.Sprintf("%-8s %-11s %s", result, step.Kind, step.Key))
		separator := ": "
		for line := range strings.Lines(detail) {
			text += separator + output.Escape(strings.TrimSuffix(line, "\n"))
			separator = "\n    "
		}
		fmt.Fprintln(r.out, text)
	}
}

// finish prints the counts, and fails if a step did.
func (r *report) finish(applied bool) error {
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
	r.out.Note(strings.Join(counts, ", "))
	if r.counts[stepSkipped] > 0 {
		r.out.Note("Commands are replayed only with --commands.")
	}
	if r.counts[stepExtra] > 0 {
		r.out.Note("Things listed as extra are removed only with --delete.")
	}
	if !applied && r.counts[stepDiffers]+r.counts[stepUnknown] > 0 {
		r.out.Note("Nothing was changed; add --apply to make the changes.")
	}
	if failed := r.counts[stepFailed]; failed > 0 {
		return fmt.Errorf("%d of the steps failed; fix the cause, and replay again", failed)
	}
	return nil
}
