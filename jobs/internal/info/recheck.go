package info

import (
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/recheck"
)

// Recheck is the kind of a recheck.Batch. The worker observes one itself, since that takes the other kinds and the pool's key.
var Recheck = jobs.Custom(func(context.Context, jobs.Job, schemas.Action, recheck.Batch) (jobs.Report, error) {
	return jobs.Report{}, schemas.Failf(schemas.CodeInvalid, "a recheck can only be observed")
})
