package natsconn

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// FindEvent returns the job's claim or outcome, or nil if it has none.
func (c *Conn) FindEvent(ctx context.Context, job *schemas.Job, eventType schemas.EventType) (*schemas.Event, error) {
	message, err := c.Last(ctx, c.Events, wire.EventSubject(job, eventType))
	if message == nil {
		return nil, err
	}
	event := &schemas.Event{}
	return event, json.Unmarshal(message.Data, event)
}

// Record stores an event. A job has only one claim and one outcome: for a second, it returns ErrConflict.
func (c *Conn) Record(ctx context.Context, job *schemas.Job, event *schemas.Event, claimed bool) error {
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	message := c.EventMessage(wire.EventSubject(job, event.Type), event.Type, data, wire.Expiry(event, claimed))
	return c.withBuffer(ctx, len(data), func() error { return c.Publish(ctx, message) })
}

// EventMessage makes the message of an event. With the zero time, it never expires.
func (c *Conn) EventMessage(subject string, eventType schemas.EventType, data []byte, expires time.Time) *nats.Msg {
	message := NewMessage(subject, data)
	if !expires.IsZero() {
		c.SetExpiry(message, expires)
	}
	if eventType == schemas.Claimed || eventType == schemas.Finished { // A job has just one of each.
		return IfLast(0, message)
	}
	return message
}

// Last reads the newest message of a subject from the stream's leader, or returns nil if there is none.
func (c *Conn) Last(ctx context.Context, stream jetstream.Stream, subject string) (message *jetstream.RawStreamMsg, err error) {
	err = c.Retry(ctx, func(ctx context.Context) (err error) {
		message, err = stream.GetLastMsgForSubject(ctx, subject)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}

// A Register is a value that all the workers of a pool share.
type Register struct {
	Conn    *Conn
	Subject string
}

// Read returns the value and its revision, or nil and 0.
func (r Register) Read(ctx context.Context) (value []byte, revision uint64, err error) {
	message, err := r.Conn.Last(ctx, r.Conn.Pools, r.Subject)
	if message == nil {
		return nil, 0, err
	}
	return message.Data, message.Sequence, nil
}

// Write replaces the given revision. After ErrConflict, read again: the other writer may have been an earlier try of this call.
func (r Register) Write(ctx context.Context, value []byte, revision uint64) error {
	return r.Conn.Publish(ctx, IfLast(revision, NewMessage(r.Subject, value)))
}
