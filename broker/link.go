package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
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
	// bulkInFlight bounds the bytes on their way to or from the server, which drops what it cannot buffer.
	bulkInFlight = 8 << 20
)

var errClosed = errors.New("the queue is closed")

// link is a connection to JetStream.
type link struct {
	conn                *nats.Conn
	js                  jetstream.JetStream
	jobs, events, pools jetstream.Stream
	// transit holds what does not fit in a job or a reply; content, what does not fit in a claim.
	transit, content *bucket
	bulk             *semaphore.Weighted
	log              *slog.Logger

	// shared says that the server is another process's: it may go and come back, and other workers use it.
	shared bool
	// outage is how long a request waits for it to come back. Zero is no bound.
	outage time.Duration
	// troubled is since when requests have failed, or nil.
	troubled atomic.Pointer[time.Time]

	// alive ends, with the reason, once no more outcomes can be expected.
	alive context.Context
	fail  context.CancelCauseFunc

	// owner is the store of an embedded server in this process, or nil.
	owner *openStore
}

func newLink(conn *nats.Conn, shared bool) (*link, error) {
	js, err := jetstream.New(conn,
		jetstream.WithDefaultTimeout(patience),
		jetstream.WithPublishAsyncTimeout(receiptWait(shared)),
		jetstream.WithPublishAsyncMaxPending(1<<20), // Each caller keeps a window of its own.
	)
	if err != nil {
		conn.Close()
		return nil, err
	}
	l := &link{conn: conn, js: js, shared: shared, bulk: semaphore.NewWeighted(bulkInFlight), log: slog.New(slog.DiscardHandler)}
	l.transit, l.content = &bucket{link: l, name: transitBucket}, &bucket{link: l, name: contentBucket}
	l.alive, l.fail = context.WithCancelCause(context.Background())
	return l, nil
}

func (l *link) close() {
	l.fail(errClosed)
	l.conn.Close()
}

// sync returns once all that the server has acknowledged is on disk. A shared queue's sees to that itself.
// An embedded one could only sync after every message, reads too, so its files are synced from outside.
func (l *link) sync() error {
	if l.owner == nil {
		return nil
	}
	if err := l.owner.files.Sync(); err != nil {
		l.fail(fmt.Errorf("the history cannot be put on disk; check the disk of data_dir: %w", err))
		return context.Cause(l.alive)
	}
	return nil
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
