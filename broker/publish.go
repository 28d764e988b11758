package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var errTaken = errors.New("the subject has been written since")

// carry makes a request that moves size bytes, once there is room for them.
func (l *link) carry(ctx context.Context, size int, request func() error) error {
	weight := int64(min(size, bulkInFlight))
	if err := l.bulk.Acquire(ctx, weight); err != nil {
		return err
	}
	defer l.bulk.Release(weight)
	return request()
}

// publish stores a message. On a shared queue it may store it twice, unless an option prevents that.
func (l *link) publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) error {
	return l.persist(ctx, func(ctx context.Context) error {
		_, err := l.js.Publish(ctx, subject, data, options...)
		return err
	})
}

// publishAfter stores a message if the last on its subject has the given sequence, or
// 0 if there is none. Otherwise it returns errTaken, even if the other message is an earlier
// try of this one. It must not use a message id: a cluster would acknowledge the loser as a duplicate.
func (l *link) publishAfter(ctx context.Context, subject string, sequence uint64, data []byte) error {
	err := l.publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(sequence))
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return errTaken
	}
	return err
}

// A posting is a message that is sent but not yet known to be stored.
type posting struct {
	message *nats.Msg
	receipt jetstream.PubAckFuture
	err     error
}

// post sends a message without waiting. A shared queue may need it again, and knows it then by its id.
func (l *link) post(subject, id string, data []byte) posting {
	p := posting{message: &nats.Msg{Subject: subject, Data: data}}
	if l.shared {
		p.message.Header = nats.Header{jetstream.MsgIDHeader: {id}}
	}
	p.receipt, p.err = l.js.PublishMsgAsync(p.message, jetstream.WithRetryAttempts(0))
	return p
}

// confirm waits until a posting is stored.
func (l *link) confirm(ctx context.Context, p posting) error {
	if p.err == nil {
		select {
		case <-p.receipt.Ok():
			return nil
		case p.err = <-p.receipt.Err():
		case <-l.alive.Done():
			return context.Cause(l.alive)
		}
	}
	if !l.shared || !isTransient(p.err) {
		return p.err
	}
	return l.publish(ctx, p.message.Subject, p.message.Data, jetstream.WithMsgID(p.message.Header.Get(jetstream.MsgIDHeader)))
}

// receiptWait is how long a posting waits for its receipt.
func receiptWait(shared bool) time.Duration {
	if shared {
		return firstAttempt
	}
	return patience
}
