package history

import (
	"context"
	"encoding/json"
	"time"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// EndLostJobs gives the outcome unknown to each job that was claimed up to a time, and has left the queue without one.
// Only a restored history has such jobs. It takes the broker's key.
func (l *Log) EndLostJobs(ctx context.Context, claimedBy time.Time) (ended int, err error) {
	claims := map[string]Entry{} // by the subject of the outcome
	err = l.entries(ctx, Filter{Types: []schemas.EventType{schemas.Claimed, schemas.Finished}}, func(entry Entry) error {
		if entry.Event.Type == schemas.Finished {
			delete(claims, entry.Subject)
		} else if !entry.Event.Time.After(claimedBy) {
			claims[wire.WithEventType(entry.Subject, schemas.Finished)] = entry
		}
		return nil
	}, nil)
	if err != nil {
		return 0, err
	}
	// A job that ends from here on has its own outcome first, and the queue takes no second one.
	err = l.Queued(ctx, Filter{}, func(job *schemas.Job) error {
		delete(claims, wire.EventSubject(job, schemas.Finished))
		return nil
	})
	if err != nil {
		return 0, err
	}
	failure := schemas.Failf(schemas.CodeUnknown, "the job was running when the queue was backed up, so it may have taken effect; check the host")
	return l.source.add(ctx, func(_ addObject, add addEvent) error {
		for subject, claim := range claims {
			var event schemas.Event
			if err := json.Unmarshal(claim.Data, &event); err != nil { // The entry's own event may have been opened.
				return err
			}
			event.Type, event.Claim, event.Outcome = schemas.Finished, nil, &schemas.Outcome{Status: schemas.Failed, Failure: failure}
			event.Time = claimedBy
			data, err := json.Marshal(event)
			if err == nil {
				err = add(Entry{Event: &event, Subject: subject, Data: data, expires: wire.Expiry(&event, true)})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
