package command

import (
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Rollout runs a kinds.Rollout. The record counts it as a change, and that is all.
var Rollout = jobs.Once(schemas.Converge, func(ctx context.Context, job jobs.Job, _ kinds.Rollout) (report jobs.Report, err error) {
	if job.Forgo != nil {
		_, err = job.Forgo(ctx) // No command is to come.
	}
	return jobs.Report{Before: kinds.RolloutState{}, Changed: true}, err
})
