package archive

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"
)

// ErrDamaged is in every error about what the files of a history hold.
var ErrDamaged = errors.New("damaged")

// Position is an event's place in the history. It is the same wherever the event is read from.
type Position struct {
	// Time is the latest among this event and those before it in its stream, in Unix microseconds.
	// So a stream keeps its order even if the clock was set back.
	Time int64
	// Stream tells apart the streams, each of which numbers its messages from 1.
	Stream, Sequence uint64
}

const keySize = 24

// key sorts as the history does.
func (p Position) key() []byte {
	key := binary.BigEndian.AppendUint64(make([]byte, 0, keySize), uint64(p.Time))
	key = binary.BigEndian.AppendUint64(key, p.Stream)
	return binary.BigEndian.AppendUint64(key, p.Sequence)
}

func positionOf(key []byte) Position {
	return Position{int64(binary.BigEndian.Uint64(key)), binary.BigEndian.Uint64(key[8:]), binary.BigEndian.Uint64(key[16:])}
}

// Record is an event as NATS stored it.
type Record struct {
	Position
	Subject string
	Data    []byte
	// Expires is zero for an event that stays.
	Expires time.Time

	// fields is nil until Data has been parsed.
	fields *fields
}

// fields is what the archive needs of an event. It decodes faster than the whole, and in any version.
type fields struct {
	Version        int
	Time           time.Time
	Host, Job, Key string
	Run            struct{ ID string }
	Claim          struct {
		SealedSpec struct{ Object string } `json:"sealed_spec"`
	}
}

// Advance moves to a later message of the stream, and returns its record. NATS lets any user have a reply stored, so it may be no event.
func (p *Position) Advance(sequence uint64, subject string, data []byte, expires time.Time) (record Record, isEvent bool) {
	record = Record{Subject: subject, Data: data, Expires: expires}
	record.parse()
	p.Time = max(p.Time, record.fields.Time.UnixMicro())
	p.Sequence = sequence
	record.Position = *p
	return record, record.fields.Version > 0
}

func (r *Record) parse() {
	if r.fields == nil {
		r.fields = &fields{}
		_ = json.Unmarshal(r.Data, r.fields) // What is not JSON has no version.
	}
}

// Query narrows a read down by the index. The result can hold other events too.
type Query struct {
	Host, Run, Job, Key string
	Since               time.Time
}

// terms returns the keys of the index that the query names.
func (q Query) terms() (terms []string) {
	for _, term := range []string{"h" + q.Host, "r" + q.Run, "j" + q.Job, "k" + q.Key} {
		if len(term) > 1 {
			terms = append(terms, term[:min(len(term), maxTerm)])
		}
	}
	return terms
}

const (
	// maxTerm is far below bbolt's limit on a key.
	maxTerm = 512
	// pathTerm begins the term of a key that is a path.
	pathTerm = "k/"
)

// A Source yields records in the order of their positions, and errors for those that it cannot read.
type Source = iter.Seq2[Record, error]

// SourceOf yields records, and then err unless it is nil.
func SourceOf(records []Record, err error) Source {
	return func(yield func(Record, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// Seen has the last sequence that was read of each stream.
type Seen map[uint64]uint64

// Merge calls each with the records that are not yet seen, in order. It reports the errors of the sources after all that can be read.
func Merge(ctx context.Context, sources []Source, seen Seen, each func(Record) error) error {
	type cursor struct {
		next   func() (Record, error, bool)
		record Record
		key    []byte
	}
	var waiting []*cursor // The oldest is last.
	var failures []error
	advance := func(c *cursor) {
		record, err, more := c.next()
		for ; err != nil; record, err, more = c.next() {
			failures = append(failures, err)
		}
		if more {
			c.record, c.key = record, record.key()
			i, _ := slices.BinarySearchFunc(waiting, c, func(a, b *cursor) int { return bytes.Compare(b.key, a.key) })
			waiting = slices.Insert(waiting, i, c)
		}
	}
	for _, source := range sources {
		next, stop := iter.Pull2(source)
		defer stop()
		advance(&cursor{next: next})
	}
	for len(waiting) > 0 && ctx.Err() == nil {
		oldest := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if record := oldest.record; record.Sequence > seen[record.Stream] {
			seen[record.Stream] = record.Sequence
			if err := each(record); err != nil {
				return err
			}
		}
		advance(oldest)
	}
	return errors.Join(ctx.Err(), errors.Join(failures...))
}
