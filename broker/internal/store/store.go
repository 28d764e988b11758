// Package store manages the folders of embedded NATS servers, and moves their events to the archive.
//
// Two servers on one folder would lose messages silently, so each process locks a store for itself. What NATS keeps
// there is read only through a server, and the store is deleted only once its events are on disk in the archive.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"terraform.local/tfsystem/broker/internal/archive"
	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// These are beside the server's own files.
const (
	lockFile = "lock"
	// inUseFile describes the process that runs jobs in the store, and urlFile says where its server listens.
	inUseFile, urlFile = "in-use", "url"
	// countFile has the number of events that are known to be on disk. NATS drops damaged ones without an error.
	countFile = "count"
	// reusableFile marks a store that was closed with only a few reads, which are not worth a sync.
	reusableFile = "reusable"
	// copyDir holds a copy of the server's files while they are archived.
	copyDir = "copy"
)

const (
	namePrefix = "run-"
	// deletedSuffix marks a store that is being deleted.
	deletedSuffix = ".old"
	lockRetry     = 20 * time.Millisecond
	// readTimeout is how long a server may take over the next step of a read. Its process may be suspended.
	readTimeout = 10 * time.Second
)

// ErrBusy says that another process has the store.
var ErrBusy = errors.New("the store is in use")

// Store is the path of one server's folder.
type Store string

func (s Store) file(name string) string { return filepath.Join(string(s), name) }

// ArchiveOf returns where the stores of a history folder are moved to.
func ArchiveOf(history string) archive.Archive {
	return archive.Archive(filepath.Join(history, "archive"))
}

// List returns the stores of a history folder, and finishes deletions that were cut short.
func List(history string) (stores []Store, err error) {
	entries, err := os.ReadDir(history)
	for _, entry := range entries {
		switch s := Store(filepath.Join(history, entry.Name())); {
		case strings.HasSuffix(entry.Name(), deletedSuffix):
			_ = os.RemoveAll(string(s)) // The next process tries again.
		case strings.HasPrefix(entry.Name(), namePrefix), s.isLegacy():
			stores = append(stores, s)
		}
	}
	return stores, err
}

// Process describes the process that runs jobs in the store, if there is one that listens.
func (s Store) Process() (worker schemas.Worker, url string, running bool) {
	described, _ := os.ReadFile(s.file(inUseFile))
	address, err := os.ReadFile(s.file(urlFile))
	if err != nil || json.Unmarshal(described, &worker) != nil {
		return worker, "", false
	}
	// The port of a process that was killed may be another program's by now.
	lock := flock.New(s.file(lockFile))
	defer lock.Close()
	free, _ := lock.TryLock()
	return worker, strings.TrimSpace(string(address)), !free
}

// unmark removes the files that invite other processes to use the store.
func (s Store) unmark() error {
	return errors.Join(os.RemoveAll(s.file(reusableFile)), os.RemoveAll(s.file(inUseFile)), os.RemoveAll(s.file(urlFile)))
}

// Archive ends the jobs that the store's process left, moves its events to the archive, and deletes it.
// It waits up to timeout for a process that is opening, closing or archiving the store, but not for one that runs jobs.
func (s Store) Archive(ctx context.Context, timeout time.Duration) error {
	lock := flock.New(s.file(lockFile))
	defer lock.Close()
	for deadline := time.Now().Add(timeout); !lock.Locked(); {
		switch locked, err := lock.TryLock(); {
		case !durable.Exists(string(s)):
			return nil
		case err != nil:
			return err
		case !locked && (durable.Exists(s.file(inUseFile)) || time.Now().After(deadline) || !wait.Sleep(ctx, lockRetry)):
			return ErrBusy
		}
	}
	// What root archived under sudo, the store's owner could not read.
	if info, err := os.Stat(string(s)); err == nil && os.Geteuid() == 0 && info.Sys().(*syscall.Stat_t).Uid != 0 {
		return fmt.Errorf("%s belongs to another user; run this as that user", s)
	}
	if err := errors.Join(s.unmark(), s.restoreLegacyStreams(), os.RemoveAll(s.file(copyDir))); err != nil {
		return err
	}
	err := s.ServeCopy(ctx, s.file(copyDir), func(ctx context.Context, conn *natsconn.Conn) error {
		// The outcomes of orphaned jobs would make up for missing events.
		if err := s.checkCount(conn.Events.CachedInfo().State.Msgs, s.count()); err != nil {
			return err
		}
		if err := endOrphanedJobs(ctx, conn); err != nil {
			return err
		}
		return s.writeSegment(ctx, conn)
	})
	if err != nil {
		return err
	}
	return s.remove()
}

// ArchiveAll is Archive for each store of a history folder. Unless it fails, no file of theirs is left.
func ArchiveAll(ctx context.Context, history string, timeout time.Duration) error {
	stores, err := List(history)
	for _, s := range stores {
		if err == nil {
			err = s.Archive(ctx, timeout)
		}
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(history)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), deletedSuffix) { // List has failed to remove it, and said nothing.
			err = errors.Join(err, os.RemoveAll(filepath.Join(history, entry.Name())))
		}
	}
	return errors.Join(err, durable.Sync(history))
}

func (s Store) writeSegment(ctx context.Context, conn *natsconn.Conn) error {
	content := func(name string) ([]byte, error) {
		data, err := conn.Content.Get(ctx, name)
		if data == nil || err != nil { // An imported claim may have come without its content.
			return nil, cmp.Or(s.checkContent(ctx, conn), err)
		}
		return data, nil
	}
	return ArchiveOf(filepath.Dir(string(s))).Write(func(w *archive.Writer) error {
		return s.Read(ctx, conn, nil, nil, func(record archive.Record) error { return w.Add(record, content) })
	})
}

// remove renames first, since half a store would seem damaged.
func (s Store) remove() error {
	if err := os.Rename(string(s), string(s)+deletedSuffix); err != nil {
		return err
	}
	return os.RemoveAll(string(s) + deletedSuffix)
}

// CreateStreams opens the streams of an embedded server, and creates those that it lacks.
func CreateStreams(ctx context.Context, conn *natsconn.Conn) (err error) {
	if conn.Jobs, err = conn.JS.CreateStream(ctx, wire.JobsConfig()); err == nil {
		conn.Events, err = conn.JS.CreateStream(ctx, wire.EventsConfig())
	}
	return err
}

// legacyStreams is where the numbered stores of earlier releases have their streams. No newer server ever runs on those.
const legacyStreams = "jetstream/$G/streams"

func (s Store) isLegacy() bool {
	_, err := strconv.ParseUint(filepath.Base(string(s)), 10, 64)
	return err == nil
}

// restoreLegacyStreams puts back a stream that an earlier release had moved aside to rewrite, if it was killed just then.
func (s Store) restoreLegacyStreams() (err error) {
	for _, stream := range []string{wire.EventsStream, wire.BucketStream(wire.ContentBucket)} {
		if aside, path := s.file(stream+".old"), filepath.Join(s.file(legacyStreams), stream); durable.Exists(aside) && !durable.Exists(path) {
			err = errors.Join(err, os.Rename(aside, path))
		}
	}
	return err
}
