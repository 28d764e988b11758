package broker

import (
	"context"
	"errors"
	"strconv"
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

// publish stores a message. On a shared queue it may store it twice, unless a header prevents that.
func (l *link) publish(ctx context.Context, message *nats.Msg) error {
	return noteTaken(l.persist(ctx, func(ctx context.Context) error {
		_, err := l.js.PublishMsg(ctx, message)
		return err
	}))
}

func noteTaken(err error) error {
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return errTaken
	}
	return err
}

// after makes a message fail with errTaken unless the last on its subject has the given sequence, or
// for 0, unless there is none. The other message may be an earlier try of this one.
// It must not have an id as well: a cluster would acknowledge the loser as a duplicate.
func after(sequence uint64, message *nats.Msg) *nats.Msg {
	message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(sequence, 10))
	return message
}

func newMessage(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}}
}

// identified makes a message that a shared queue stores once, however often it is sent.
func (l *link) identified(subject, id string, data []byte) *nats.Msg {
	message := newMessage(subject, data)
	if l.shared {
		message.Header.Set(jetstream.MsgIDHeader, id)
	}
	return message
}

// A posting is a message that is sent but not yet known to be stored.
type posting struct {
	message *nats.Msg
	receipt jetstream.PubAckFuture
	err     error
}

// post sends a message without waiting. Only a shared queue has any use for its data afterwards.
func (l *link) post(message *nats.Msg) posting {
	receipt, err := l.js.PublishMsgAsync(message, jetstream.WithRetryAttempts(0))
	return posting{message, receipt, err}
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
		return noteTaken(p.err)
	}
	return l.publish(ctx, &nats.Msg{Subject: p.message.Subject, Header: p.message.Header, Data: p.message.Data})
}

// receiptWait is how long a posting waits for its receipt.
func receiptWait(shared bool) time.Duration {
	if shared {
		return firstAttempt
	}
	return patience
}

// A pipeline stores many messages, a few at a time. One whose subject is taken is left out.
type pipeline struct {
	link  *link
	sent  []posting
	bytes int
	count uint64
}

func (p *pipeline) add(ctx context.Context, message *nats.Msg) error {
	p.sent, p.bytes = append(p.sent, p.link.post(message)), p.bytes+len(message.Data)
	if len(p.sent) < burst && p.bytes < bulkInFlight {
		return nil
	}
	return p.flush(ctx)
}

func (p *pipeline) flush(ctx context.Context) error {
	sent := p.sent
	p.sent, p.bytes = nil, 0
	for _, posting := range sent {
		if err := p.link.confirm(ctx, posting); err == nil {
			p.count++
		} else if !errors.Is(err, errTaken) {
			return err
		}
	}
	return ctx.Err()
}
