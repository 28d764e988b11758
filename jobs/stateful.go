package jobs

import (
	"context"

	"terraform.local/tfsystem/schemas"
)

// Steps are the two functions of a Convergent kind.
type Steps[Spec schemas.Spec, State any] interface {
	Observe(ctx context.Context, job Job, spec Spec) (State, error)
	Converge(ctx context.Context, job Job, spec Spec, found State) error
}

// Stateful is Convergent for a kind whose steps pass on what they have learnt, such as the answer of a server. Each job gets its own from begin.
func Stateful[Spec schemas.Spec, State any](begin func() Steps[Spec, State]) Kind {
	return Custom(func(ctx context.Context, job Job, action schemas.Action, spec Spec) (Report, error) {
		steps := begin()
		return Convergent(steps.Observe, steps.Converge).do(ctx, job, action, spec)
	})
}
