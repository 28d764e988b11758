package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"terraform.local/tfsystem/broker/internal/blockfile"
	"terraform.local/tfsystem/broker/internal/whole"
	"terraform.local/tfsystem/schemas"
)

const (
	// inUseFile outlives the lock only if the store's process did not close it.
	inUseFile = "in-use"
	fullFile  = "full"
	// urlFile says where the store's server listens.
	urlFile = "url"
	// storeCapacity is the number of events after which a store is only read, since each one slows its start.
	storeCapacity = 10_000
)

// store is history/N, the folder of one server. Two servers on one folder
// would lose messages silently, so each process locks a store for itself.
type store string

func (s store) file(name string) string { return filepath.Join(string(s), name) }

func (s store) events() string { return streamDir(string(s), eventsStream) }

// tryLock returns nil if another process has the store, or it is gone.
func (s store) tryLock() *flock.Flock {
	lock := flock.New(s.file(lockFile))
	if locked, _ := lock.TryLock(); !locked {
		return nil
	}
	return lock
}

func (s store) isLocked() bool {
	lock := s.tryLock()
	return lock == nil || lock.Close() != nil
}

func (s store) explain(err error) error {
	if !errors.Is(err, blockfile.ErrDamaged) {
		return err
	}
	return fmt.Errorf("%s is %w; restore it from a backup, or save what can be read with tfsystem history export and move it away", s, err)
}

func numberedStore(dataDir string, number int) store {
	return store(filepath.Join(dataDir, historyDir, strconv.Itoa(number)))
}

// listStores returns the stores, oldest first, and the number for a new one.
func listStores(dataDir string) (stores []store, next int, err error) {
	entries, err := os.ReadDir(filepath.Join(dataDir, historyDir))
	var numbers []int
	for _, entry := range entries {
		if number, _ := strconv.Atoi(entry.Name()); number > 0 && strconv.Itoa(number) == entry.Name() {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	for _, number := range numbers {
		stores, next = append(stores, numberedStore(dataDir, number)), number
	}
	return stores, next + 1, err
}

// holdStores lists the stores, and keeps them from being rewritten until release.
func holdStores(dataDir string) (stores []store, release func(), err error) {
	lock := flock.New(filepath.Join(dataDir, historyDir, lockFile))
	_ = lock.RLock() // It fails where nothing can be written, and so nothing is rewritten.
	release = func() { _ = lock.Close() }
	if stores, _, err = listStores(dataDir); err != nil {
		release()
	}
	for _, s := range stores {
		s.mend()
	}
	return stores, release, err
}

// takeStore opens the oldest store that is neither full nor taken, or else a new one.
func takeStore(ctx context.Context, dataDir string, entrance *door) (*openStore, error) {
	_, release, err := holdStores(dataDir)
	if err != nil {
		return nil, err
	}
	defer release()
	stores, next, err := listStores(dataDir)
	if err != nil {
		return nil, err
	}
	for _, s := range stores {
		if err := s.recover(ctx); err != nil {
			return nil, err
		}
	}
	for ; ; stores = stores[1:] {
		if len(stores) == 0 {
			stores, next = []store{numberedStore(dataDir, next)}, next+1
		}
		if !exists(stores[0].file(fullFile)) {
			if opened, err := stores[0].open(ctx, entrance); opened != nil || err != nil {
				return opened, err
			}
		}
	}
}

// recover ends the jobs of a process that died with the store open.
func (s store) recover(ctx context.Context) error {
	if !exists(s.file(inUseFile)) {
		return nil
	}
	opened, err := s.open(ctx, nil)
	if opened == nil {
		return err
	}
	return opened.close(ctx)
}

// openStore is a locked store with its server running.
type openStore struct {
	store
	*node
	lock  *flock.Flock
	files *whole.Tree
}

// open returns nil if another process has the store, or has filled it.
func (s store) open(ctx context.Context, entrance *door) (*openStore, error) {
	if err := whole.MkdirAll(string(s)); err != nil {
		return nil, err
	}
	opened := &openStore{store: s, lock: flock.New(s.file(lockFile))}
	opened.files = whole.NewTree(string(s), lockFile, urlFile, objectStream(transitBucket))
	if locked, err := opened.lock.TryLock(); !locked {
		return nil, err
	}
	if exists(s.file(fullFile)) && !exists(s.file(inUseFile)) {
		return nil, opened.lock.Close()
	}
	// The server would drop what it cannot read, and carry on.
	if err := blockfile.Verify(s.events()); err != nil {
		return nil, errors.Join(s.explain(err), opened.lock.Close())
	}
	if err := opened.start(ctx, entrance); err != nil {
		_ = opened.lock.Close()
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("opening %s (move it away if it is damaged): %w", s, err))
	}
	return opened, nil
}

func (s *openStore) start(ctx context.Context, entrance *door) error {
	worker, err := json.Marshal(schemas.Worker{ID: processName(), Pool: "embedded", Started: time.Now().UTC(), Partitions: partitions})
	if err := errors.Join(err, os.WriteFile(s.file(inUseFile), worker, 0o600), os.RemoveAll(s.file(urlFile)), s.dropTransit()); err != nil {
		return err
	}
	if s.node, err = startNode(string(s.store), entrance); err != nil {
		return err
	}
	// This also keeps the garbage collector from unlocking the store under its running server.
	s.link.owner = s
	err = s.link.while(ctx, func(ctx context.Context) error {
		if err := s.link.createStreams(ctx); err != nil {
			return err
		}
		return s.link.endLeftovers(ctx)
	})
	if err == nil && entrance != nil {
		err = os.WriteFile(s.file(urlFile), []byte(s.url()+"\n"), 0o600)
	}
	if err != nil {
		s.stop()
	}
	return err
}

// dropTransit deletes what only the jobs of an earlier process could read. The server must not be running.
func (s *openStore) dropTransit() error {
	return os.RemoveAll(streamDir(string(s.store), objectStream(transitBucket)))
}

// close leaves to the next process what it cannot finish before ctx ends.
func (s *openStore) close(ctx context.Context) error {
	s.link.fail(errClosed)
	_ = os.Remove(s.file(urlFile)) // There may be none.
	settled := s.link.endLeftovers(ctx) == nil
	events, infoErr := s.link.events.Info(ctx)
	s.stop()
	err := s.dropTransit()
	if settled && infoErr == nil && err == nil {
		err = errors.Join(s.noteSize(events.State.Msgs), os.Remove(s.file(inUseFile)))
	}
	return errors.Join(err, s.lock.Close())
}

// noteSize records how many events a stopped store has. They must be on disk first, or after a power
// cut the store would seem damaged. Reads alone are not worth a sync, so they go uncounted.
func (s *openStore) noteSize(events uint64) error {
	full := events >= storeCapacity
	if !full && !s.files.Used() {
		return nil
	}
	if err := s.files.Sync(); err != nil {
		return err
	}
	if err := blockfile.Note(s.events(), events); err != nil || !full {
		return err
	}
	return os.WriteFile(s.file(fullFile), nil, 0o600)
}
