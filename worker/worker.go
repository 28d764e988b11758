// Package worker runs jobs on hosts.
package worker

import (
	"context"
	"errors"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
)

// Run works on the queue until ctx ends.
func Run(context.Context, *broker.Queue, []jobs.Kind) error { return errors.ErrUnsupported }
