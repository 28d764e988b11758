package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// maxReusable bounds the reads that a store keeps for the next process, whose start each one slows.
	maxReusable = 2000
	// maxArchivedAtClose is the number of events that can be archived without a noticeable delay. A later process takes on a larger store.
	maxArchivedAtClose = 5000
	// archiveDelay keeps that work away from the start of a plan, and from a run too short to finish it.
	archiveDelay = time.Second
)

// Running is a locked store with its server running.
type Running struct {
	*natsserver.Server
	Store Store

	lock  *flock.Flock
	files *durable.Tree
	// syncName puts the store's name on disk.
	syncName func() error
}

// Open starts a server on a reusable store of a history folder, or else on a new one. The caller must Close it.
func Open(ctx context.Context, history string, listener *natsserver.Listener) (*Running, error) {
	s, lock, err := acquire(history)
	if err != nil {
		return nil, err
	}
	r := &Running{
		Store: s, lock: lock, files: durable.NewTree(string(s), lockFile, urlFile, countFile, transitName),
		syncName: sync.OnceValue(func() error { return durable.Sync(history) }),
	}
	if err := r.start(ctx, listener); err != nil {
		_ = lock.Close()
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("opening %s: %w", s, err))
	}
	return r, nil
}

func acquire(history string) (Store, *flock.Flock, error) {
	stores, err := List(history)
	if err != nil {
		return "", nil, err
	}
	for _, s := range stores {
		if durable.Exists(s.file(reusableFile)) {
			lock := flock.New(s.file(lockFile))
			if locked, _ := lock.TryLock(); locked && os.Remove(s.file(reusableFile)) == nil {
				return s, lock, nil
			}
			_ = lock.Close()
		}
	}
	dir, lock, err := newLocked(history, namePrefix)
	return Store(dir), lock, err
}

// newLocked makes a folder. It is locked before it gets its name, or another process could take it for one that was left.
func newLocked(history, prefix string) (string, *flock.Flock, error) {
	draft, err := os.MkdirTemp(history, "new-")
	if err != nil {
		return "", nil, err
	}
	dir, lock := filepath.Join(history, prefix+wire.NewID()), flock.New(filepath.Join(draft, lockFile))
	if err := errors.Join(lock.Lock(), os.Rename(draft, dir)); err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return dir, lock, nil
}

func (r *Running) start(ctx context.Context, listener *natsserver.Listener) error {
	worker, err := json.Marshal(schemas.Worker{ID: wire.ProcessName(), Pool: "embedded", Started: time.Now().UTC(), Partitions: wire.Partitions})
	if err != nil {
		return err
	}
	if r.Server, err = natsserver.StartEmbedded(string(r.Store), listener); err != nil {
		return err
	}
	// This also keeps the garbage collector from unlocking the store under its running server.
	r.Conn.Sync = r.sync
	err = r.Conn.While(ctx, func(ctx context.Context) error {
		if err := CreateStreams(ctx, r.Conn); err != nil {
			return err
		}
		return endOrphanedJobs(ctx, r.Conn) // Another program may have published one as the last process closed.
	})
	if err == nil && listener != nil {
		err = os.WriteFile(r.Store.file(urlFile), []byte(r.URL()+"\n"), 0o600)
	}
	if err == nil {
		err = os.WriteFile(r.Store.file(inUseFile), worker, 0o600)
	}
	if err != nil {
		r.Stop()
	}
	return err
}

// Close stops the server and archives the store. What it cannot finish before ctx ends is left to a later process.
func (r *Running) Close(ctx context.Context) error {
	defer r.lock.Close()
	r.Conn.Fail(natsconn.ErrClosed)
	err := r.Store.unmark()
	finish := r.settle(ctx)
	r.Stop()
	if finish != nil {
		err = errors.Join(err, finish())
	}
	return err
}

// settle does the part of Close that needs the server, and returns the rest. A store that is left as it is loses nothing.
func (r *Running) settle(ctx context.Context) (finish func() error) {
	_ = r.Conn.JS.DeleteStream(ctx, transitName) // Most runs have none.
	if endOrphanedJobs(ctx, r.Conn) != nil {
		return nil
	}
	switch count, err := r.countEvents(ctx); {
	case err != nil, count > maxArchivedAtClose:
	case count < maxReusable && !r.files.Used():
		return func() error { return os.WriteFile(r.Store.file(reusableFile), nil, 0o600) }
	case r.Store.writeSegment(ctx, r.Conn) == nil:
		return r.Store.remove
	}
	return nil
}

func (r *Running) countEvents(ctx context.Context) (uint64, error) {
	events, err := r.Conn.JS.Stream(ctx, wire.EventsStream)
	if err != nil {
		return 0, err
	}
	return events.CachedInfo().State.LastSeq, nil
}

// sync flushes the store's files from outside. Its server could only sync after every message, reads too.
func (r *Running) sync() error {
	count, uncounted := r.countEvents(r.Conn.Alive)
	if err := errors.Join(r.files.Sync(), r.syncName()); err != nil {
		r.Conn.Fail(fmt.Errorf("the history cannot be written to disk; check the disk of data_dir: %w", err))
		return context.Cause(r.Conn.Alive)
	}
	// Any count that was once synced is true, so a late or lost one does no harm. Truncating would make some file systems sync.
	if uncounted == nil {
		if file, err := os.OpenFile(r.Store.file(countFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			_, _ = fmt.Fprintf(file, "%20d\n", count)
			_ = file.Close()
		}
	}
	return nil
}

// Maintain compacts the archive of a history folder, and archives the stores that other processes have left, until ctx ends.
// Damage is for readers to report, and all else is tried again by the next process.
func Maintain(ctx context.Context, history string) {
	_ = ArchiveOf(history).Compact(ctx, time.Now())
	wait.Sleep(ctx, archiveDelay)
	stores, _ := List(history)
	for _, s := range stores {
		if ctx.Err() == nil && !durable.Exists(s.file(reusableFile)) {
			_ = s.Archive(ctx, 0)
		}
	}
}
