package broker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas"
)

// endLeftovers gives every queued job an outcome without running it. It is for
// an embedded queue that has no worker: nobody waits for those jobs any more.
func (l *link) endLeftovers(ctx context.Context) error {
	info, err := l.jobs.Info(ctx)
	if err != nil || info.State.Msgs == 0 {
		return err
	}
	for next := info.State.FirstSeq; ; {
		message, err := l.jobs.GetMsg(ctx, next, jetstream.WithGetMsgSubject(jobsPrefix+">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			// The outcomes must last before their jobs go.
			if err := l.sync(); err != nil {
				return err
			}
			return l.jobs.Purge(ctx, jetstream.WithPurgeSequence(next))
		}
		if err != nil {
			return err
		}
		job, _ := parseJob(message.Subject, message.Sequence, message.Data) // A malformed one ends like the rest.
		if err := l.endLeftover(ctx, &job); err != nil {
			return err
		}
		next = message.Sequence + 1
	}
}

func (l *link) endLeftover(ctx context.Context, job *schemas.Job) error {
	claim, err := l.findEvent(ctx, job, schemas.Claimed)
	if err != nil {
		return err
	}
	failure := schemas.Failf(schemas.CodeCanceled, "the provider ended before this job changed anything")
	if claim != nil {
		failure = schemas.Failf(schemas.CodeUnknown, "the provider ended while this job ran, so it may have taken effect; check the host")
	}
	event := newEvent(job, schemas.Finished, "")
	event.Outcome = &schemas.Outcome{Status: schemas.Failed, Failure: failure}
	if err := l.record(ctx, job, &event, claim != nil); !errors.Is(err, errTaken) {
		return err
	}
	return nil
}
