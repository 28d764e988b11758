package natsconn

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestAMissingStreamIsBelievedTheSecondTime(t *testing.T) {
	backend := shared{conn: &Conn{Alive: t.Context()}}
	for _, second := range []error{nil, jetstream.ErrStreamNotFound} {
		answers := []error{jetstream.ErrStreamNotFound, second}
		err := backend.Retry(t.Context(), func(context.Context) (answer error) {
			answer, answers = answers[0], answers[1:]
			return answer
		})
		if !errors.Is(err, second) || len(answers) > 0 {
			t.Errorf("got %v with %d answers to come, want %v", err, len(answers), second)
		}
	}
}
