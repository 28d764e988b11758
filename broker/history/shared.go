package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// clockSlack allows for an event's time being from another clock than the one that it was stored by.
const clockSlack = 5 * time.Minute

// shared is the history and the jobs of a shared queue.
type shared struct{ conn *natsconn.Conn }

// Connect opens the history of a shared queue, with an auditor's or a provider's key. The caller must Close it.
func Connect(ctx context.Context, r broker.Remote) (log *Log, err error) {
	err = natsconn.Dialer(r).Open(ctx, keys.Auditor, func(ctx context.Context, conn *natsconn.Conn) (err error) {
		log = &Log{source: shared{conn}}
		conn.Events, err = conn.Stream(ctx, wire.EventsStream)
		return err
	})
	return log, err
}

func (s shared) close() { s.conn.Close() }

func (s shared) conns() []*natsconn.Conn { return []*natsconn.Conn{s.conn} }

func (shared) peek(ctx context.Context, conn *natsconn.Conn, from uint64) (messages []*nats.Msg, err error) {
	err = conn.Retry(ctx, func(ctx context.Context) (err error) {
		messages, err = peekJobs(ctx, conn, from)
		return err
	})
	return messages, err
}

func (s shared) object(ctx context.Context, name string) ([]byte, error) {
	return s.conn.Content.Get(ctx, name)
}

func (s shared) read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	return s.scan(ctx, filter, func(entry Entry, _ uint64) error { return each(entry) }, caughtUp)
}

func (s shared) scan(ctx context.Context, filter Filter, each func(entry Entry, sequence uint64) error, caughtUp func() error) error {
	return s.conn.While(ctx, func(ctx context.Context) error {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		at := cmp.Or(filter.Cursor, &Cursor{})
		events := natsconn.EventFeed{Conn: s.conn, Subjects: filter.subjects(), Next: at.last + 1}
		if !filter.Since.IsZero() {
			events.Since = new(filter.Since.Add(-clockSlack))
		}
		events.AtEnd = sync.OnceFunc(func() {
			if caughtUp == nil {
				end(io.EOF)
			} else if err := caughtUp(); err != nil {
				end(err)
			}
		})
		if err := events.Open(ctx); err != nil {
			return err
		}
		err := events.Follow(ctx, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) {
			var expires time.Time
			if lifetime, err := time.ParseDuration(message.Headers().Get(jetstream.MsgTTLHeader)); err == nil {
				expires = metadata.Timestamp.Add(lifetime)
			}
			entry, err := parseEntry(message.Subject(), message.Data(), expires)
			if err == nil {
				at.last = metadata.Sequence.Stream
				err = each(entry, at.last)
			}
			if err != nil {
				end(err)
			}
		})
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

func (s shared) workers(ctx context.Context) ([]schemas.Worker, error) {
	var mu sync.Mutex
	heard := map[string]schemas.Worker{}
	heartbeats, err := s.conn.NATS.Subscribe(wire.WorkersPrefix+"*", func(message *nats.Msg) {
		var worker schemas.Worker
		mu.Lock()
		defer mu.Unlock()
		if json.Unmarshal(message.Data, &worker) == nil {
			heard[worker.ID] = worker
		}
	})
	if err != nil {
		return nil, err
	}
	wait.Sleep(ctx, 2*wire.HeartbeatInterval+natsconn.RetryDelay)
	natsconn.Unsubscribe(heartbeats)
	mu.Lock()
	defer mu.Unlock()
	return slices.SortedFunc(maps.Values(heard), func(a, b schemas.Worker) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.ID, b.ID))
	}), cmp.Or(ctx.Err(), context.Cause(s.conn.Alive))
}

func (s shared) prune(ctx context.Context, drop func(*schemas.Event) bool) (deleted int, err error) {
	unfinished := map[string]bool{}
	queued := func() error {
		return (&Log{source: s}).Queued(ctx, Filter{}, func(job *schemas.Job) error {
			unfinished[job.ID] = true
			return nil
		})
	}
	if err := queued(); err != nil {
		return 0, err
	}
	deleting, stop := errgroup.WithContext(ctx)
	deleting.SetLimit(natsconn.Burst / 4)
	needed := map[string]bool{}
	err = s.scan(stop, Filter{}, func(entry Entry, sequence uint64) error {
		if entry.Event != nil && (unfinished[entry.Event.Job] || !drop(entry.Event)) {
			needed[objectOf(entry.Event)] = true
			return nil
		}
		deleted++
		deleting.Go(func() error { return s.deleteEvent(stop, sequence) })
		return nil
	}, nil)
	if failed := deleting.Wait(); failed != nil || err != nil {
		return deleted, errors.Join(failed, err)
	}
	// A job under way may have found its content stored, and not yet claimed it.
	if err := queued(); err != nil || len(unfinished) > 0 {
		return deleted, err
	}
	return deleted, s.conn.Content.Prune(ctx, needed)
}

func (s shared) deleteEvent(ctx context.Context, sequence uint64) error {
	return s.conn.Retry(ctx, func(ctx context.Context) error {
		err := s.conn.Events.DeleteMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			if _, lookup := s.conn.Events.GetMsg(ctx, sequence); errors.Is(lookup, jetstream.ErrMsgNotFound) {
				return nil // It has expired, or an earlier try went through.
			}
		}
		return err
	})
}

func (s shared) add(ctx context.Context, fill func(addObject, addEvent) error) (int, error) {
	pipeline := natsconn.Pipeline{Conn: s.conn}
	err := fill(func(name string, data []byte) error {
		return s.conn.Content.PutIfAbsent(ctx, name, func() []byte { return data })
	}, func(entry Entry) error {
		return pipeline.Add(ctx, s.conn.EventMessage(entry.Subject, entry.Event.Type, entry.Data, entry.expires))
	})
	err = errors.Join(err, pipeline.Flush(ctx))
	return int(pipeline.Count), err
}
