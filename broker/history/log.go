// Package history reads, exports, prunes and erases the events of an embedded or a shared queue, and lists and cancels its jobs.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/internal/archive"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Reader is the part of a Log that changes nothing. It takes no key, but for commands and output.
type Reader interface {
	Read(ctx context.Context, filter Filter, each func(*schemas.Event) error) error
	Follow(ctx context.Context, filter Filter, each func(Entry) error) error
	Queued(ctx context.Context, filter Filter, each func(*schemas.Job) error) error
	Recall(ctx context.Context, box *schemas.Sealed) (*schemas.Sealed, error)
}

// Log is an open history, embedded or shared, and the queue that adds to it.
type Log struct {
	source source
	// commandKeys open commands and output. poolKeys are used for nothing but the reasons of failures.
	commandKeys, poolKeys openers
}

// A source is all that differs between an embedded history and a shared one.
type source interface {
	// read passes on at least the events that the filter selects. With caughtUp, it calls that after them and goes on.
	read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error
	// object returns sealed content by its name, or nil.
	object(ctx context.Context, name string) ([]byte, error)
	edition(ctx context.Context) (Edition, error)

	// conns returns the connections to the servers that hold jobs now.
	conns() []*natsconn.Conn
	// peek returns the next burst of one's jobs.
	peek(ctx context.Context, conn *natsconn.Conn, from uint64) ([]*nats.Msg, error)
	workers(ctx context.Context) ([]schemas.Worker, error)
	close()

	prune(ctx context.Context, drop func(*schemas.Event) bool) (deleted int, err error)
	newEraser() eraser
	// add stores what fill passes to its arguments.
	add(ctx context.Context, fill func(addObject, addEvent) error) (added int, err error)
}

type (
	addObject func(name string, data []byte) error
	addEvent  func(Entry) error
)

// Close disconnects.
func (l *Log) Close() { l.source.close() }

// Prune deletes the events that drop picks, and the content that only they refer to. It
// spares whatever a running provider or worker may need, and on a shared queue takes the broker's key.
func (l *Log) Prune(ctx context.Context, drop func(*schemas.Event) bool) (deleted int, err error) {
	return l.source.prune(ctx, drop)
}

// Filter selects jobs and their events. What is left empty selects all.
type Filter struct {
	// Host is compared with the name as the job had it.
	Host, Run, Job, Kind, Project string
	// Key is the thing that the job is about, as a schemas.KeyFilter has it.
	Key string
	// These apply to events only.
	Types        []schemas.EventType
	Since, Until time.Time
	// Cursor, if set, makes a Read go on where the last one with it ended. An event that has been erased since comes again, so that the reader drops what it had.
	Cursor *Cursor
}

// Cursor is a place in one history, which outlasts a Log. The zero value is its start.
type Cursor struct {
	// last is the sequence on a shared queue. The rest is for an embedded history.
	last   uint64
	seen   archive.Seen
	opened map[string]bool
}

func (f Filter) subjects() []string {
	types := f.Types
	if len(types) == 0 {
		types = []schemas.EventType{""}
	}
	return lists.Sorted(lists.Map(types, func(eventType schemas.EventType) string {
		return wire.EventFilter(f.Host, string(eventType), f.Run, "", f.Job)
	}))
}

func (f Filter) passes(event *schemas.Event) bool {
	return schemas.KeyFilter(f.Key).Has(event.Key) && (f.Kind == "" || f.Kind == event.Kind) && (f.Project == "" || f.Project == event.Run.Project) &&
		!event.Time.Before(f.Since) && (f.Until.IsZero() || !event.Time.After(f.Until))
}

func (f Filter) selection() wire.Selection {
	return wire.Selection{Host: f.Host, Run: f.Run, Job: f.Job, Kind: f.Kind, Project: f.Project}
}

func (f Filter) hasJob(job *schemas.Job) bool {
	return f.selection().Has(job) && schemas.KeyFilter(f.Key).Has(job.Key)
}

// Entry is one item from Follow. One of Event, Job and CaughtUp is set.
type Entry struct {
	Event *schemas.Event
	// Job is one that was seen unfinished. It may come after its events, and a quick one not at all.
	Job *schemas.Job
	// CaughtUp comes once, after all that was there at the start.
	CaughtUp bool

	// Subject and Data are the message as it is stored.
	Subject string
	Data    []byte
	// expires is zero for an event that stays.
	expires time.Time
	// sequence is the message's on a shared queue. So is place, unless it stands in for an earlier one.
	sequence, place uint64
}

// parseEntry returns an entry without an event for a message that is none: NATS lets any user have a reply stored.
func parseEntry(subject string, data []byte, expires time.Time) (Entry, error) {
	entry, event := Entry{Subject: subject, Data: data, expires: expires}, &schemas.Event{}
	err := json.Unmarshal(data, event)
	if event.Version > schemas.Version {
		return entry, fmt.Errorf("the history has events of version %d, and this release knows %d; upgrade tfsystem", event.Version, schemas.Version)
	}
	if err == nil && event.Version > 0 {
		entry.Event = event
	}
	return entry, nil
}

func (l *Log) entries(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	return l.source.read(ctx, filter, func(entry Entry) error {
		if entry.Event == nil || !filter.passes(entry.Event) {
			return nil
		}
		l.openEvent(entry.Event)
		return each(entry)
	}, caughtUp)
}

// Read calls each with the events, until it returns an error. They come oldest first,
// except that a shared queue has imported ones where they were imported.
func (l *Log) Read(ctx context.Context, filter Filter, each func(*schemas.Event) error) error {
	return l.entries(ctx, filter, func(entry Entry) error { return each(entry.Event) }, nil)
}

// Recall returns a box of a claim with its data in it, still sealed.
func (l *Log) Recall(ctx context.Context, box *schemas.Sealed) (*schemas.Sealed, error) {
	if box.Object == "" {
		return box, nil
	}
	data, err := l.source.object(ctx, box.Object)
	if data == nil && err == nil {
		err = fmt.Errorf("the history no longer holds the content %s", box.Object)
	}
	return &schemas.Sealed{Sender: box.Sender, Recipient: box.Recipient, Data: data}, err
}

// objectOf names the object of the content bucket that an event refers to, if any.
func objectOf(event *schemas.Event) string {
	if event == nil || event.Claim == nil || event.Claim.SealedSpec == nil {
		return ""
	}
	return event.Claim.SealedSpec.Object
}
