package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// patience is how long a request may take. A busy machine must not look like a broken queue.
	patience = time.Minute
	// forever stands in where NATS has no way to switch a timer off.
	forever = 365 * 24 * time.Hour
	// pullExpiry is short because a first pull can be lost.
	pullExpiry = 2 * time.Second
	pullBytes  = 4 << 20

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
	l := &link{conn: conn, js: js, transit: &bucket{js: js, name: transitBucket}, content: &bucket{js: js, name: contentBucket}}
	l.alive, l.fail = context.WithCancelCause(context.Background())
	return l, nil
}

func (l *link) close() {
	l.fail(errClosed)
	l.conn.Close()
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

// publishFirst stores an event, or returns errTaken if its subject has one. It
// must not use a message id: a cluster would acknowledge the loser as a duplicate.
func (l *link) publishFirst(ctx context.Context, subject string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		_, err := l.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(0))
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
			return errTaken
		case refused && refusal.ErrorCode == codeCheckInFlight:
			time.Sleep(5 * time.Millisecond)
		default:
			return err
		}
	}
}

// unconfirmed holds the messages that are sent but not yet known to be stored, oldest first.
type unconfirmed []jetstream.PubAckFuture

// publish has no use for data once it returns, since it never sends a message twice.
func (u *unconfirmed) publish(js jetstream.JetStream, subject string, data []byte) error {
	future, err := js.PublishAsync(subject, data, jetstream.WithRetryAttempts(0))
	if err == nil {
		*u = append(*u, future)
	}
	return err
}

func (u *unconfirmed) waitUntil(left int) error {
	for ; len(*u) > left; *u = (*u)[1:] {
		select {
		case <-(*u)[0].Ok():
		case err := <-(*u)[0].Err():
			return err
		}
	}
	return nil
}
