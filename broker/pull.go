package broker

import (
	"context"
	"errors"
	"slices"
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
	// usualLag is how many writes a sound copy of a busy stream may be behind.
	usualLag = 16
)

var errGap = errors.New("a message may have been lost on its way")

// pull passes on a consumer's messages in order, until ctx ends or one may have been lost.
// Nothing is redelivered: the way to go on is a new consumer. settled may doubt a consumer that has sent all.
func (l *link) pull(ctx context.Context, consumer jetstream.Consumer, settled func(*jetstream.ConsumerInfo) bool, each func(jetstream.Msg, *jetstream.MsgMetadata)) error {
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
		var stream jetstream.Stream
		err := l.attempt(ctx, pullExpiry, func(ctx context.Context) (err error) {
			if info, err = consumer.Info(ctx); err == nil && info.Cluster != nil {
				stream, err = l.js.Stream(ctx, info.Stream)
			}
			return err
		})
		if err == nil && stream != nil && isBehind(info.Cluster.Leader, stream.CachedInfo()) {
			err = errGap
		}
		if err == nil && info.Delivered.Consumer == seen.Load() && info.NumPending == 0 && settled(info) {
			doubts = 0
		} else if doubts++; doubts == maxDoubts || errors.Is(err, jetstream.ErrConsumerNotFound) {
			return errGap
		}
	}
	return context.Cause(ctx)
}

// isBehind reports whether a node's copy of a stream is out of date, as it can be for a minute after
// the node was cut off. A consumer there takes itself to have sent all there is.
func isBehind(node string, stream *jetstream.StreamInfo) bool {
	resting := stream.TimeStamp.Sub(stream.State.LastTime) > quietCheck
	return stream.Cluster != nil && slices.ContainsFunc(stream.Cluster.Replicas, func(replica *jetstream.PeerInfo) bool {
		return replica.Name == node && !replica.Current && (resting || replica.Lag > usualLag)
	})
}

// A feed is the events that match some subjects, each once and in order, whatever happens to the connection.
type feed struct {
	link     *link
	subjects []string
	// next is the sequence to go on from. Until a message has come, since takes its place if it is set.
	next  uint64
	since *time.Time
	// atEnd, if set, is called whenever nothing more is stored.
	atEnd    func()
	consumer jetstream.Consumer
}

func (f *feed) open(ctx context.Context) error {
	config := jetstream.ConsumerConfig{
		FilterSubjects: f.subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.next,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: 30 * time.Second,
	}
	if f.since != nil {
		config.DeliverPolicy, config.OptStartSeq, config.OptStartTime = jetstream.DeliverByStartTimePolicy, 0, f.since
	}
	return f.link.persist(ctx, func(ctx context.Context) (err error) {
		f.consumer, err = f.link.events.CreateConsumer(ctx, config)
		return err
	})
}

// follow calls each until ctx ends or the broker stays away.
func (f *feed) follow(ctx context.Context, each func(jetstream.Msg, *jetstream.MsgMetadata)) error {
	for ctx.Err() == nil {
		if f.consumer != nil {
			f.pull(ctx, each)
		}
		if !sleep(ctx, retryPause) {
			break
		}
		if err := f.open(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (f *feed) pull(ctx context.Context, each func(jetstream.Msg, *jetstream.MsgMetadata)) {
	// What is counted as pending may expire unseen, so a pause in the messages is checked too.
	ended := func() {
		if f.atEnd != nil {
			f.atEnd()
		}
	}
	if f.consumer.CachedInfo().NumPending == 0 {
		ended()
	}
	_ = f.link.pull(ctx, f.consumer, func(*jetstream.ConsumerInfo) bool { ended(); return true }, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) {
		f.next, f.since = metadata.Sequence.Stream+1, nil
		if each(message, metadata); metadata.NumPending == 0 {
			ended()
		}
	})
	f.consumer = nil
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
