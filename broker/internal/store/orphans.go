package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// endOrphanedJobs gives every queued job an outcome without running it. It is for
// an embedded queue that has no worker: nobody waits for those jobs any more.
func endOrphanedJobs(ctx context.Context, conn *natsconn.Conn) error {
	info, err := conn.Jobs.Info(ctx)
	if err != nil || info.State.Msgs == 0 {
		return err
	}
	next := info.State.FirstSeq
	for message, err := range conn.Walk(ctx, conn.Jobs, wire.JobsPrefix+">", next) {
		if err != nil {
			return err
		}
		job, _ := wire.ParseJob(message.Subject, message.Sequence, message.Data) // A malformed one ends like the rest.
		if err := endOrphanedJob(ctx, conn, &job); err != nil {
			return err
		}
		next = message.Sequence + 1
	}
	// The outcomes must last before their jobs go.
	if err := conn.Sync(); err != nil {
		return err
	}
	return conn.Jobs.Purge(ctx, jetstream.WithPurgeSequence(next))
}

func endOrphanedJob(ctx context.Context, conn *natsconn.Conn, job *schemas.Job) error {
	claim, err := conn.FindEvent(ctx, job, schemas.Claimed)
	if err != nil {
		return err
	}
	failure := schemas.Failf(schemas.CodeCanceled, "the provider ended before this job changed anything")
	if claim != nil {
		failure = schemas.Failf(schemas.CodeUnknown, "the provider ended while this job ran, so it may have taken effect; check the host")
	}
	event := wire.NewEvent(job, schemas.Finished, "")
	event.Outcome = &schemas.Outcome{Status: schemas.Failed, Failure: failure}
	if err := conn.Record(ctx, job, &event, claim != nil); !errors.Is(err, natsconn.ErrConflict) {
		return err
	}
	return nil
}
