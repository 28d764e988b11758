package jobs

import (
	"context"

	"terraform.local/tfsystem/schemas"
)

// Annotating is Convergent for a kind whose converge may learn something that no later look can see, such as what the
// user is to be warned of. It returns a function that adds this to the final state.
func Annotating[Spec schemas.Spec, State any](
	observe func(context.Context, Job, Spec) (State, error),
	converge func(context.Context, Job, Spec, State) (annotate func(*State), err error),
) Kind {
	return Custom(func(ctx context.Context, job Job, action schemas.Action, spec Spec) (Report, error) {
		var annotate func(*State)
		report, err := Convergent(observe, func(ctx context.Context, job Job, spec Spec, found State) (err error) {
			annotate, err = converge(ctx, job, spec, found)
			return err
		}).do(ctx, job, action, spec)
		if after, looked := report.After.(State); looked && annotate != nil {
			annotate(&after)
			report.After = after
		}
		return report, err
	})
}
