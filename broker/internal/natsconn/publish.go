package natsconn

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrConflict is the answer to a message from IfLast that has lost.
var ErrConflict = errors.New("another message was written to the subject first")

// withBuffer makes a request that moves size bytes, once there is room for them.
func (c *Conn) withBuffer(ctx context.Context, size int, request func() error) error {
	weight := int64(min(size, maxBuffered))
	if err := c.buffer.Acquire(ctx, weight); err != nil {
		return err
	}
	defer c.buffer.Release(weight)
	return request()
}

// Publish stores a message. On a shared queue it may store it twice, unless a header prevents that.
func (c *Conn) Publish(ctx context.Context, message *nats.Msg) error {
	return asConflict(c.Retry(ctx, func(ctx context.Context) error {
		_, err := c.JS.PublishMsg(ctx, message)
		return err
	}))
}

func asConflict(err error) error {
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return ErrConflict
	}
	return err
}

// IfLast makes a message fail with ErrConflict unless the last on its subject has the given sequence, or
// for 0, unless there is none. The other message may be an earlier try of this one.
// It must not have an id as well: a cluster would acknowledge the loser as a duplicate.
func IfLast(sequence uint64, message *nats.Msg) *nats.Msg {
	message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(sequence, 10))
	return message
}

// NewMessage returns one whose headers can be set.
func NewMessage(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}}
}

// UniqueMessage makes a message that a shared queue stores once, however often it is sent.
func (c *Conn) UniqueMessage(subject, id string, data []byte) *nats.Msg {
	message := NewMessage(subject, data)
	c.SetID(message, id)
	return message
}

// A Pending is a message that is sent but not yet known to be stored.
type Pending struct {
	message *nats.Msg
	ack     jetstream.PubAckFuture
	err     error
}

// Post sends a message without waiting. Only a shared queue has any use for its data afterwards.
func (c *Conn) Post(message *nats.Msg) Pending {
	ack, err := c.JS.PublishMsgAsync(message, jetstream.WithRetryAttempts(0))
	return Pending{message, ack, err}
}

// Confirm waits until a posted message is stored.
func (c *Conn) Confirm(ctx context.Context, p Pending) error {
	if p.err == nil {
		select {
		case <-p.ack.Ok():
			return nil
		case p.err = <-p.ack.Err():
		case <-c.Alive.Done():
			return context.Cause(c.Alive)
		}
	}
	return asConflict(c.Resend(ctx, p.message, p.err))
}

// A Pipeline stores many messages, a few at a time. One whose subject is taken is left out.
type Pipeline struct {
	Conn  *Conn
	sent  []Pending
	bytes int
	Count uint64
}

func (p *Pipeline) Add(ctx context.Context, message *nats.Msg) error {
	p.sent, p.bytes = append(p.sent, p.Conn.Post(message)), p.bytes+len(message.Data)
	if len(p.sent) < Burst && p.bytes < maxBuffered {
		return nil
	}
	return p.Flush(ctx)
}

func (p *Pipeline) Flush(ctx context.Context) error {
	sent := p.sent
	p.sent, p.bytes = nil, 0
	for _, pending := range sent {
		if err := p.Conn.Confirm(ctx, pending); err == nil {
			p.Count++
		} else if !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

// Burst is the number of messages that are published before their acks are checked.
const Burst = 256
