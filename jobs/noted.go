package jobs

import (
	"context"

	"terraform.local/tfsystem/schemas"
)

// Noted defines a kind whose work is its submitter's. The host's record counts the job as a change, and that is all.
func Noted[Spec schemas.Spec, State any]() Kind {
	return Once(schemas.Converge, func(ctx context.Context, job Job, _ Spec) (_ Report, err error) {
		if job.Forgo != nil {
			_, err = job.Forgo(ctx) // No command is to come.
		}
		var nothing State
		return Report{Before: nothing, Changed: true}, err
	})
}
