package record

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/backup"
	"terraform.local/tfsystem/schemas"
)

const (
	// freshFor is how long jobs that only look share one reading.
	freshFor = 5 * time.Second
	maxTries = 100
	// tornPause lets a line that is being written become whole.
	tornPause = 100 * time.Millisecond
)

// Store is one account's record on one host. The jobs of a connection share it, and so read each line once.
type Store struct {
	backups *backup.Folder
	// loading is held to read the record or to replace it, and appending to add lines.
	loading, appending *semaphore.Weighted

	mu           sync.Mutex
	folder, name string
	log          *log
	unsent       *appendBatch
	// loaded is when all of the log was read, and synced when its end last was.
	loaded, synced time.Time
	resolved       map[string]func() (string, error)
}

// NewStore returns the store of an account, which may be known to be root.
func NewStore(root bool) *Store {
	s := &Store{backups: backup.NewFolder(), loading: semaphore.NewWeighted(1), appending: semaphore.NewWeighted(1), name: "record"}
	if root {
		s.folder = jobs.RootFolder
	}
	return s
}

// access is one job's use of a Store. It takes no answer from before since.
type access struct {
	*Store
	host  jobs.Host
	since time.Time
	// fence is nil unless another worker can take the job over.
	fence func(context.Context) error
}

func (s *Store) file() string { return path.Join(s.folder, s.name) }

// open makes sure that the record has been read, no longer ago than maxAge.
func (a access) open(ctx context.Context, maxAge time.Duration) error {
	oldest := time.Now().Add(-maxAge)
	if unread, old := a.age(oldest); !unread && !old {
		return nil
	}
	if err := a.loading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.loading.Release(1)
	switch unread, old := a.age(oldest); {
	case unread:
		return a.load(ctx)
	case old:
		if read, err := a.exchange(ctx, nil); err != nil || read.current {
			return err
		}
		return a.load(ctx)
	}
	return nil
}

func (a access) age(oldest time.Time) (unread, old bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.log == nil || a.loaded.Before(a.since), a.synced.Before(oldest)
}

func (a access) reload(ctx context.Context) error {
	if err := a.loading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.loading.Release(1)
	return a.load(ctx)
}

// load reads the whole record. The caller holds loading.
func (a access) load(ctx context.Context) error {
	if a.folder == "" {
		if err := a.locateRecord(ctx); err != nil {
			return err
		}
	}
	// A line that was appended meanwhile would be missing from what its job sees next.
	if err := a.appending.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.appending.Release(1)
	began := time.Now()
	text, err := a.host.Append(ctx, a.file(), nil, 0)
	if err != nil {
		return a.asFault(err, schemas.HasCode(err, schemas.CodePermission))
	}
	fresh := newLog()
	fresh.feed(text)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loaded.Before(a.since) {
		a.resolved = nil
	}
	a.log, a.loaded, a.synced = fresh, began, began
	return nil
}

// locateRecord gives each machine its own record in a home, which several may share.
func (a access) locateRecord(ctx context.Context) error {
	folder, err := jobs.Folder(ctx, a.host)
	if err == nil && folder != jobs.RootFolder {
		var id string
		id, err = jobs.Must(ctx, a.host.Lookup, "read the machine's id", `id=; [ ! -r /etc/machine-id ] || read -r id </etc/machine-id; printf %s "$id"`)
		if id != "" {
			a.name = "record-" + schemas.Digest([]byte(id))[:12]
		}
	}
	if err == nil {
		a.folder = folder
	}
	return err
}

// asFault tells a record that cannot be used from a host that cannot.
func (a access) asFault(err error, unwritable bool) error {
	refusal := schemas.HasCode(err, schemas.CodePermission) || schemas.HasCode(err, schemas.CodeHost) || schemas.HasCode(err, schemas.CodeTooLarge)
	if !refusal || errors.Is(err, jobs.ErrNoSpace) {
		return err
	}
	return &schemas.RecordFault{Unwritable: unwritable, Message: err.Error()}
}

func (a access) faultOf(cause error) error {
	return &schemas.RecordFault{Message: fmt.Sprintf("the record %s cannot be used, as %v", a.file(), cause)}
}

func (l *log) nextLine() line { return line{ID: rand.Text()[:12], Log: l.id, Base: len(l.counted)} }

// view calls read with the record as it was last read.
func (a access) view(read func(*draft)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.log.fault != nil {
		return a.faultOf(a.log.fault)
	}
	read(a.log.draft())
	return nil
}

// damagePolicy says how a change treats a record that has lost lines.
type damagePolicy bool

const (
	// resetIfDamaged starts a damaged record afresh. That loses only reasons to delete.
	resetIfDamaged damagePolicy = false
	// failIfDamaged is for a change that may lead to a deletion.
	failIfDamaged damagePolicy = true
)

// commit stores what change makes of the latest record. change may be called several times.
func (a access) commit(ctx context.Context, policy damagePolicy, change func(*draft) error) error {
	if err := a.open(ctx, time.Hour); err != nil {
		return err
	}
	for try, fresh, paused := 0, false, false; try < maxTries; try, fresh = try+1, true {
		a.mu.Lock()
		l, d, next := a.log, a.log.draft(), a.log.nextLine()
		fault, torn, sealed := l.fault, l.torn && policy == failIfDamaged, l.sealed
		var refusal error
		if fault == nil && !sealed {
			refusal = change(d)
			d.trim()
		}
		a.mu.Unlock()

		var err error
		switch idle := d.change.size() == 0; {
		case !fresh && (idle || torn || refusal != nil):
			err = a.open(ctx, 0)
		case errors.Is(fault, errDamaged) && policy == resetIfDamaged, fault == nil && sealed:
			err = a.replace(ctx)
		case fault != nil:
			return a.faultOf(fault)
		case torn && paused:
			return a.faultOf(errTorn)
		case torn:
			time.Sleep(tornPause)
			paused, err = true, a.open(ctx, 0)
		case idle:
			return refusal
		default:
			var counts bool
			next.contents = d.change
			if counts, err = a.write(ctx, next); counts {
				return cmp.Or(refusal, err)
			}
		}
		if err != nil {
			return err
		}
	}
	return schemas.Failf(schemas.CodeConflict, "other jobs keep changing the record %s; apply again", a.file())
}

// compact rewrites a record that has grown, and deletes one that is empty. Whoever meets its seal finishes that if it fails.
func (a access) compact(ctx context.Context) {
	// A seal that comes just after another job has deleted the record makes a new file, which must go too.
	for range 3 {
		a.mu.Lock()
		if a.log == nil || a.log.fault != nil || a.log.torn || !a.log.needsCompaction() {
			a.mu.Unlock()
			return
		}
		seal, sealed := a.log.nextLine(), a.log.sealed
		a.mu.Unlock()
		seal.Seal = true
		if !sealed {
			sealed, _ = a.write(ctx, seal)
		}
		if sealed {
			_ = a.replace(ctx)
			return
		}
	}
}

// replace follows a sealed record with one line that says the same, and moves a damaged one aside.
func (a access) replace(ctx context.Context) error {
	if err := a.loading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.loading.Release(1)
	stage, err := a.host.Reserve(ctx, a.file())
	if err == nil {
		err = a.replaceLocked(ctx, stage)
		a.host.Release(a.file())
		_, _ = a.host.Change(ctx, jobs.Script("[ -e %s ] || rmdir %s", a.file(), a.folder)) // It stays if it holds anything else.
	}
	if loadErr := a.load(ctx); loadErr != nil {
		return loadErr
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.log.sealed && a.log.fault == nil {
		return nil // Another job may have been first, and taken the folder along.
	}
	return a.asFault(err, false)
}

func (a access) replaceLocked(ctx context.Context, stage string) error {
	text, err := a.host.Append(ctx, a.file(), nil, 0)
	if err != nil {
		return err
	}
	old := newLog()
	old.feed(text)
	var script string
	switch {
	case errors.Is(old.fault, errDamaged):
		script = jobs.Script("mv -f %s %s", a.file(), a.file()+".damaged")
	case errors.Is(old.fault, errNewer) || !old.sealed:
		return nil
	case old.size() == 0:
		script = jobs.Script("rm -f %s", a.file())
	default:
		whole, staged := newLog().nextLine(), path.Join(stage, "record")
		whole.contents = old.contents
		if _, err := a.host.Append(ctx, staged, whole.encode(), 0); err != nil {
			return err
		}
		script = jobs.Script("mv -f %s %s && { sync %s 2>/dev/null || :; }", staged, a.file(), a.folder)
	}
	return jobs.MustChange(ctx, a.host, "replace "+a.file(), script)
}

// isResolved reports whether some job has asked already.
func (s *Store) isResolved(file string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.resolved[file] != nil
}

// resolve is Host.Resolve, asked once for all jobs.
func (a access) resolve(ctx context.Context, file string) (string, error) {
	a.mu.Lock()
	if a.resolved == nil {
		a.resolved = map[string]func() (string, error){}
	}
	if a.resolved[file] == nil {
		a.resolved[file] = sync.OnceValues(func() (string, error) { return a.host.Resolve(ctx, file) })
	}
	ask := a.resolved[file]
	a.mu.Unlock()
	if target, err := ask(); err == nil {
		return target, nil
	}
	a.mu.Lock()
	delete(a.resolved, file)
	a.mu.Unlock()
	return a.host.Resolve(ctx, file) // The first to ask may have been canceled.
}
