package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/blockfile"
)

// ErrNoHistory says that no provider has run a job with this data_dir.
var ErrNoHistory = errors.New("no history")

// localLog reads the stores of a data_dir from their files, while providers write to them.
type localLog struct {
	dataDir string

	mu sync.Mutex
	// live has the links to the stores that are in use, by URL.
	live map[string]*link
	// objects has what is known of each store's content bucket.
	objects map[store]map[string]jetstream.ObjectInfo
}

// OpenLog opens the embedded history under dataDir. The caller must Close it.
func OpenLog(dataDir string) (*Log, error) {
	if !exists(filepath.Join(dataDir, historyDir)) {
		return nil, fmt.Errorf("%w in %s", ErrNoHistory, dataDir)
	}
	log := &Log{&localLog{dataDir: dataDir, live: map[string]*link{}, objects: map[store]map[string]jetstream.ObjectInfo{}}}
	if key, err := readKey(dataDir); err == nil { // Without it, the rest can still be read and saved.
		log.openWith(key.commands)
	}
	return log, nil
}

// CreateLog is OpenLog that makes dataDir if need be.
func CreateLog(dataDir string) (*Log, error) {
	if _, err := prepareDataDir(dataDir); err != nil {
		return nil, fmt.Errorf("data_dir %s: %w", dataDir, err)
	}
	return OpenLog(dataDir)
}

// A cursor is a place in the events of one store.
type cursor struct {
	store  store
	reader *blockfile.Reader
	// folder tells when the stream has been rewritten, after which it never grows.
	folder os.FileInfo
	noted  uint64
	head   *Entry
	done   bool
}

func (l *localLog) read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	cursors := map[store]*cursor{}
	for first := true; ; first = false {
		if err := l.readOn(ctx, cursors, filter, first, each); err != nil || caughtUp == nil {
			return err
		}
		if first {
			if err := caughtUp(); err != nil {
				return err
			}
		}
		if !sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

// readOn merges what the stores hold past their cursors. It reports damage only after all that can be read.
func (l *localLog) readOn(ctx context.Context, cursors map[store]*cursor, filter Filter, first bool, each func(Entry) error) error {
	stores, release, err := holdStores(l.dataDir)
	if err != nil {
		return err
	}
	defer release()
	wanted := newMatcher(filter.subjects())
	var open []*cursor
	var damage error
	advance := func(c *cursor) bool {
		damage = errors.Join(damage, c.advance(wanted))
		return c.head != nil
	}
	for _, s := range stores {
		if cursors[s] == nil {
			cursors[s] = &cursor{store: s, reader: blockfile.Open(s.events()), noted: blockfile.Noted(s.events())}
			cursors[s].done = first && !filter.Since.IsZero() && exists(s.file(fullFile)) &&
				blockfile.Written(s.events()).Before(filter.Since.Add(-clockSlack))
		}
		if c := cursors[s]; c.resume(ctx) && advance(c) {
			open = append(open, c)
		}
	}
	byTime := func(a, b *cursor) int { return a.head.Event.Time.Compare(b.head.Event.Time) }
	for slices.SortStableFunc(open, byTime); len(open) > 0 && ctx.Err() == nil; {
		oldest := open[0]
		if err := each(*oldest.head); err != nil {
			return err
		}
		if !advance(oldest) {
			open = open[1:]
		}
		for i := 1; i < len(open) && byTime(open[i], open[i-1]) < 0; i++ {
			open[i], open[i-1] = open[i-1], open[i]
		}
	}
	return errors.Join(ctx.Err(), damage)
}

// resume reports whether there may be more to read.
func (c *cursor) resume(ctx context.Context) bool {
	if c.done {
		return false
	}
	if c.folder == nil || exists(c.store.file(urlFile)) {
		_ = c.store.recover(ctx) // A history that cannot be written can still be read.
	}
	folder, _ := os.Stat(c.store.events())
	if c.folder != nil && (folder == nil || !os.SameFile(folder, c.folder)) {
		c.done = true
		return false
	}
	c.folder, c.done = folder, exists(c.store.file(fullFile))
	return true
}

func (c *cursor) advance(wanted matcher) error {
	for c.head = nil; ; {
		record, err := c.reader.Next()
		if errors.Is(err, io.EOF) {
			if err = c.reader.Reached(c.noted); err == nil {
				return nil
			}
		}
		if err != nil {
			c.done = true
			return c.store.explain(err)
		}
		if wanted.matches(record.Subject) {
			entry, err := parseEntry(string(record.Subject), bytes.Clone(record.Data), expiryIn(record.Header))
			if err != nil {
				return err
			}
			if entry.Event != nil {
				c.head = &entry
				return nil
			}
		}
	}
}

// A matcher holds the tokens of some filters, all as long as the subjects that they are for.
type matcher [][]string

func newMatcher(filters []string) (m matcher) {
	for _, filter := range filters {
		m = append(m, strings.Split(filter, "."))
	}
	return m
}

func (m matcher) matches(subject []byte) bool {
	return slices.ContainsFunc(m, func(tokens []string) bool {
		rest := subject
		for _, want := range tokens {
			var got []byte
			if got, rest, _ = bytes.Cut(rest, []byte(".")); want != "*" && want != string(got) {
				return false
			}
		}
		return true
	})
}
