package replay

import (
	"context"
	"slices"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/lists"
)

func removes(step state.Step) bool {
	return !step.RemovesOwnPart && (step.Verb == schemas.Removes || step.Verb == schemas.Reverts)
}

func prunes(step state.Step) bool {
	return slices.ContainsFunc(catalog.Pruning(step.Kind), func(field string) bool { return step.Spec[field] != nil })
}

func withoutPruning(step state.Step) state.Step {
	unset := schemas.Fields{}
	for _, field := range catalog.Pruning(step.Kind) {
		unset[field] = nil
	}
	return step.With(unset)
}

// withoutRemovals is what a replay may do without --delete: somebody may have made a thing again by hand, and filled it.
func withoutRemovals(steps []state.Step) (rest []state.Step) {
	for _, step := range steps {
		if !removes(step) {
			rest = append(rest, withoutPruning(step))
		}
	}
	return rest
}

// listExtras reports what --delete would remove.
func (r *replayer) listExtras(ctx context.Context, steps []state.Step) error {
	for _, step := range steps {
		if step.Repeat || !removes(step) && !prunes(step) {
			continue
		}
		result, err := r.repeat(ctx, schemas.Observe, step, false)
		if err != nil {
			return err
		}
		extra := result.Drift
		if len(extra) > 0 && !removes(step) {
			rest, err := r.repeat(ctx, schemas.Observe, withoutPruning(step), false)
			if err != nil {
				return err
			}
			extra = lists.Without(extra, rest.Drift)
		}
		switch {
		case len(extra) > 0:
			r.report.add(stepExtra, step, schemas.JoinDrift(extra, ", "))
		case !removes(step): // It has been reported already.
		case result.Failure != nil:
			r.report.add(stepUnknown, step, result.Failure.Message)
		default:
			r.report.add(stepSame, step, "")
		}
	}
	return nil
}
