package broker

import (
	"encoding/json"

	"github.com/nats-io/nats.go"
)

// Signals go from process to process and are not stored. Whoever needs an answer asks again until it comes.

// batchSignal is the message on cancelSubject, wantedSubject and under sessionsPrefix.
type batchSignal struct {
	Batch string `json:"batch,omitempty"`
	// Jobs, in a cancellation, takes the place of Batch.
	Jobs *selection `json:"jobs,omitempty"`
}

// pingAnswer says that a pool has a worker.
type pingAnswer struct {
	// Keys are the public keys that all its workers can open, newest first.
	Keys []string `json:"keys"`
}

func (l *link) announce(subject string, signal any) {
	if data, err := json.Marshal(signal); err == nil {
		_ = l.conn.Publish(subject, data) // It fails only while the broker is away.
	}
}

func (l *link) onBatchSignal(subject string, handle func(batchSignal)) (*nats.Subscription, error) {
	return l.conn.Subscribe(subject, func(message *nats.Msg) {
		var signal batchSignal
		if json.Unmarshal(message.Data, &signal) == nil && signal != (batchSignal{}) {
			handle(signal)
		}
	})
}

func unsubscribe(subscription *nats.Subscription) {
	_ = subscription.Unsubscribe() // It fails only once the link is gone.
}
