package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/wire"
)

// maxTransaction bounds the bytes that a Writer holds in memory, its index aside.
const maxTransaction = 16 << 20

// Objects returns the sealed content of a name, or nil if there is none.
type Objects func(name string) ([]byte, error)

// Writer fills a new segment.
type Writer struct {
	db      *bbolt.DB
	tx      *bbolt.Tx
	pending int

	count    uint64
	index    map[string][]byte
	objects  map[string]bool
	expiries []time.Time
}

// Write adds a segment with what fill adds, unless that is no event. The segment is whole and on disk, or not there at all.
func (a Archive) Write(fill func(*Writer) error) (err error) {
	if err := durable.MkdirAll(string(a)); err != nil {
		return err
	}
	path := filepath.Join(string(a), wire.NewID())
	defer os.Remove(path + draftSuffix)
	w := &Writer{index: map[string][]byte{}, objects: map[string]bool{"": true}}
	// Mapping the file anew as it grows would copy all that the transaction holds.
	w.db, err = bbolt.Open(path+draftSuffix, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, InitialMmapSize: 4 * maxTransaction})
	if err != nil {
		return err
	}
	// It stays open, and so locked, until it has its name: see removeDrafts.
	defer w.db.Close()
	if w.tx, err = w.db.Begin(true); err != nil {
		return err
	}
	defer func() {
		if w.tx != nil {
			_ = w.tx.Rollback() // It fails if all went well.
		}
	}()
	if err := fill(w); err != nil || w.count == 0 {
		return err
	}
	if err := w.finish(); err != nil {
		return err
	}
	if err := os.Rename(path+draftSuffix, fmt.Sprint(path, "-", w.due(), segmentSuffix)); err != nil {
		return err
	}
	return durable.Sync(string(a))
}

// Add stores a record, and the content that it refers to, if objects has that. Records must come in order.
func (w *Writer) Add(record Record, objects Objects) error {
	record.parse()
	event, key := record.fields, record.key()
	if name := event.Claim.SealedSpec.Object; objects != nil && !w.objects[name] {
		data, err := objects(name)
		if err == nil && data != nil {
			err = w.AddObject(name, data)
		}
		if err != nil {
			return err
		}
	}
	for _, term := range (Query{Host: event.Host, Run: event.Run.ID, Job: event.Job, Key: event.Key}).terms() {
		w.index[term] = append(w.index[term], key...)
	}
	if !record.Expires.IsZero() {
		w.expiries = append(w.expiries, record.Expires)
	}
	w.count++
	return w.put(eventsBucket, key, record.encode())
}

// AddObject stores sealed content, unless its name is taken.
func (w *Writer) AddObject(name string, data []byte) error {
	if w.objects[name] {
		return nil
	}
	w.objects[name] = true
	return w.put(objectsBucket, []byte(name), slices.Clip(data))
}

func (w *Writer) put(name string, key, value []byte) (err error) {
	if w.pending > maxTransaction {
		if err := w.tx.Commit(); err != nil {
			return err
		}
		if w.tx, err = w.db.Begin(true); err != nil {
			return err
		}
		w.pending = 0
	}
	bucket, err := w.tx.CreateBucketIfNotExists([]byte(name))
	if err != nil {
		return err
	}
	bucket.FillPercent = 1 // Nothing is inserted later.
	w.pending += len(value)
	return bucket.Put(key, binary.BigEndian.AppendUint32(value, checksum(key, value)))
}

func (w *Writer) finish() error {
	for _, term := range slices.Sorted(maps.Keys(w.index)) {
		if err := w.put(indexBucket, []byte(term), w.index[term]); err != nil {
			return err
		}
	}
	for _, name := range []string{indexBucket, objectsBucket} {
		if _, err := w.tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return errors.Join(w.tx.Bucket([]byte(eventsBucket)).SetSequence(w.count), w.tx.Commit(), w.db.Sync())
}

// due returns when over a quarter of the events will have expired, in Unix seconds, or 0 for never.
func (w *Writer) due() int64 {
	quarter := int(w.count / 4)
	if quarter >= len(w.expiries) {
		return 0
	}
	slices.SortFunc(w.expiries, time.Time.Compare)
	return max(1, w.expiries[quarter].Unix())
}
