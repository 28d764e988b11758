package broker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// pullExpiry is short because a first pull can be lost.
	pullExpiry = 2 * time.Second
	pullBytes  = 4 << 20
	// A consumer that sends nothing is asked every quietCheck whether it has nothing, and given up after maxDoubts bad answers.
	quietCheck = time.Second
	maxDoubts  = 3
)

var errGap = errors.New("a message may have been lost on its way")

// pull passes on a consumer's messages in order, until ctx ends or one may have been lost.
// Nothing is redelivered: the way to go on is a new consumer. unacked counts the messages that await an Ack.
func (l *link) pull(ctx context.Context, consumer jetstream.Consumer, unacked func() int, each func(jetstream.Msg, *jetstream.MsgMetadata)) error {
	ctx, broken := context.WithCancelCause(ctx)
	defer broken(nil)
	var seen atomic.Uint64
	consuming, err := consumer.Consume(func(message jetstream.Msg) {
		if metadata, err := message.Metadata(); err != nil || metadata.Sequence.Consumer != seen.Load()+1 {
			broken(errGap)
		} else if ctx.Err() == nil {
			each(message, metadata)
			seen.Add(1)
		}
	}, jetstream.PullMaxBytes(pullBytes), jetstream.PullExpiry(pullExpiry))
	if err != nil {
		return err
	}
	stopped := consuming.Closed()
	defer func() {
		consuming.Stop()
		<-stopped
	}()
	for doubts, before := 0, uint64(0); sleep(ctx, quietCheck); before = seen.Load() {
		if seen.Load() != before {
			doubts = 0
			continue
		}
		var info *jetstream.ConsumerInfo
		err := l.attempt(ctx, pullExpiry, func(ctx context.Context) (err error) {
			info, err = consumer.Info(ctx)
			return err
		})
		if err == nil && info.Delivered.Consumer == seen.Load() && info.NumPending == 0 && info.NumAckPending <= unacked() {
			doubts = 0
		} else if doubts++; doubts == maxDoubts || errors.Is(err, jetstream.ErrConsumerNotFound) {
			return errGap
		}
	}
	return context.Cause(ctx)
}

// A feed is the events that match some subjects, each once and in order, whatever happens to the connection.
type feed struct {
	link     *link
	subjects []string
	// next is the sequence to go on from.
	next     uint64
	consumer jetstream.Consumer
}

func (f *feed) open(ctx context.Context) error {
	return f.link.persist(ctx, func(ctx context.Context) (err error) {
		f.consumer, err = f.link.events.CreateConsumer(ctx, jetstream.ConsumerConfig{
			FilterSubjects: f.subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.next,
			AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: 30 * time.Second,
		})
		return err
	})
}

// follow calls each until ctx ends. The feed must be open.
func (f *feed) follow(ctx context.Context, each func(jetstream.Msg)) {
	for ctx.Err() == nil {
		_ = f.link.pull(ctx, f.consumer, func() int { return 0 }, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) {
			f.next = metadata.Sequence.Stream + 1
			each(message)
		})
		for sleep(ctx, retryPause) {
			if f.open(ctx) == nil {
				break
			}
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
