package broker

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

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// clockSlack allows for an event's time being from another clock than the one that it was stored by.
const clockSlack = 5 * time.Minute

// sharedLog reads a shared queue.
type sharedLog struct{ link *link }

// OpenLog opens the history of a shared queue, with an auditor's or a provider's key. The caller must Close it.
func (r Remote) OpenLog(ctx context.Context) (log *Log, err error) {
	err = r.open(ctx, keys.Auditor, func(ctx context.Context, l *link) (err error) {
		log, l.outage = &Log{sharedLog{l}}, clientOutage
		l.events, err = l.stream(ctx, eventsStream)
		return err
	})
	return log, err
}

func (s sharedLog) Close() { s.link.close() }

func (s sharedLog) queues(context.Context) []*link { return []*link{s.link} }

func (s sharedLog) read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	return s.scan(ctx, filter, func(entry Entry, _ uint64) error { return each(entry) }, caughtUp)
}

func (s sharedLog) scan(ctx context.Context, filter Filter, each func(entry Entry, sequence uint64) error, caughtUp func() error) error {
	return s.link.while(ctx, func(ctx context.Context) error {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		events := feed{link: s.link, subjects: filter.subjects(), next: 1}
		if !filter.Since.IsZero() {
			events.since = new(filter.Since.Add(-clockSlack))
		}
		events.atEnd = sync.OnceFunc(func() {
			if caughtUp == nil {
				end(io.EOF)
			} else if err := caughtUp(); err != nil {
				end(err)
			}
		})
		if err := events.open(ctx); err != nil {
			return err
		}
		err := events.follow(ctx, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) {
			var expires time.Time
			if lifetime, err := time.ParseDuration(message.Headers().Get(jetstream.MsgTTLHeader)); err == nil {
				expires = metadata.Timestamp.Add(lifetime)
			}
			entry, err := parseEntry(message.Subject(), message.Data(), expires)
			if err == nil {
				err = each(entry, metadata.Sequence.Stream)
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

func (s sharedLog) object(ctx context.Context, name string) ([]byte, error) {
	object, err := s.link.content.open(ctx, name)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(object)
}

func (s sharedLog) Workers(ctx context.Context) ([]schemas.Worker, error) {
	var mu sync.Mutex
	heard := map[string]schemas.Worker{}
	beats, err := s.link.conn.Subscribe(workersPrefix+"*", func(message *nats.Msg) {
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
	sleep(ctx, 2*round+retryPause)
	unsubscribe(beats)
	mu.Lock()
	defer mu.Unlock()
	return slices.SortedFunc(maps.Values(heard), func(a, b schemas.Worker) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.ID, b.ID))
	}), cmp.Or(ctx.Err(), context.Cause(s.link.alive))
}
