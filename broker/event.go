package broker

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
)

// These keep an event under the server's limit of 1 MiB, even if JSON escapes every byte of its texts.
const (
	// maxReadable bounds a spec or a state in clear. A larger one is left out.
	maxReadable = 160 << 10
	maxText     = 4 << 10
	maxDrift    = 32 << 10
)

func newEvent(job *schemas.Job, eventType schemas.EventType, worker string) schemas.Event {
	run := schemas.Run{ID: clip(job.Run.ID), User: clip(job.Run.User), Machine: clip(job.Run.Machine), Dir: clip(job.Run.Dir), Project: clip(job.Run.Project)}
	return schemas.Event{
		Version: schemas.Version, Type: eventType, Time: time.Now().UTC(), Job: clip(job.ID), Run: run, Worker: worker,
		Host: clip(job.Target.Host), Kind: clip(job.Kind), Action: schemas.Action(clip(string(job.Action))), Key: clip(job.Key),
	}
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "..."
}

func clipDrift(drift []schemas.Drift) []schemas.Drift {
	size := 0
	for i, entry := range drift {
		if size += len(entry) + 1; size > maxDrift {
			return append(drift[:i:i], schemas.Driftf("and %d more", len(drift)-i))
		}
	}
	return drift
}

// findEvent returns the job's claim or outcome, or nil if it has none.
func (l *link) findEvent(ctx context.Context, job *schemas.Job, eventType schemas.EventType) (*schemas.Event, error) {
	message, err := l.last(ctx, l.events, eventSubject(job, eventType))
	if message == nil {
		return nil, err
	}
	event := &schemas.Event{}
	return event, json.Unmarshal(message.Data, event)
}

// record stores an event. A job has only one claim and one outcome: for a second, it returns errTaken.
func (l *link) record(ctx context.Context, job *schemas.Job, event *schemas.Event, claimed bool) error {
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	message := l.eventMessage(eventSubject(job, event.Type), data, expiry(event, claimed))
	if isOnly(event.Type) {
		message = after(0, message)
	}
	return l.carry(ctx, len(data), func() error { return l.publish(ctx, message) })
}

// isOnly reports whether a job can have just one event of a type.
func isOnly(eventType schemas.EventType) bool {
	return eventType == schemas.Claimed || eventType == schemas.Finished
}
