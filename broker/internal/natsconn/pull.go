package natsconn

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas/wait"
)

// The limits of a consumer.
const (
	// PullExpiry is short because a first pull can be lost.
	PullExpiry = 2 * time.Second
	PullBytes  = 4 << 20
	// A consumer that sends nothing is asked every idleCheck whether it has nothing, and given up after maxBadChecks bad answers.
	idleCheck    = time.Second
	maxBadChecks = 3
	// usualLag is how many writes a sound copy of a busy stream may be behind.
	usualLag = 16
)

var errGap = errors.New("a message may have been lost on its way")

// Pull passes on a consumer's messages in order, until ctx ends or one may have been lost.
// Nothing is redelivered: the way to go on is a new consumer. settled may doubt a consumer that has sent all.
func (c *Conn) Pull(ctx context.Context, consumer jetstream.Consumer, settled func(*jetstream.ConsumerInfo) bool, each func(jetstream.Msg, *jetstream.MsgMetadata)) error {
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
	}, jetstream.PullMaxBytes(PullBytes), jetstream.PullExpiry(PullExpiry))
	if err != nil {
		return err
	}
	stopped := consuming.Closed()
	defer func() {
		consuming.Stop()
		<-stopped
	}()
	for badChecks, before := 0, uint64(0); wait.Sleep(ctx, idleCheck); before = seen.Load() {
		if seen.Load() != before {
			badChecks = 0
			continue
		}
		var info *jetstream.ConsumerInfo
		var stream jetstream.Stream
		err := c.Attempt(ctx, PullExpiry, func(ctx context.Context) (err error) {
			if info, err = consumer.Info(ctx); err == nil && info.Cluster != nil {
				stream, err = c.JS.Stream(ctx, info.Stream)
			}
			return err
		})
		if err == nil && stream != nil && isBehind(info.Cluster.Leader, stream.CachedInfo()) {
			err = errGap
		}
		if err == nil && info.Delivered.Consumer == seen.Load() && info.NumPending == 0 && settled(info) {
			badChecks = 0
		} else if badChecks++; badChecks == maxBadChecks || errors.Is(err, jetstream.ErrConsumerNotFound) {
			return errGap
		}
	}
	return context.Cause(ctx)
}

// isBehind reports whether a node's copy of a stream is out of date, as it can be for a minute after
// the node was cut off. A consumer there takes itself to have sent all there is.
func isBehind(node string, stream *jetstream.StreamInfo) bool {
	resting := stream.TimeStamp.Sub(stream.State.LastTime) > idleCheck
	return stream.Cluster != nil && slices.ContainsFunc(stream.Cluster.Replicas, func(replica *jetstream.PeerInfo) bool {
		return replica.Name == node && !replica.Current && (resting || replica.Lag > usualLag)
	})
}

// An EventFeed is the events that match some subjects, each once and in order, whatever happens to the connection.
type EventFeed struct {
	Conn     *Conn
	Subjects []string
	// Next is the sequence to go on from. Until a message has come, Since takes its place if it is set.
	Next  uint64
	Since *time.Time
	// AtEnd, if set, is called whenever nothing more is stored.
	AtEnd    func()
	consumer jetstream.Consumer

	// firstEnd is the stream's last sequence when the consumer first had nothing more. whole says that all up to it has come.
	firstEnd uint64
	whole    bool
}

func (f *EventFeed) Open(ctx context.Context) error {
	config := jetstream.ConsumerConfig{
		FilterSubjects: f.Subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.Next,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: 30 * time.Second,
	}
	if f.Since != nil {
		config.DeliverPolicy, config.OptStartSeq, config.OptStartTime = jetstream.DeliverByStartTimePolicy, 0, f.Since
	}
	return f.Conn.Retry(ctx, func(ctx context.Context) (err error) {
		f.consumer, err = f.Conn.Events.CreateConsumer(ctx, config)
		return err
	})
}

// Follow calls each until ctx ends or the broker stays away.
func (f *EventFeed) Follow(ctx context.Context, each func(jetstream.Msg, *jetstream.MsgMetadata)) error {
	for ctx.Err() == nil {
		if f.consumer != nil {
			f.pull(ctx, each)
		}
		if !wait.Sleep(ctx, RetryDelay) {
			break
		}
		if err := f.Open(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (f *EventFeed) pull(ctx context.Context, each func(jetstream.Msg, *jetstream.MsgMetadata)) {
	var position sync.Mutex // The check of an idle consumer runs beside the messages.
	isWhole := func() bool {
		position.Lock()
		defer position.Unlock()
		return f.isWhole(ctx)
	}
	// What is counted as pending may expire unseen, so a pause in the messages is checked too.
	ended := func() {
		if f.AtEnd != nil && isWhole() {
			f.AtEnd()
		}
	}
	if f.consumer.CachedInfo().NumPending == 0 {
		ended()
	}
	_ = f.Conn.Pull(ctx, f.consumer, func(*jetstream.ConsumerInfo) bool { ended(); return true }, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) {
		each(message, metadata)
		position.Lock()
		f.Next, f.Since = metadata.Sequence.Stream+1, nil
		position.Unlock()
		if metadata.NumPending == 0 {
			ended()
		}
	})
	f.consumer = nil
}

// isWhole asks the stream's leader whether the feed has had all that there was. The consumer may be on
// a node that is still copying the stream, such as one with a new disk, and then runs out of messages too soon.
func (f *EventFeed) isWhole(ctx context.Context) bool {
	if f.whole || f.Conn.NATS.ConnectedClusterName() == "" && f.Conn.NATS.IsConnected() {
		return true
	}
	// After a failure, the check of an idle consumer asks again.
	_ = f.Conn.Attempt(ctx, MaxTimeout, func(ctx context.Context) (err error) {
		f.whole, err = f.lacksNothing(ctx)
		return err
	})
	return f.whole
}

func (f *EventFeed) lacksNothing(ctx context.Context) (bool, error) {
	if f.firstEnd == 0 {
		stream, err := f.Conn.JS.Stream(ctx, f.Conn.Events.CachedInfo().Config.Name)
		if err != nil {
			return false, err
		}
		f.firstEnd = stream.CachedInfo().State.LastSeq
	}
	for _, subject := range f.Subjects {
		if lacks, err := f.lacks(ctx, subject); lacks || err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, err
		}
	}
	return true, nil
}

func (f *EventFeed) lacks(ctx context.Context, subject string) (bool, error) {
	if f.Since != nil {
		last, err := f.Conn.Events.GetLastMsgForSubject(ctx, subject)
		return err == nil && !last.Time.Before(*f.Since), err
	}
	next, err := f.Conn.Events.GetMsg(ctx, f.Next, jetstream.WithGetMsgSubject(subject))
	return err == nil && next.Sequence <= f.firstEnd, err
}

// WorkerConsumer configures a consumer of jobs that never delivers one twice.
func WorkerConsumer(name string) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Name: name, MemoryStorage: true, AckPolicy: jetstream.AckExplicitPolicy, AckWait: Forever, MaxAckPending: -1, MaxDeliver: -1,
	}
}
