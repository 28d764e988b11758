package archive

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
)

// The buckets of a segment are a stored format. Each value ends in a checksum of its key and itself, since bbolt has none.
const (
	// eventsBucket maps a position to the expiry (8 bytes, Unix seconds or 0), the subject, a space and the event.
	// The bucket's sequence is the number of events.
	eventsBucket = "events"
	// indexBucket maps a term of a Query to the positions of its events.
	indexBucket = "index"
	// objectsBucket maps a name to sealed content. A segment has all that its own events refer to.
	objectsBucket = "objects"
)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}

var errChecksum = errors.New("a checksum does not match")

// verified returns a value without its checksum.
func verified(key, stored []byte) ([]byte, error) {
	end := len(stored) - crc32.Size
	if end < 0 || checksum(key, stored[:end]) != binary.BigEndian.Uint32(stored[end:]) {
		return nil, errChecksum
	}
	return stored[:end], nil
}

func (r Record) encode() []byte {
	value := make([]byte, 8, 8+len(r.Subject)+1+len(r.Data)+crc32.Size)
	if !r.Expires.IsZero() {
		binary.BigEndian.PutUint64(value, uint64(r.Expires.Unix()))
	}
	value = append(value, r.Subject...)
	value = append(value, ' ')
	return append(value, r.Data...)
}

func decode(key, stored []byte) (Record, error) {
	value, err := verified(key, stored)
	if err != nil {
		return Record{}, err
	}
	subject, data, _ := bytes.Cut(value[8:], []byte(" "))
	record := Record{Position: positionOf(key), Subject: string(subject), Data: bytes.Clone(data)}
	if expires := int64(binary.BigEndian.Uint64(value)); expires != 0 {
		record.Expires = time.Unix(expires, 0).UTC()
	}
	return record, nil
}

// segment is an open file of an archive, or one that failed to open.
type segment struct {
	path string
	db   *bbolt.DB
	err  error
}

func openSegment(path string) *segment {
	s := &segment{path: path}
	s.err = s.guard(func() (err error) {
		s.db, err = bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
		return err
	})
	return s
}

// guard reports a failed read as damage. bbolt meets a damaged page with a panic, or by reading past the end of the file.
func (s *segment) guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("a page cannot be read")
		}
		if failure, ofFile := errors.AsType[*fs.PathError](err); err != nil && (!ofFile || failure.Op != "open") {
			err = Damage(s.path, err)
		}
	}()
	return read()
}

// Damage returns an ErrDamaged that tells the user what to do about a file or a folder.
func Damage(path string, cause error) error {
	return fmt.Errorf("%s is %w: %w; restore it from a backup, or save what can be read with tfsystem history export and move it away", path, ErrDamaged, cause)
}

func (s *segment) view(read func(*bbolt.Tx) error) error {
	if s.err != nil {
		return s.err
	}
	return s.guard(func() error { return s.db.View(read) })
}

// records goes on past a damaged event, and reports it last. Only Merge may range over it: guard would hide a panic of the loop's body.
func (s *segment) records(query Query) Source {
	return func(yield func(Record, error) bool) {
		stopped := false
		err := s.view(func(tx *bbolt.Tx) error {
			var damage error
			err := find(tx, query, func(key, stored []byte) bool {
				record, err := decode(key, stored)
				damage = cmp.Or(damage, err)
				stopped = err == nil && !yield(record, nil)
				return !stopped
			})
			return cmp.Or(damage, err)
		})
		if err != nil && !stopped {
			yield(Record{}, err)
		}
	}
}

// find calls each with the events of the query's rarest term, or with all if it has none, until that returns false.
func find(tx *bbolt.Tx, query Query, each func(key, stored []byte) bool) error {
	events, from := tx.Bucket([]byte(eventsBucket)), Position{Time: max(0, query.Since.UnixMicro())}
	var rarest []byte
	for _, term := range query.terms() {
		positions, err := positionsOf(tx, term)
		if positions == nil {
			return err
		}
		if rarest == nil || len(positions) < len(rarest) {
			rarest = positions
		}
	}
	if rarest != nil {
		for key := range slices.Chunk(rarest, keySize) {
			if positionOf(key).Time >= from.Time && !each(key, events.Get(key)) {
				break
			}
		}
		return nil
	}
	cursor, count := events.Cursor(), uint64(0)
	for key, stored := cursor.Seek(from.key()); key != nil && each(key, stored); key, stored = cursor.Next() {
		count++
	}
	if from.Time == 0 && count != events.Sequence() {
		return fmt.Errorf("it should have %d events, and has %d", events.Sequence(), count)
	}
	return nil
}

// positionsOf returns those that the index has for a term, and for a path those of its parts too, in order.
func positionsOf(tx *bbolt.Tx, term string) ([]byte, error) {
	positions, err := get(tx, indexBucket, term)
	if err != nil || !strings.HasPrefix(term, pathTerm) {
		return positions, err
	}
	all, ofParts := slices.Collect(slices.Chunk(positions, keySize)), []byte(term+":")
	cursor := tx.Bucket([]byte(indexBucket)).Cursor()
	for part, stored := cursor.Seek(ofParts); bytes.HasPrefix(part, ofParts); part, stored = cursor.Next() {
		if positions, err = verified(part, stored); err != nil {
			return nil, err
		}
		all = slices.AppendSeq(all, slices.Chunk(positions, keySize))
	}
	slices.SortFunc(all, bytes.Compare)
	return slices.Concat(all...), nil
}

// get returns nil if the bucket lacks the key. The value lasts as long as the transaction.
func get(tx *bbolt.Tx, bucket, key string) ([]byte, error) {
	stored := tx.Bucket([]byte(bucket)).Get([]byte(key))
	if stored == nil {
		return nil, nil
	}
	return verified([]byte(key), stored)
}
