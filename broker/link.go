package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	// patience is how long a request may take. A busy machine must not look like a broken queue.
	patience = time.Minute
	// forever stands in where NATS has no way to switch a timer off.
	forever = 365 * 24 * time.Hour
	// pullExpiry is short because a first pull can be lost.
	pullExpiry = 2 * time.Second
	pullBytes  = 4 << 20
	// bulkInFlight bounds the bytes on their way to or from the server, which drops what it cannot buffer.
	bulkInFlight = 8 << 20

	// codeCheckInFlight is a cluster's answer while another write to the subject is undecided.
	codeCheckInFlight jetstream.ErrorCode = 10164
)

var (
	errClosed = errors.New("the queue is closed")
	errTaken  = errors.New("the subject already holds an event")
)

// link is a connection to JetStream.
type link struct {
	conn         *nats.Conn
	js           jetstream.JetStream
	jobs, events jetstream.Stream
	// transit holds what does not fit in a job or a reply; content, what does not fit in a claim.
	transit, content *bucket
	bulk             *semaphore.Weighted

	// alive ends, with the reason, once no more outcomes can be expected.
	alive context.Context
	fail  context.CancelCauseFunc

	// owner is only kept reachable.
	owner *openStore
}

func newLink(conn *nats.Conn) (*link, error) {
	js, err := jetstream.New(conn,
		jetstream.WithDefaultTimeout(patience),
		jetstream.WithPublishAsyncTimeout(patience),
		jetstream.WithPublishAsyncMaxPending(1<<20), // Each caller keeps a window of its own.
	)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn, js: js, bulk: semaphore.NewWeighted(bulkInFlight)}
	l.transit, l.content = &bucket{link: l, name: transitBucket}, &bucket{link: l, name: contentBucket}
	l.alive, l.fail = context.WithCancelCause(context.Background())
	return l, nil
}

func (l *link) close() {
	l.fail(errClosed)
	l.conn.Close()
}

// while runs requests that a failed link would never answer, and returns its failure in place of theirs.
func (l *link) while(ctx context.Context, requests func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()
	if err := requests(ctx); err != nil {
		return cmp.Or(context.Cause(l.alive), err)
	}
	return nil
}

func (l *link) createStreams(ctx context.Context) (err error) {
	l.jobs, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: jobsStream, Description: "Operations that wait for a worker",
		Subjects: []string{jobsPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, AllowDirect: true,
	})
	if err != nil {
		return err
	}
	l.events, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: eventsStream, Description: "What was done to each host",
		Subjects: []string{eventsPrefix + ">"},
		// Without AllowDirect, a claim is always read back from the leader.
		// Messages carry no ids, so a window for duplicates would only be rebuilt in vain at each start.
		Duplicates: 100 * time.Millisecond,
	})
	return err
}

// takeJobs becomes the one consumer of all jobs. It starts afresh, because redelivery would reorder them.
func (l *link) takeJobs(ctx context.Context) (jetstream.Consumer, error) {
	const name = "worker"
	if err := l.jobs.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, err
	}
	return l.jobs.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Name: name, FilterSubject: jobsPrefix + ">", MemoryStorage: true, InactiveThreshold: forever,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: forever, MaxAckPending: -1, MaxDeliver: -1,
	})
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

// carry makes a request that moves size bytes, once there is room for them.
func (l *link) carry(ctx context.Context, size int, request func() error) error {
	weight := int64(min(size, bulkInFlight))
	if err := l.bulk.Acquire(ctx, weight); err != nil {
		return err
	}
	defer l.bulk.Release(weight)
	return request()
}

func (l *link) publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) error {
	return l.carry(ctx, len(data), func() error {
		_, err := l.js.Publish(ctx, subject, data, options...)
		return err
	})
}

// publishFirst stores an event, or returns errTaken if its subject has one. It
// must not use a message id: a cluster would acknowledge the loser as a duplicate.
func (l *link) publishFirst(ctx context.Context, subject string, data []byte) error {
	for started := time.Now(); ; {
		err := l.publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(0))
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
			return errTaken
		case refused && refusal.ErrorCode == codeCheckInFlight && time.Since(started) < patience:
			time.Sleep(5 * time.Millisecond)
		default:
			return err
		}
	}
}

// unconfirmed holds the messages that are sent but not yet known to be stored, oldest first.
type unconfirmed struct {
	link    *link
	futures []jetstream.PubAckFuture
}

// publish has no use for data once it returns, since it never sends a message twice.
func (u *unconfirmed) publish(subject string, data []byte) error {
	future, err := u.link.js.PublishAsync(subject, data, jetstream.WithRetryAttempts(0))
	if err == nil {
		u.futures = append(u.futures, future)
	}
	return err
}

func (u *unconfirmed) waitUntil(left int) error {
	for ; len(u.futures) > left; u.futures = u.futures[1:] {
		select {
		case <-u.futures[0].Ok():
		case err := <-u.futures[0].Err():
			return err
		case <-u.link.alive.Done():
			return context.Cause(u.link.alive)
		}
	}
	return nil
}
