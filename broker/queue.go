package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas"
)

// Queue is a worker's side of the broker.
type Queue struct {
	link *link
	// key opens jobs; pool protects what the log keeps of them.
	key    *xkey
	pool   *poolKey
	worker string

	specs    shelf[openedSpec]
	accesses shelf[schemas.Access]
	archive  archive
}

func newQueue(link *link, key *xkey, pool *poolKey) *Queue {
	machine, _ := os.Hostname()
	return &Queue{
		link: link, key: key, pool: pool, worker: fmt.Sprintf("%s/%d", machine, os.Getpid()),
		archive: archive{bucket: link.content, key: pool},
	}
}

// Serve calls take with each job, in the order of the queue, until ctx ends or
// the queue fails. take must not block, and must see to it that the job is
// finished, even after Serve has returned and so canceled it.
func (q *Queue) Serve(ctx context.Context, take func(*Delivery)) error {
	serving, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(q.link.alive, stop)()
	err := q.consume(serving, take)
	if ctx.Err() != nil {
		return nil
	}
	if cause := context.Cause(q.link.alive); cause != nil {
		return cause
	}
	err = fmt.Errorf("taking jobs from the queue: %w", err)
	q.link.fail(err)
	return err
}

func (q *Queue) consume(ctx context.Context, take func(*Delivery)) error {
	batches := newBatches(ctx)
	cancellations, err := q.link.conn.Subscribe(cancelSubject, func(message *nats.Msg) {
		var request cancellation
		if json.Unmarshal(message.Data, &request) == nil && request.Batch != "" {
			batches.cancel(request.Batch)
		}
	})
	if err != nil {
		return err
	}
	defer cancellations.Unsubscribe() //nolint:errcheck // It fails only once the link is gone.
	consumer, err := q.link.takeJobs(ctx)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(pullBytes), jetstream.PullExpiry(pullExpiry))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		message, err := nextMessage(ctx, messages)
		if err != nil {
			return err
		}
		metadata, err := message.Metadata()
		if err != nil {
			return err
		}
		job, refusal := parseJob(message.Subject(), metadata.Sequence.Stream, message.Data())
		delivery := q.newDelivery(job, message, batches)
		if refusal != nil {
			delivery.Finish(Ending{Err: refusal})
		} else {
			take(delivery)
		}
	}
}

// parseJob returns, beside an error too, enough of a job to record its outcome.
func parseJob(subject string, sequence uint64, data []byte) (job schemas.Job, refusal error) {
	err := json.Unmarshal(data, &job)
	switch {
	case job.Version > schemas.Version:
		err = fmt.Errorf("it is of version %d and this worker knows %d; upgrade the worker", job.Version, schemas.Version)
	case err != nil:
	case job.Version < 1, job.ID == "", job.Target.Host == "":
		err = errors.New("it needs a version, an id and a target.host")
	case job.Action != schemas.Observe && job.Action != schemas.Converge:
		err = fmt.Errorf("its action must be %s or %s", schemas.Observe, schemas.Converge)
	}
	if err == nil {
		return job, nil
	}
	job.ID = cmp.Or(job.ID, fmt.Sprintf("message-%d", sequence))
	job.Target.Host = cmp.Or(job.Target.Host, lastToken(subject))
	return job, schemas.Failf(schemas.CodeInvalid, "the job is refused: %v", err)
}
