package command

import (
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

// Rollout runs a kinds.Rollout.
var Rollout = jobs.Noted[kinds.Rollout, kinds.RolloutState]()
