package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/archive"
	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// archiveWait is how long a reader waits for another process to archive a store.
	archiveWait = 10 * time.Second
	// copyInterval takes the place of pollInterval while a store can only be read by copying it.
	copyInterval = 2 * time.Second
)

// ErrNoHistory says that no provider has run a job with this data_dir.
var ErrNoHistory = errors.New("no history")

// local is the history of a data_dir: its archive, and the stores that have not been archived yet.
type local struct {
	dir     datadir.Dir
	archive archive.Archive

	mu sync.Mutex
	// byURL leads to the processes that run jobs with the data_dir now, each with a queue of its own.
	byURL map[string]*natsconn.Conn
}

// Open opens the embedded history under dataDir. The caller must Close it.
func Open(dataDir string) (*Log, error) {
	dir := datadir.Dir(dataDir)
	if !durable.Exists(dir.History()) {
		return nil, fmt.Errorf("%w in %s", ErrNoHistory, dataDir)
	}
	log := &Log{source: &local{dir: dir, archive: store.ArchiveOf(dir.History()), byURL: map[string]*natsconn.Conn{}}}
	if key, err := dir.ReadKey(); err == nil { // Without it, the rest can still be read and saved.
		log.commandKeys, log.poolKeys = openers{key.Commands.Public: key.Commands}, openers{key.Public: key.Key}
	}
	return log, nil
}

// Create is Open that makes dataDir if need be.
func Create(dataDir string) (*Log, error) {
	if _, err := datadir.Dir(dataDir).Prepare(); err != nil {
		return nil, fmt.Errorf("data_dir %s: %w", dataDir, err)
	}
	return Open(dataDir)
}

// visit archives a store, or else calls use with a server that has its events: its provider's, or one on a copy.
// use may be called again after it has failed. Read the archive afterwards, so as to miss nothing that moves there.
func (l *local) visit(ctx context.Context, s store.Store, use func(context.Context, *natsconn.Conn) error) (copied bool, err error) {
	err = s.Archive(ctx, archiveWait)
	if errors.Is(err, store.ErrBusy) {
		if conn, _ := l.connect(s); conn != nil && conn.While(ctx, func(ctx context.Context) error { return use(ctx, conn) }) == nil {
			return false, nil
		}
		err = s.Archive(ctx, archiveWait) // Its provider may have just ended.
	}
	if err == nil || ctx.Err() != nil {
		return false, ctx.Err()
	}
	// The store is damaged, read-only or another user's, or its provider is suspended or has no loopback in common with this process.
	scratch, err := os.MkdirTemp("", "tfsystem-history-")
	if err != nil {
		return false, err
	}
	switch failure := s.ServeCopy(ctx, scratch, use); {
	case !durable.Exists(string(s)): // It was archived meanwhile.
		return false, nil
	case errors.Is(err, archive.ErrDamaged):
		return true, err
	default:
		return true, failure
	}
}

func (l *local) read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	at := cmp.Or(filter.Cursor, &Cursor{})
	if at.seen == nil {
		at.seen, at.opened = archive.Seen{}, map[string]bool{}
	}
	for first := true; ; first = false {
		pause, err := l.readNew(ctx, filter, at.seen, at.opened, each)
		if err != nil || caughtUp == nil {
			return err
		}
		if first {
			if err := caughtUp(); err != nil {
				return err
			}
		}
		if !wait.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// readNew merges the events that are not yet seen, and says when to look again. It reports damage only after all that can be read.
func (l *local) readNew(ctx context.Context, filter Filter, seen archive.Seen, opened map[string]bool, each func(Entry) error) (pause time.Duration, err error) {
	stores, err := store.List(l.dir.History())
	if err != nil {
		return 0, err
	}
	subjects, pause := filter.subjects(), pollInterval
	var sources []archive.Source
	for _, s := range stores {
		var records []archive.Record
		copied, err := l.visit(ctx, s, func(ctx context.Context, conn *natsconn.Conn) error {
			records = nil
			return s.Read(ctx, conn, subjects, seen, func(record archive.Record) error {
				records = append(records, record)
				return nil
			})
		})
		if copied {
			pause = copyInterval
		}
		sources = append(sources, archive.SourceOf(records, err))
	}
	segments, err := l.archive.Open(opened)
	if err != nil {
		return 0, err
	}
	defer segments.Close()
	query := archive.Query{Host: filter.Host, Run: filter.Run, Job: filter.Job, Key: schemas.KeyFilter(filter.Key).Clean(), Since: filter.Since}
	pass := func(record archive.Record) error {
		if !slices.ContainsFunc(subjects, func(subject string) bool { return natsd.SubjectMatchesFilter(record.Subject, subject) }) {
			return nil
		}
		entry, err := parseEntry(record.Subject, record.Data, record.Expires)
		if err != nil {
			return err
		}
		return each(entry)
	}
	if filter.Cursor != nil && len(seen) > 0 {
		err = passErased(ctx, segments.Sources(query), seen, pass)
	}
	return pause, cmp.Or(archive.Merge(ctx, append(sources, segments.Sources(query)...), seen, pass), err)
}

func (l *local) object(ctx context.Context, name string) (data []byte, err error) {
	if data, _ := l.archivedObject(name); data != nil {
		return data, nil
	}
	stores, failure := store.List(l.dir.History())
	for _, s := range stores {
		_, err := l.visit(ctx, s, func(ctx context.Context, conn *natsconn.Conn) error {
			// Get would try to create a missing bucket, which only the store's own process may.
			_, err := conn.JS.Stream(ctx, wire.BucketStream(wire.ContentBucket))
			if errors.Is(err, jetstream.ErrStreamNotFound) {
				return nil
			}
			if err == nil {
				data, err = conn.Content.Get(ctx, name)
			}
			return err
		})
		if data != nil && err == nil {
			return data, nil
		}
		failure = cmp.Or(failure, err)
	}
	if data, err = l.archivedObject(name); data != nil {
		return data, nil
	}
	return nil, cmp.Or(err, failure)
}

func (l *local) archivedObject(name string) ([]byte, error) {
	segments, err := l.archive.Open(map[string]bool{})
	if err != nil {
		return nil, err
	}
	defer segments.Close()
	return segments.Object(name)
}

func (l *local) prune(ctx context.Context, drop func(*schemas.Event) bool) (int, error) {
	stores, err := store.List(l.dir.History())
	if err != nil {
		return 0, err
	}
	for _, s := range stores {
		if err := s.Archive(ctx, archiveWait); err != nil && !errors.Is(err, store.ErrBusy) {
			return 0, err
		}
	}
	return l.archive.Prune(ctx, func(record archive.Record) (bool, error) {
		entry, err := parseEntry(record.Subject, record.Data, record.Expires)
		return entry.Event == nil || drop(entry.Event), err
	})
}

// add writes one segment, which joins the history only once it is whole.
func (l *local) add(_ context.Context, fill func(addObject, addEvent) error) (int, error) {
	position := archive.Position{Stream: rand.Uint64()}
	err := l.archive.Write(func(w *archive.Writer) error {
		return fill(w.AddObject, func(entry Entry) error {
			record, _ := position.Advance(position.Sequence+1, entry.Subject, entry.Data, entry.expires)
			return w.Add(record, nil)
		})
	})
	if err != nil {
		return 0, err
	}
	return int(position.Sequence), nil
}

// connect returns nil unless the store's process answers.
func (l *local) connect(s store.Store) (*natsconn.Conn, schemas.Worker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byURL, func(_ string, conn *natsconn.Conn) bool { return conn.NATS.IsClosed() })
	worker, url, running := s.Process()
	if !running {
		return nil, worker
	}
	if l.byURL[url] == nil {
		if conn, err := natsconn.DialEmbedded(url, l.dir.Keys().Folder(keys.Provider)); err == nil {
			l.byURL[url] = conn
		}
	}
	return l.byURL[url], worker
}

func (l *local) conns() (conns []*natsconn.Conn) {
	stores, _ := store.List(l.dir.History())
	for _, s := range stores {
		if conn, _ := l.connect(s); conn != nil {
			conns = append(conns, conn)
		}
	}
	return conns
}

// peek reports no error, since a queue ends with its provider.
func (*local) peek(ctx context.Context, conn *natsconn.Conn, from uint64) ([]*nats.Msg, error) {
	messages, _ := peekJobs(ctx, conn, from)
	return messages, nil
}

func (l *local) workers(ctx context.Context) (workers []schemas.Worker, err error) {
	stores, err := store.List(l.dir.History())
	for _, s := range stores {
		if conn, worker := l.connect(s); conn != nil {
			asking, cancel := context.WithTimeout(ctx, natsconn.FirstTimeout)
			if jobs, err := conn.JS.Stream(asking, wire.JobsStream); err == nil {
				worker.InTouch, worker.Running = true, int(jobs.CachedInfo().State.Msgs)
			}
			cancel()
			workers = append(workers, worker)
		}
	}
	slices.SortFunc(workers, func(a, b schemas.Worker) int { return a.Started.Compare(b.Started) })
	return workers, err
}

func (l *local) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.byURL {
		conn.Close()
	}
}
