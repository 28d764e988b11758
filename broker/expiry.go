package broker

import (
	"bytes"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas"
)

// Changes stay until they are pruned. What only reads is kept for a time.
const (
	keepQuiet = time.Hour
	// keepQuery is for a read that runs a command, whose claim must outlive its job.
	keepQuery = 2 * maxWait
	// keepFinding is for a read that failed or found drift.
	keepFinding = 7 * 24 * time.Hour

	// expiresHeader stands in for a TTL in an embedded store, whose server must never delete: see blockfile.
	expiresHeader = "Tfsystem-Expires"
)

// expiry returns the zero time for an event that stays.
func expiry(event *schemas.Event, claimed bool) time.Time {
	switch outcome := event.Outcome; {
	case event.Type == schemas.Waiting:
		return event.Time.Add(keepQuiet)
	case event.Action == schemas.Converge, event.Action == schemas.Adopt && claimed:
		return time.Time{}
	case outcome != nil && (outcome.Failure != nil || len(outcome.Drift) > 0):
		return event.Time.Add(keepFinding)
	case outcome == nil || claimed:
		return event.Time.Add(keepQuery)
	}
	return event.Time.Add(keepQuiet)
}

func (l *link) eventMessage(subject string, data []byte, expires time.Time) *nats.Msg {
	message := newMessage(subject, data)
	if !expires.IsZero() && l.shared {
		message.Header.Set(jetstream.MsgTTLHeader, max(time.Until(expires), time.Second).Round(time.Second).String())
	} else if !expires.IsZero() {
		message.Header.Set(expiresHeader, expires.UTC().Format(time.RFC3339))
	}
	return message
}

// expiryIn reads the stored header of an embedded event.
func expiryIn(header []byte) time.Time {
	_, rest, _ := bytes.Cut(header, []byte(expiresHeader+": "))
	value, _, _ := bytes.Cut(rest, []byte("\r"))
	if len(value) == 0 {
		return time.Time{}
	}
	expires, _ := time.Parse(time.RFC3339, string(value))
	return expires
}
