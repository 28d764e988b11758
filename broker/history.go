package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas"
)

// ErrNoHistory says that no provider has run a job with this data_dir.
var ErrNoHistory = errors.New("no history")

// Filter selects events. What is left empty selects all.
type Filter struct {
	// Host is compared with the name as the job had it.
	Host  string
	Types []schemas.EventType
}

func (f Filter) subjects() []string {
	if len(f.Types) == 0 {
		return []string{eventFilter(f.Host, "", "")}
	}
	subjects := make([]string, len(f.Types))
	for i, eventType := range f.Types {
		subjects[i] = eventFilter(f.Host, eventType, "")
	}
	return subjects
}

// History calls each with the events under dataDir, oldest first, until it
// returns an error. It needs no key, and works while providers are running.
func History(ctx context.Context, dataDir string, filter Filter, each func(*schemas.Event) error) error {
	stores, _, err := listStores(dataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w in %s", ErrNoHistory, dataDir)
	}
	if err != nil {
		return err
	}
	var reading merger
	defer reading.close()
	for _, s := range stores {
		_ = s.recover(ctx) // A history that cannot be written can still be read.
		next, err := openSnapshot(ctx, s, filter)
		if err != nil {
			return fmt.Errorf("reading %s: %w", s, err)
		}
		if next == nil {
			continue
		}
		reading = append(reading, next)
		// No later store has an event from before this one was made, so only stores that overlap are open at once.
		if err := reading.emit(ctx, next.created, each); err != nil {
			return err
		}
	}
	return reading.emit(ctx, time.Time{}, each)
}

// merger holds the snapshots that have events left.
type merger []*snapshot

// emit passes on the events up to a time, or all if that is zero.
func (m *merger) emit(ctx context.Context, until time.Time, each func(*schemas.Event) error) error {
	for len(*m) > 0 {
		oldest := slices.MinFunc(*m, func(a, b *snapshot) int { return a.head.Time.Compare(b.head.Time) })
		if !until.IsZero() && oldest.head.Time.After(until) {
			return nil
		}
		if err := each(oldest.head); err != nil {
			return err
		}
		if err := oldest.advance(ctx); err != nil {
			return fmt.Errorf("reading %s: %w", oldest.source, err)
		}
		if oldest.head == nil {
			oldest.close()
			*m = slices.DeleteFunc(*m, func(s *snapshot) bool { return s == oldest })
		}
	}
	return nil
}

func (m *merger) close() {
	for _, s := range *m {
		s.close()
	}
}

// snapshot is a server on a copy of a store's events. The store itself may be
// another process's. A copy that ends in half a message is what a crash leaves too, and the server mends it.
type snapshot struct {
	source   store
	dir      string
	node     *node
	messages jetstream.MessagesContext
	created  time.Time
	// head is the next event, and left the number after it.
	head *schemas.Event
	left uint64
}

// openSnapshot returns nil if the store has no such events.
func openSnapshot(ctx context.Context, source store, filter Filter) (*snapshot, error) {
	dir, err := os.MkdirTemp("", "tfsystem-history-")
	if err != nil {
		return nil, err
	}
	s := &snapshot{source: source, dir: dir}
	if err := s.start(ctx, filter); err != nil || s.head == nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *snapshot) start(ctx context.Context, filter Filter) error {
	copied, err := copyStream(streamDir(string(s.source), eventsStream), streamDir(s.dir, eventsStream))
	if !copied {
		return err
	}
	if s.node, err = startNode(s.dir); err != nil {
		return err
	}
	stream, err := s.node.link.js.Stream(ctx, eventsStream)
	if err != nil {
		return err
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubjects: filter.subjects(), AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: forever,
	})
	if err != nil {
		return err
	}
	s.created, s.left = stream.CachedInfo().Created, consumer.CachedInfo().NumPending
	if s.messages, err = consumer.Messages(jetstream.PullMaxBytes(pullBytes), jetstream.PullExpiry(pullExpiry)); err != nil {
		return err
	}
	return s.advance(ctx)
}

func (s *snapshot) advance(ctx context.Context) error {
	if s.head = nil; s.left == 0 {
		return nil
	}
	message, err := nextMessage(ctx, s.messages)
	if err != nil {
		return err
	}
	s.head, s.left = &schemas.Event{}, s.left-1
	if err := json.Unmarshal(message.Data(), s.head); s.head.Version > schemas.Version {
		return fmt.Errorf("it has events of version %d, and this release knows %d; upgrade it", s.head.Version, schemas.Version)
	} else if err != nil {
		return fmt.Errorf("%s: %w", message.Subject(), err)
	}
	return nil
}

func (s *snapshot) close() {
	if s.messages != nil {
		s.messages.Stop()
	}
	if s.node != nil {
		s.node.stop()
	}
	_ = os.RemoveAll(s.dir)
}

// copyStream leaves out the index, which a running server keeps out of step with the messages.
func copyStream(from, to string) (copied bool, err error) {
	const messageDir = "msgs"
	entries, err := os.ReadDir(filepath.Join(from, messageDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	var names []string
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Size() > 0 && filepath.Ext(entry.Name()) == ".blk" {
			names = append(names, filepath.Join(messageDir, entry.Name()))
		}
	}
	if len(names) == 0 {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Join(to, messageDir), 0o700); err != nil {
		return false, err
	}
	for _, name := range append(names, server.JetStreamMetaFile, server.JetStreamMetaFileSum) {
		if err := copyFile(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return false, err
		}
	}
	return true, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
