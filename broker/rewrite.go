package broker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/blockfile"
	"terraform.local/tfsystem/broker/internal/whole"
)

const (
	draftDir = "draft"
	// oldSuffix marks a stream or a store that has been moved aside.
	oldSuffix = ".old"
)

// eachRecord reads a stream of a store that is not in use.
func (s store) eachRecord(stream string, each func(blockfile.Record) error) error {
	dir := streamDir(string(s), stream)
	for reader := blockfile.Open(dir); ; {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return s.explain(reader.Reached(blockfile.Noted(dir)))
		}
		if err != nil {
			return s.explain(err)
		}
		if err := each(record); err != nil {
			return err
		}
	}
}

// rewrite replaces a stream with a copy of what keep picks, or leaves it as it was. The store must be locked and full.
func (s store) rewrite(ctx context.Context, config jetstream.StreamConfig, keep func(blockfile.Record) bool) error {
	draft := s.file(draftDir)
	defer os.RemoveAll(draft)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	node, err := startNode(draft, nil)
	if err != nil {
		return err
	}
	writer := pipeline{link: node.link}
	if _, err = node.link.js.CreateStream(ctx, config); err == nil {
		err = s.eachRecord(config.Name, func(record blockfile.Record) error {
			if !keep(record) {
				return ctx.Err()
			}
			return writer.add(ctx, node.link.eventMessage(string(record.Subject), bytes.Clone(record.Data), expiryIn(record.Header)))
		})
	}
	err = errors.Join(err, writer.flush(ctx))
	node.stop()
	from, to := streamDir(draft, config.Name), streamDir(string(s), config.Name)
	if err = errors.Join(err, blockfile.Note(from, writer.count)); err != nil {
		return err
	}
	aside := s.file(config.Name + oldSuffix)
	return s.alone(ctx, aside, func() error {
		if err := os.Rename(to, aside); err != nil {
			return err
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
		return errors.Join(whole.Sync(filepath.Dir(to)), whole.Sync(string(s)))
	})
}

// alone moves something to aside while nobody reads or chooses a store, and then deletes it.
// What takes its place is in the store, and is on disk by then.
func (s store) alone(ctx context.Context, aside string, move func() error) error {
	if err := whole.NewTree(string(s)).Sync(); err != nil {
		return err
	}
	history := filepath.Dir(string(s))
	lock := flock.New(filepath.Join(history, lockFile))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	err := os.RemoveAll(aside)
	if err == nil {
		err = move()
	}
	if err = errors.Join(err, whole.Sync(history), lock.Close()); err != nil {
		return err
	}
	return os.RemoveAll(aside)
}

// mend puts back a stream that a crash left moved aside.
func (s store) mend() {
	for _, stream := range []string{eventsStream, objectStream(contentBucket)} {
		if aside := s.file(stream + oldSuffix); exists(aside) && !exists(streamDir(string(s), stream)) {
			_ = os.Rename(aside, streamDir(string(s), stream)) // Another process may be doing the same.
		}
	}
}

// thin leaves a locked store with the kept events that keep picks. It is not written to again.
func (s store) thin(ctx context.Context, kept int, keep func(blockfile.Record) bool) error {
	if kept == 0 {
		aside := string(s) + oldSuffix
		return s.alone(ctx, aside, func() error { return os.Rename(string(s), aside) })
	}
	if err := os.WriteFile(s.file(fullFile), nil, 0o600); err != nil {
		return err
	}
	return s.rewrite(ctx, eventsConfig(), keep)
}

// tidy drops the expired reads of the full stores, until ctx ends. Each store's
// fullFile says when that is next worth a look: when a quarter of it has expired.
func tidy(ctx context.Context, dataDir string, now time.Time) {
	stores, _, _ := listStores(dataDir)
	for _, s := range stores {
		noted, err := os.ReadFile(s.file(fullFile))
		if due, _ := time.Parse(time.RFC3339, string(noted)); err != nil || due.After(now) || ctx.Err() != nil {
			continue
		}
		if lock := s.tryLock(); lock != nil {
			_ = s.tidy(ctx, now) // Damage is for readers to report, and the rest is tried again.
			_ = lock.Close()
		}
	}
}

func (s store) tidy(ctx context.Context, now time.Time) error {
	never := now.Add(100 * forever)
	expiryOf := func(record blockfile.Record) time.Time {
		if expires := expiryIn(record.Header); !expires.IsZero() {
			return expires
		}
		return never
	}
	var expiries []time.Time
	err := s.eachRecord(eventsStream, func(record blockfile.Record) error {
		expiries = append(expiries, expiryOf(record))
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	slices.SortFunc(expiries, time.Time.Compare)
	if expired, _ := slices.BinarySearchFunc(expiries, now, time.Time.Compare); expired >= len(expiries)/4+1 || expired == len(expiries) {
		expiries = expiries[expired:]
		err := s.thin(ctx, len(expiries), func(record blockfile.Record) bool { return !expiryOf(record).Before(now) })
		if err != nil || len(expiries) == 0 {
			return err
		}
	}
	return os.WriteFile(s.file(fullFile), []byte(expiries[len(expiries)/4].UTC().Format(time.RFC3339)), 0o600)
}
