package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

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
	run := schemas.Run{ID: clip(job.Run.ID), User: clip(job.Run.User), Machine: clip(job.Run.Machine), Dir: clip(job.Run.Dir)}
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

func clipDrift(drift []string) []string {
	size := 0
	for i, entry := range drift {
		if size += len(entry) + 1; size > maxDrift {
			return append(drift[:i:i], fmt.Sprintf("and %d more", len(drift)-i))
		}
	}
	return drift
}

// findEvent returns the job's claim or outcome, or nil if it has none.
func (l *link) findEvent(ctx context.Context, job *schemas.Job, eventType schemas.EventType) (*schemas.Event, error) {
	message, err := l.events.GetLastMsgForSubject(ctx, eventSubject(job, eventType))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	event := &schemas.Event{}
	return event, json.Unmarshal(message.Data, event)
}

func (d *Delivery) recordOutcome(ending Ending) error {
	outcome := &schemas.Outcome{
		Status: schemas.Unchanged, Duration: schemas.Duration(ending.Duration.Round(time.Microsecond)),
		Machine: ending.Machine, Drift: clipDrift(ending.Drift),
	}
	var reply schemas.Reply
	if failure := schemas.AsFailure(ending.Err); failure != nil {
		outcome.Status, reply.Detail = schemas.Failed, failure.Detail
		outcome.Failure = &schemas.Failure{Code: failure.Code, Message: clip(failure.Message)}
	} else if ending.Changed {
		outcome.Status = schemas.Changed
	}
	// A digest of a write-only value would let whoever has the key test guesses,
	// and what a job finds on a host may be one that an earlier job put there.
	var digestAfter func([]byte) string
	if d.opened != nil && !d.opened.writeOnly {
		digestAfter = d.queue.pool.digest
	}
	var err error
	if outcome.Before, reply.Before, err = d.encodeState(ending.Before, nil); err != nil {
		return err
	}
	if outcome.After, reply.After, err = d.encodeState(ending.After, digestAfter); err != nil {
		return err
	}
	if outcome.Reply, err = d.sealReply(reply); err != nil {
		return err
	}
	event := newEvent(&d.Job, schemas.Finished, d.queue.worker)
	event.Outcome = outcome
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	link := d.queue.link
	if err := link.publishFirst(link.alive, eventSubject(&d.Job, schemas.Finished), data); !errors.Is(err, errTaken) {
		return err
	}
	return nil // The first outcome stands.
}

// encodeState returns a state as the log shows it, and whole.
func (d *Delivery) encodeState(state any, digest func([]byte) string) (logged, whole json.RawMessage, err error) {
	if state == nil {
		return nil, nil, nil
	}
	if logged, err = schemas.Redact(state, d.Job.Sensitive, digest); err != nil {
		return nil, nil, err
	}
	if len(logged) > maxReadable {
		logged = nil
	}
	whole, err = json.Marshal(state)
	return logged, whole, err
}

// sealReply returns nil if there is nothing to say, or nobody to say it to.
func (d *Delivery) sealReply(reply schemas.Reply) (*schemas.Sealed, error) {
	if reply.Before == nil && reply.After == nil && reply.Detail == "" || !nkeys.IsValidPublicCurveKey(d.Job.ReplyKey) {
		return nil, nil
	}
	plain, err := json.Marshal(reply)
	if err != nil {
		return nil, err
	}
	sealed, err := d.queue.key.seal(plain, d.Job.ReplyKey)
	if err != nil {
		return nil, err
	}
	return sealed, d.queue.link.transit.spill(d.queue.link.alive, sealed, maxInline)
}
