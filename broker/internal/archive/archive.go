// Package archive keeps the events of an embedded history once their NATS server has stopped.
//
// An archive is a folder of segments: bbolt files that are written once, and then only read, replaced or deleted. So
// readers take no lock, writers never wait for each other, a crash leaves no segment half written, damage stays
// within one file, and what is pruned or erased leaves no bytes behind. A crash can leave an event in two segments; Merge
// passes it on once.
package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"

	"terraform.local/tfsystem/broker/internal/durable"
)

// A segment is named ID-DUE.db, where DUE is when it is worth rewriting without its expired events. Until it is whole, it is ID.draft.
const segmentSuffix, draftSuffix = ".db", ".draft"

// Archive is the folder of the segments. It need not exist.
type Archive string

// list returns the paths of the files that have the suffix.
func (a Archive) list(suffix string) (paths []string, err error) {
	entries, err := os.ReadDir(string(a))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		// Copies made on macOS have a file ._NAME beside each.
		if name := entry.Name(); strings.HasSuffix(name, suffix) && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(string(a), name))
		}
	}
	return paths, err
}

// Snapshot is a set of open segments. They stay readable even if they are replaced.
type Snapshot []*segment

// Open returns the segments whose paths are not in opened, and adds those to it. The caller must Close them.
func (a Archive) Open(opened map[string]bool) (Snapshot, error) {
	paths, err := a.list(segmentSuffix)
	for err == nil {
		snapshot := openAll(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return opened[path] }))
		// A segment that was replaced meanwhile may have been missed, and its successor too.
		before := paths
		if paths, err = a.list(segmentSuffix); err == nil && slices.Equal(paths, before) {
			for _, path := range paths {
				opened[path] = true
			}
			return snapshot, nil
		}
		snapshot.Close()
	}
	return nil, err
}

func openAll(paths []string) (snapshot Snapshot) {
	for _, path := range paths {
		snapshot = append(snapshot, openSegment(path))
	}
	return snapshot
}

// Sources returns one for each segment, for Merge.
func (s Snapshot) Sources(query Query) []Source {
	sources := make([]Source, len(s))
	for i, segment := range s {
		sources[i] = segment.records(query)
	}
	return sources
}

// Object returns the sealed content of a name, or nil. It reports damage only if no segment has a sound copy.
func (s Snapshot) Object(name string) (data []byte, damage error) {
	for _, segment := range s {
		err := segment.view(func(tx *bbolt.Tx) error {
			value, err := get(tx, objectsBucket, name)
			data = bytes.Clone(value)
			return err
		})
		if data != nil {
			return data, nil
		}
		damage = cmp.Or(damage, err)
	}
	return nil, damage
}

// Close releases the files.
func (s Snapshot) Close() {
	for _, segment := range s {
		if segment.db != nil {
			_ = segment.db.Close() // Nothing was written.
		}
	}
}

const (
	// A segment under smallSize is small. Once there are maxSmall of those, they are merged, since each slows every read.
	smallSize = 4 << 20
	maxSmall  = 32

	lockRetry = 20 * time.Millisecond
)

// locked calls change with the segments, while no other process replaces any: that could bring back what was pruned.
func (a Archive) locked(ctx context.Context, change func(paths []string) error) error {
	if paths, err := a.list(""); len(paths) == 0 {
		return err
	}
	lock := flock.New(filepath.Join(string(a), lockFile))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	a.removeDrafts()
	paths, err := a.list(segmentSuffix)
	if err != nil {
		return err
	}
	return change(paths)
}

// removeDrafts deletes what killed processes were writing. bbolt locks a file just after it has made it, and before it writes.
func (a Archive) removeDrafts() {
	drafts, _ := a.list(draftSuffix)
	for _, path := range drafts {
		if sizeOf(path) > 0 {
			lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
			if locked, _ := lock.TryLock(); locked {
				_ = os.Remove(path) // The next process tries again.
			}
			_ = lock.Close()
		}
	}
}

// replace puts one segment, with what edit makes of the records and their content, in the place of some.
func (a Archive) replace(ctx context.Context, paths []string, edit func(Record) (data []byte)) error {
	defer a.markRewritten()
	old := openAll(paths)
	defer old.Close()
	err := a.Write(func(w *Writer) error {
		return Merge(ctx, old.Sources(Query{}), Seen{}, func(record Record) error {
			if record.Data = edit(record); record.Data == nil {
				return nil
			}
			return w.Add(record, old.Object)
		})
	})
	if err != nil {
		return err
	}
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return errors.Join(err, durable.Sync(string(a)))
}

// scan calls each with all the records of a segment.
func scan(ctx context.Context, path string, each func(Record) error) error {
	segment := openAll([]string{path})
	defer segment.Close()
	return Merge(ctx, segment.Sources(Query{}), Seen{}, each)
}

// Prune deletes the records that drop picks, and the content that only they refer to. No file of the archive holds their bytes afterwards.
func (a Archive) Prune(ctx context.Context, drop func(Record) (bool, error)) (deleted int, err error) {
	err = a.Rewrite(ctx, nil, func(record Record) ([]byte, error) {
		if picked, err := drop(record); !picked || err != nil {
			return record.Data, err
		}
		deleted++
		return nil, nil
	})
	return deleted, err
}

// Rewrite gives each record the data that edit returns, or for nil deletes it. The content that no record refers to then goes with it.
// So does content that an import has left without its record, unless needed has it or is nil. No file holds the old bytes afterwards.
func (a Archive) Rewrite(ctx context.Context, needed map[string]bool, edit func(Record) (data []byte, err error)) error {
	return a.locked(ctx, func(paths []string) error {
		for _, path := range paths {
			if err := a.rewrite(ctx, path, needed, edit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a Archive) rewrite(ctx context.Context, path string, needed map[string]bool, edit func(Record) ([]byte, error)) error {
	edits := map[Position][]byte{}
	err := scan(ctx, path, func(record Record) error {
		data, err := edit(record)
		if !bytes.Equal(data, record.Data) {
			edits[record.Position] = data
		}
		return err
	})
	due := len(edits) > 0
	if err == nil && !due && needed != nil {
		due, err = holdsOtherObjects(path, needed)
	}
	if err != nil || !due {
		return err
	}
	return a.replace(ctx, []string{path}, func(record Record) []byte {
		if data, edited := edits[record.Position]; edited {
			return data
		}
		return record.Data
	})
}

func holdsOtherObjects(path string, names map[string]bool) (holds bool, err error) {
	opened := openAll([]string{path})
	defer opened.Close()
	err = opened[0].view(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(objectsBucket)).ForEach(func(name, _ []byte) error {
			holds = holds || !names[string(name)]
			return nil
		})
	})
	return holds, err
}

// Compact merges small segments if there are many, and rewrites each large one of which over a quarter has expired.
// Both leave out the expired events.
func (a Archive) Compact(ctx context.Context, now time.Time) error {
	unexpired := func(record Record) []byte {
		if record.Expires.IsZero() || record.Expires.After(now) {
			return record.Data
		}
		return nil
	}
	return a.locked(ctx, func(paths []string) (err error) {
		small := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return sizeOf(path) >= smallSize })
		if len(small) >= maxSmall {
			err = a.replace(ctx, chooseToMerge(ctx, small), unexpired)
		}
		for _, path := range paths {
			_, text, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), segmentSuffix), "-")
			if due, _ := strconv.ParseInt(text, 10, 64); due != 0 && due < now.Unix() && sizeOf(path) >= smallSize && ctx.Err() == nil {
				err = errors.Join(err, a.replace(ctx, []string{path}, unexpired))
			}
		}
		return err
	})
}

// chooseToMerge stops at twice smallSize, which takes a fraction of a second to merge. It leaves damaged segments for readers to report.
func chooseToMerge(ctx context.Context, small []string) (chosen []string) {
	size := int64(0)
	for _, path := range small {
		if size < 2*smallSize && scan(ctx, path, func(Record) error { return nil }) == nil {
			chosen = append(chosen, path)
			size += sizeOf(path)
		}
	}
	return chosen
}

// sizeOf is 0 for a file that cannot be read, which opening it then explains.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
