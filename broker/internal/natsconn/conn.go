// Package natsconn is a connection to JetStream, with the ways to publish, consume and store objects that the queue relies on.
// A Backend, chosen when it connects, holds all that differs between an embedded server and a shared one.
package natsconn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"terraform.local/tfsystem/broker/internal/wire"
)

const (
	// RequestTimeout is how long a request may take. A busy machine must not look like a broken queue.
	RequestTimeout = time.Minute
	// Forever stands in where NATS has no way to switch a timer off.
	Forever = 365 * 24 * time.Hour
	// maxBuffered bounds the bytes on their way to or from the server, which drops what it cannot buffer.
	maxBuffered = 8 << 20
)

// ErrClosed says that this process has closed the connection.
var ErrClosed = errors.New("the queue is closed")

// Conn is a connection to JetStream.
type Conn struct {
	Backend
	// Sync returns once all that the server has acknowledged is on disk. A shared server sees to that itself,
	// and whoever owns an embedded one's files must set it.
	Sync func() error
	// ackTimeout is how long a posted message waits for its ack, and uploadWindow how many chunks may be unconfirmed.
	ackTimeout   time.Duration
	uploadWindow int

	NATS                *nats.Conn
	JS                  jetstream.JetStream
	Jobs, Events, Pools jetstream.Stream
	// Transit holds what does not fit in a job or a reply; Content, what does not fit in a claim.
	Transit, Content *Bucket
	buffer           *semaphore.Weighted
	Log              *slog.Logger

	// login is nil unless the connection was dialled with a folder that has one.
	login *folderLogin

	// failingSince is since when requests have failed, or nil.
	failingSince atomic.Pointer[time.Time]

	// Alive ends, with the reason, once no more outcomes can be expected.
	Alive context.Context
	Fail  context.CancelCauseFunc
}

func newConn(conn *nats.Conn, ackTimeout time.Duration) *Conn {
	js, _ := jetstream.New(conn, // Only an option out of range fails.
		jetstream.WithDefaultTimeout(RequestTimeout),
		jetstream.WithPublishAsyncTimeout(ackTimeout),
		jetstream.WithPublishAsyncMaxPending(1<<20), // Each caller keeps a window of its own.
	)
	c := &Conn{NATS: conn, JS: js, ackTimeout: ackTimeout, buffer: semaphore.NewWeighted(maxBuffered), Log: slog.New(slog.DiscardHandler)}
	c.Transit, c.Content = &Bucket{conn: c, name: wire.TransitBucket}, &Bucket{conn: c, name: wire.ContentBucket}
	c.Alive, c.Fail = context.WithCancelCause(context.Background())
	c.Sync = func() error { return nil }
	return c
}

func (c *Conn) Close() {
	c.Fail(ErrClosed)
	c.NATS.Close()
}

// While runs requests that a failed conn would never answer, and returns its failure in place of theirs.
func (c *Conn) While(ctx context.Context, requests func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.Alive, cancel)()
	if err := requests(ctx); err != nil {
		return cmp.Or(context.Cause(c.Alive), err)
	}
	return nil
}

// HasLost reports whether the server has made a stream anew since it gave out the handle, as it does on an empty disk.
func (c *Conn) HasLost(ctx context.Context, handle jetstream.Stream) (bool, error) {
	earlier := handle.CachedInfo()
	present, err := c.Stream(ctx, earlier.Config.Name)
	// After a restart the time is the store's own, which was taken a moment apart.
	return err == nil && present.CachedInfo().Created.Sub(earlier.Created).Abs() > 100*time.Millisecond, err
}

func (c *Conn) Announce(subject string, signal any) {
	if data, err := json.Marshal(signal); err == nil {
		_ = c.NATS.Publish(subject, data) // It fails only while the broker is away.
	}
}

func (c *Conn) OnBatchSignal(subject string, handle func(wire.BatchSignal)) (*nats.Subscription, error) {
	return c.NATS.Subscribe(subject, func(message *nats.Msg) {
		var signal wire.BatchSignal
		if json.Unmarshal(message.Data, &signal) == nil && signal != (wire.BatchSignal{}) {
			handle(signal)
		}
	})
}

// Unsubscribe ends a subscription, for defer.
func Unsubscribe(subscription *nats.Subscription) {
	_ = subscription.Unsubscribe() // It fails only once the connection is closed.
}
