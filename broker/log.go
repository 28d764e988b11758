package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"terraform.local/tfsystem/schemas"
)

// pollInterval is how often a follower looks for what cannot be subscribed to.
const pollInterval = 100 * time.Millisecond

// Log is a history and the queue that adds to it, embedded or shared. Reading it takes no key, but for commands and output.
type Log struct{ source }

// source is what differs between the two.
type source interface {
	// read passes on the stored events that match the filter's subjects. With caughtUp, it calls that after them and goes on.
	read(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error
	// queues returns the links to the servers that hold jobs now.
	queues(ctx context.Context) []*link
	// object returns the named object of the content bucket, or nil.
	object(ctx context.Context, name string) ([]byte, error)
	// importer returns what adds to the history.
	importer(ctx context.Context) (*importer, error)

	// Workers lists the workers that are running.
	Workers(ctx context.Context) ([]schemas.Worker, error)
	// Prune deletes the events that drop picks, and the content that only they refer to. It
	// spares whatever a running provider or worker may need, and on a shared queue takes the broker's key.
	Prune(ctx context.Context, drop func(*schemas.Event) bool) (deleted int, err error)
	// Close disconnects.
	Close()
}

// Filter selects jobs and their events. What is left empty selects all.
type Filter struct {
	// Host is compared with the name as the job had it.
	Host, Run, Job, Kind, Project string
	// These apply to events only.
	Types        []schemas.EventType
	Since, Until time.Time
}

func (f Filter) subjects() []string {
	types := f.Types
	if len(types) == 0 {
		types = []schemas.EventType{""}
	}
	subjects := make([]string, len(types))
	for i, eventType := range types {
		subjects[i] = eventFilter(f.Host, string(eventType), f.Run, "", f.Job)
	}
	return slices.Compact(slices.Sorted(slices.Values(subjects)))
}

func (f Filter) passes(event *schemas.Event) bool {
	return (f.Kind == "" || f.Kind == event.Kind) && (f.Project == "" || f.Project == event.Run.Project) &&
		!event.Time.Before(f.Since) && (f.Until.IsZero() || !event.Time.After(f.Until))
}

func (f Filter) selection() selection {
	return selection{Host: f.Host, Run: f.Run, Job: f.Job, Kind: f.Kind, Project: f.Project}
}

// Entry is one thing that Follow has to tell. One of the exported fields is set.
type Entry struct {
	Event *schemas.Event
	// Job is one that was seen unfinished. It may be told after its events, and a quick one not at all.
	Job *schemas.Job
	// CaughtUp comes once, after all that was there at the start.
	CaughtUp bool

	// The message as it is stored. Expires is zero for one that stays.
	subject string
	data    []byte
	expires time.Time
}

// parseEntry returns an entry without an event for a message that is none: NATS lets any user have a reply stored.
func parseEntry(subject string, data []byte, expires time.Time) (Entry, error) {
	entry, event := Entry{subject: subject, data: data, expires: expires}, &schemas.Event{}
	err := json.Unmarshal(data, event)
	if event.Version > schemas.Version {
		return entry, fmt.Errorf("the history has events of version %d, and this release knows %d; upgrade it", event.Version, schemas.Version)
	}
	if err == nil && event.Version > 0 {
		entry.Event = event
	}
	return entry, nil
}

func (l *Log) entries(ctx context.Context, filter Filter, each func(Entry) error, caughtUp func() error) error {
	return l.read(ctx, filter, func(entry Entry) error {
		if entry.Event == nil || !filter.passes(entry.Event) {
			return nil
		}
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
	data, err := l.object(ctx, box.Object)
	if data == nil && err == nil {
		err = fmt.Errorf("the history no longer holds the content %s", box.Object)
	}
	return &schemas.Sealed{Sender: box.Sender, Recipient: box.Recipient, Data: data}, err
}
