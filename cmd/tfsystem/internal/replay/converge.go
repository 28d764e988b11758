package replay

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/listing"
	"terraform.local/tfsystem/schemas"
)

// task is a step that is still due, or has been tried. With trigger, it also restarts or reloads.
type task struct {
	state.Step
	due, trigger bool
	failure      *schemas.Failure
}

// converge goes through the steps, and again through those that failed while that changes anything:
// a thing's latest spec may need what first appeared after it.
func (r *replayer) converge(ctx context.Context, steps []state.Step) (err error) {
	var tasks []*task
	for _, step := range steps {
		tasks = append(tasks, &task{Step: step, due: !step.Repeat})
	}
	for changed := true; changed && err == nil; {
		changed, err = r.round(ctx, tasks)
	}
	for _, t := range tasks {
		if t.failure == errContentNotKept {
			r.report.add(stepMissing, t.Step, t.failure.Message)
		} else if t.failure != nil {
			r.report.add(stepFailed, t.Step, strings.TrimSpace(t.failure.Message+"\n"+t.failure.Detail))
		}
	}
	return err
}

func (r *replayer) round(ctx context.Context, tasks []*task) (changed bool, _ error) {
	for _, t := range tasks {
		// A restart is needed only after an earlier change.
		if changed && len(t.Triggers) > 0 {
			t.due, t.trigger = true, true
		}
		if !t.due {
			continue
		}
		result, err := r.perform(ctx, schemas.Converge, t.Step, t.trigger)
		if err != nil {
			return changed, err
		}
		// A command that has failed may have done half of its work.
		t.failure, t.due = result.Failure, result.Failure != nil && t.Verb != schemas.Runs
		switch {
		case result.Failure != nil:
		case result.Status == schemas.Changed:
			changed = true
			r.report.add(stepChanged, t.Step, t.describe(result.Drift))
		case !t.Repeat:
			r.report.add(stepSame, t.Step, "")
		}
	}
	return changed, nil
}

func (t *task) describe(drift []schemas.Drift) string {
	switch {
	case t.Verb == schemas.Runs:
		return listing.SummarizeSpec(t.Spec, "")
	case t.Verb == schemas.Removes:
		return "removed"
	case slices.Equal(drift, []schemas.Drift{schemas.DriftMissing}):
		return "created"
	case len(drift) == 0 && t.trigger:
		return strings.Join(t.Triggers, ", ")
	}
	return schemas.JoinDrift(drift, ", ")
}
