package natsconn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas/wait"
)

// Backend is all that differs between an embedded server and a shared one, which may go away and come back.
type Backend interface {
	// Retry makes a request, which must be safe to repeat, for as long as that may help.
	Retry(ctx context.Context, request func(context.Context) error) error
	// Resend follows a failure to store a message. It returns cause if it does not try again.
	Resend(ctx context.Context, message *nats.Msg, cause error) error
	// SetID makes the server store a message once, however often it is sent.
	SetID(message *nats.Msg, id string)
	// SetExpiry says when a message is no longer worth keeping.
	SetExpiry(message *nats.Msg, at time.Time)
	// Stream returns a handle with the stream's present state.
	Stream(ctx context.Context, name string) (jetstream.Stream, error)
}

// embedded is the Backend of a server on this machine, which loses no message and lasts as long as the connection.
type embedded struct{ js jetstream.JetStream }

// NewEmbedded wraps a connection to an embedded server.
func NewEmbedded(nc *nats.Conn) *Conn {
	c := newConn(nc, RequestTimeout)
	c.Backend, c.uploadWindow = embedded{c.JS}, chunksInFlight
	return c
}

func (embedded) Retry(ctx context.Context, request func(context.Context) error) error {
	return request(ctx)
}

func (embedded) Resend(_ context.Context, _ *nats.Msg, cause error) error { return cause }

func (embedded) SetID(*nats.Msg, string) {}

func (embedded) SetExpiry(message *nats.Msg, at time.Time) {
	message.Header.Set(wire.ExpiresHeader, at.UTC().Format(time.RFC3339))
}

// Stream creates a bucket when it is first needed, since most runs need none.
func (e embedded) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := e.js.Stream(ctx, name)
	if bucket, is := strings.CutPrefix(name, wire.BucketStream("")); is && errors.Is(err, jetstream.ErrStreamNotFound) {
		config := wire.BucketConfig(bucket)
		config.AllowDirect = bucket == wire.TransitBucket // Chunks then come as they are, not as base64 in JSON. No replica can lag here.
		return e.js.CreateStream(ctx, config)
	}
	return stream, err
}

// shared is the Backend of a server that other processes use too.
type shared struct {
	conn *Conn
	// maxOutage is how long a request waits for the server to come back. Zero is no bound.
	maxOutage time.Duration
}

// NewShared wraps a connection to a shared server. With a maxOutage of zero, requests wait for it for ever.
// Uploads have no window, since a chunk that had to be sent again would land behind later ones.
func NewShared(nc *nats.Conn, maxOutage time.Duration) *Conn {
	c := newConn(nc, FirstTimeout)
	c.Backend = shared{c, maxOutage}
	return c
}

// Retry outlasts elections and restarts: until ctx ends, or maxOutage has passed.
func (s shared) Retry(ctx context.Context, request func(context.Context) error) error {
	c := s.conn
	return c.While(ctx, func(ctx context.Context) error {
		for began, limit, doubted := time.Now(), FirstTimeout, false; ; {
			err := c.Attempt(ctx, limit, request)
			switch {
			case errors.Is(err, jetstream.ErrStreamNotFound) && !doubted:
				doubted = true // A leader says so of the requests that it holds as it shuts down.
			case !isTransient(err):
				return err
			case s.maxOutage > 0 && time.Since(began) > s.maxOutage:
				// Otherwise each resource of a run would wait as long again.
				c.Fail(fmt.Errorf("the broker has not answered for %v: %w", s.maxOutage, err))
				return context.Cause(c.Alive)
			case errors.Is(err, context.DeadlineExceeded):
				limit = min(2*limit, MaxTimeout)
			}
			if !wait.Sleep(ctx, RetryDelay/2+rand.N(RetryDelay)) {
				return ctx.Err()
			}
		}
	})
}

func (s shared) Resend(ctx context.Context, message *nats.Msg, cause error) error {
	if !isTransient(cause) {
		return cause
	}
	return s.conn.Publish(ctx, &nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data})
}

func (shared) SetID(message *nats.Msg, id string) { message.Header.Set(jetstream.MsgIDHeader, id) }

func (shared) SetExpiry(message *nats.Msg, at time.Time) {
	message.Header.Set(jetstream.MsgTTLHeader, max(time.Until(at), time.Second).Round(time.Second).String())
}

func (s shared) Stream(ctx context.Context, name string) (stream jetstream.Stream, err error) {
	err = s.Retry(ctx, func(ctx context.Context) (err error) {
		stream, err = s.conn.JS.Stream(ctx, name)
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, unavailable{fmt.Errorf("it has no stream %s; run tfsystem setup or, if it has lost its data, tfsystem queue restore", name)}
	}
	return stream, err
}
