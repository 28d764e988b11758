package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// ScratchDir is the folder of a data_dir that its users may write to, even before it has a key.
const ScratchDir = datadir.Scratch

// A Pair is both sides of an embedded queue, whose one worker serves every pool.
type Pair struct {
	Client *Client
	Queue  *Queue
}

// NewPair takes a connection with its streams of jobs and events open. pool protects what the history keeps.
func NewPair(ctx context.Context, conn *natsconn.Conn, pool *seal.PoolKey) (Pair, error) {
	// Jobs stay on disk after they end. Sealed to a key that dies with this
	// process, their credentials and write-only values are then lost to everyone.
	key, err := seal.NewKey()
	if err != nil {
		return Pair{}, err
	}
	client, err := newClient(ctx, conn, soleWorker(key.Public))
	queue := newQueue(conn, newKeyring(key, pool))
	queue.consume = queue.serveEmbedded
	return Pair{client, queue}, err
}

// Stop ends the Client's reading of outcomes. Call it before the server stops.
func (p Pair) Stop() { p.Client.stop() }

// soleWorker is the directory of an embedded queue: the public key of a worker that is always there.
type soleWorker string

func (key soleWorker) keyOf(context.Context, string) (string, *schemas.Failure) {
	return string(key), nil
}

func (soleWorker) check(context.Context, map[string]bool, map[string]time.Time) error { return nil }

func (soleWorker) capacity() int { return WorkerCapacity }

func (q *Queue) serveEmbedded(ctx context.Context, take func(*Delivery)) error {
	batches := newBatches(ctx)
	cancellations, err := q.conn.OnBatchSignal(wire.CancelSubject, batches.cancel)
	if err != nil {
		return err
	}
	defer natsconn.Unsubscribe(cancellations)
	config := natsconn.WorkerConsumer("worker")
	config.FilterSubject, config.InactiveThreshold = wire.JobsPrefix+">", natsconn.Forever
	if err := q.conn.Jobs.DeleteConsumer(ctx, config.Name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	consumer, err := q.conn.Jobs.CreateConsumer(ctx, config)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(natsconn.PullBytes), jetstream.PullExpiry(natsconn.PullExpiry))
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

// nextMessage waits through missed heartbeats: the process may have been suspended, and the library pulls again.
func nextMessage(ctx context.Context, messages jetstream.MessagesContext) (jetstream.Msg, error) {
	for ctx.Err() == nil {
		if message, err := messages.Next(jetstream.NextContext(ctx)); !errors.Is(err, jetstream.ErrNoHeartbeat) {
			return message, err
		}
	}
	return nil, ctx.Err()
}

// soleOwner is the ownership of a job of an embedded queue, which no other worker can take.
type soleOwner struct{ message jetstream.Msg }

func (soleOwner) AwaitCurrent(context.Context) error { return nil }

func (soleOwner) awaitStart(*Delivery) error { return nil }

func (o soleOwner) Release() jetstream.Msg { return o.message }

// claim can find another's only if one job was queued twice.
func (soleOwner) claim(d *Delivery, intent Intent) error {
	err := d.ensureClaim(d.owned, intent, func(*schemas.Claim) error { return nil })
	if err == nil && d.Inherited() != nil {
		err = d.checkUnfinished(d.owned)
	}
	return err
}
