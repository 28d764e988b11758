package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/schemas"
)

// Queue is a worker's side of the broker.
type Queue struct {
	link *link
	// key seals replies, and opens the jobs that name no key; ring opens the others.
	key  *xkey
	ring map[string]*xkey
	// pool protects what the log keeps.
	pool   *poolKey
	worker string
	// share is nil for the embedded worker, which has every host to itself.
	share *share

	specs     shelf[openedSpec]
	accesses  shelf[schemas.Access]
	resources shelf[schemas.Resource]
	archive   archive

	waitBudget *rate.Limiter
}

// newQueue takes the pool's keys newest first.
func newQueue(link *link, key *xkey, pool ...*poolKey) *Queue {
	q := &Queue{
		link: link, key: key, ring: map[string]*xkey{"": key, key.public: key}, pool: pool[0],
		worker: processName(), waitBudget: newWaitBudget(), archive: archive{bucket: link.content, key: pool[0]},
	}
	for _, key := range pool {
		q.ring[key.public] = key.xkey
	}
	return q
}

// Shared reports whether the queue is from Join: it then has other workers, and submitters on other machines.
func (q *Queue) Shared() bool { return q.share != nil }

// Status describes the worker of a shared queue.
func (q *Queue) Status() schemas.Worker { return q.share.status() }

// Close disconnects a queue from Join.
func (q *Queue) Close() { q.link.close() }

// Serve calls take with each job, in the order of the queue, until ctx ends or
// the queue fails. take must not block, and must see to it that the job is
// finished, even after Serve has returned.
//
// When ctx ends, an embedded queue cancels its jobs. A shared one starts no
// more, gives those under way its Drain to end, and leaves the rest to other workers.
func (q *Queue) Serve(ctx context.Context, take func(*Delivery)) error {
	serve := q.serveAlone
	if q.Shared() {
		serve = q.serveShared
	}
	err := q.link.while(ctx, func(ctx context.Context) error { return serve(ctx, take) })
	if ctx.Err() == nil {
		q.link.fail(fmt.Errorf("taking jobs from the queue: %w", err)) // An earlier cause stands.
		return context.Cause(q.link.alive)
	}
	return nil
}

func (q *Queue) serveShared(ctx context.Context, take func(*Delivery)) error {
	batches := newBatches(q.link.alive)
	for subject, handle := range map[string]func(batchSignal){cancelSubject: batches.cancel, wantedSubject: batches.want} {
		signals, err := q.link.onBatchSignal(subject, handle)
		if err != nil {
			return err
		}
		defer unsubscribe(signals)
	}
	return q.share.serve(ctx, &intake{share: q.share, take: func(t *tenure, message jetstream.Msg, metadata *jetstream.MsgMetadata, backlog bool) {
		delivery, refusal := q.newDelivery(message, metadata, batches)
		delivery.enter(t, backlog)
		if refusal != nil {
			go delivery.Finish(Ending{Err: refusal})
		} else {
			take(delivery)
		}
	}})
}

func (q *Queue) serveAlone(ctx context.Context, take func(*Delivery)) error {
	batches := newBatches(ctx)
	cancellations, err := q.link.onBatchSignal(cancelSubject, batches.cancel)
	if err != nil {
		return err
	}
	defer unsubscribe(cancellations)
	config := workerConsumer("worker")
	config.FilterSubject, config.InactiveThreshold = jobsPrefix+">", forever
	if err := q.link.jobs.DeleteConsumer(ctx, config.Name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	consumer, err := q.link.jobs.CreateConsumer(ctx, config)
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
		if delivery, refusal := q.newDelivery(message, metadata, batches); refusal != nil {
			delivery.Finish(Ending{Err: refusal})
		} else {
			take(delivery)
		}
	}
}

// unseal opens a box of a job.
func (q *Queue) unseal(box *schemas.Sealed) ([]byte, error) {
	key := q.ring[box.Recipient]
	if key == nil {
		return nil, fmt.Errorf("it is sealed to the pool key %.60s, which this worker lacks", box.Recipient)
	}
	return q.link.transit.unseal(q.link.alive, key, box)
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
	case job.Action != schemas.Observe && job.Action != schemas.Converge && job.Action != schemas.Adopt:
		err = fmt.Errorf("its action must be %s, %s or %s", schemas.Observe, schemas.Converge, schemas.Adopt)
	}
	if err == nil {
		return job, nil
	}
	job.ID = cmp.Or(job.ID, fmt.Sprintf("message-%d", sequence))
	job.Target.Host = cmp.Or(job.Target.Host, lastToken(subject))
	return job, schemas.Failf(schemas.CodeInvalid, "the job is refused: %v", err)
}
