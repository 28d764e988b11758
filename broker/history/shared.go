package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server/avl"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/wait"
)

// clockSlack allows for an event's time being from another clock than the one that it was stored by.
const clockSlack = 5 * time.Minute

const deletionsAtOnce = natsconn.Burst / 4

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

// read passes on each place of the stream once. A stand-in is at its end, and comes in the place of the event that it has replaced.
func (s shared) read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	standIns, err := s.standIns(ctx, filter)
	if err != nil {
		return err
	}
	at := cmp.Or(filter.Cursor, &Cursor{})
	standIns = slices.DeleteFunc(standIns, func(entry Entry) bool { return entry.place <= at.last }) // They come where they are stored.
	var passed avl.SequenceSet
	pass := func(entry Entry) error {
		if passed.Exists(entry.place) {
			return nil
		}
		passed.Insert(entry.place)
		return each(entry)
	}
	return s.scan(ctx, filter.feed(at.last+1), func(entry Entry) error {
		at.last = entry.sequence
		for ; len(standIns) > 0 && standIns[0].place <= entry.sequence; standIns = standIns[1:] {
			if err := pass(standIns[0]); err != nil {
				return err
			}
		}
		return pass(entry)
	}, caughtUp)
}

// standIns returns those that the filter may select, by their places.
func (s shared) standIns(ctx context.Context, filter Filter) (entries []Entry, err error) {
	if last, err := s.conn.Last(ctx, s.conn.Events, wire.StandInsPrefix+">"); last == nil {
		return nil, err
	}
	copies := filter.feed(1)
	copies.Subjects = lists.Map(copies.Subjects, wire.StandInSubject)
	err = s.scan(ctx, copies, func(entry Entry) error {
		entry.Subject = wire.EventsPrefix + strings.TrimPrefix(entry.Subject, wire.StandInsPrefix)
		entries = append(entries, entry)
		return nil
	}, nil)
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.place, b.place) })
	return entries, err
}

// parseMessage is parseEntry for a message of a shared queue.
func parseMessage(message *jetstream.RawStreamMsg) (Entry, error) {
	var expires time.Time
	if lifetime, err := time.ParseDuration(message.Header.Get(jetstream.MsgTTLHeader)); err == nil {
		expires = message.Time.Add(lifetime)
	}
	entry, err := parseEntry(message.Subject, message.Data, expires)
	entry.sequence, entry.place = message.Sequence, message.Sequence
	if entry.Event != nil && entry.Event.Erased != nil {
		if place, err := strconv.ParseUint(message.Header.Get(wire.PlaceHeader), 10, 64); err == nil {
			entry.place = place
		}
	}
	return entry, err
}

// feed has at least the events that the filter selects, from a sequence on.
func (f Filter) feed(from uint64) natsconn.EventFeed {
	events := natsconn.EventFeed{Subjects: f.subjects(), Next: from}
	if !f.Since.IsZero() {
		events.Since = new(f.Since.Add(-clockSlack))
	}
	return events
}

// scan passes on messages as they are stored.
func (s shared) scan(ctx context.Context, events natsconn.EventFeed, each func(Entry) error, caughtUp func() error) error {
	return s.conn.While(ctx, func(ctx context.Context) error {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		events.Conn = s.conn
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
			entry, err := parseMessage(&jetstream.RawStreamMsg{
				Subject: message.Subject(), Sequence: metadata.Sequence.Stream, Header: message.Headers(), Data: message.Data(), Time: metadata.Timestamp,
			})
			if err == nil {
				err = each(entry)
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
	deleting.SetLimit(deletionsAtOnce)
	needed := map[string]bool{}
	err = s.scan(stop, Filter{}.feed(1), func(entry Entry) error {
		if entry.Event != nil && (unfinished[entry.Event.Job] || !drop(entry.Event)) {
			needed[objectOf(entry.Event)] = true
			return nil
		}
		deleted++
		deleting.Go(func() error { return s.deleteEvent(stop, entry) })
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

func (s shared) deleteEvent(ctx context.Context, entry Entry) error {
	if entry.place != entry.sequence {
		if err := s.conn.DeleteSubject(ctx, s.conn.Events, wire.StandInSubject(entry.Subject), natsconn.Unlist); err != nil {
			return err
		}
	}
	return s.conn.Delete(ctx, s.conn.Events, entry.sequence, natsconn.Unlist)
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
