package worker

import (
	"context"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/recheck"
	"terraform.local/tfsystem/worker/internal/remote"
)

// openedBatch is a batch whose specs have been opened, once for all the hosts that share it.
type openedBatch struct {
	recheck.Batch
	// specs is nil for a thing that this worker cannot read.
	specs []schemas.Spec
}

// decode is that of the job's kind, which also opens the things of a batch.
func (e *execution) decode(encoded []byte) (schemas.Spec, error) {
	spec, err := e.kind.Decode(encoded)
	batch, isBatch := spec.(recheck.Batch)
	if err != nil || !isBatch {
		return spec, err
	}
	opened := openedBatch{batch, make([]schemas.Spec, len(batch.Things))}
	for i, thing := range batch.Things {
		kind, known := e.kinds[thing.Kind]
		if !known || kind.RunsOnce {
			continue
		}
		if kept, err := e.queue.OpenKept(thing.Spec, thing.Amendment); err == nil {
			if spec, err := kind.Decode(kept); err == nil {
				opened.specs[i] = spec
			}
		}
	}
	return opened, nil
}

// lookAtAll looks at all things of a batch at once. It gives no reasons: whoever wants one sends the thing as a job of its own.
func (e *execution) lookAtAll(ctx context.Context, batch openedBatch, newHost func() *remote.Host) (jobs.Report, error) {
	leave, err := e.surveys.take(ctx, len(batch.specs))
	if err != nil {
		return jobs.Report{}, err
	}
	defer leave()
	limit := surveyTimeout
	if deadline, has := ctx.Deadline(); has {
		limit = min(limit, time.Until(deadline)/2) // One thing that hangs must not fail the others.
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	same := make([]bool, len(batch.specs))
	probeAll(len(same), func(i int) {
		if spec := batch.specs[i]; spec != nil {
			_, _, same[i] = e.look(bounded, newHost(), batch.Things[i].ResourceID, spec)
		}
	})
	return jobs.Report{Before: recheck.BatchState{Same: same}}, ctx.Err()
}
