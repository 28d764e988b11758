package natsconn

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The timing of retries, and the errors that call for one.
const (
	// FirstTimeout is when a request to a shared queue is made again. Each try gets longer, up to MaxTimeout.
	FirstTimeout = 3 * time.Second
	MaxTimeout   = 6 * time.Second
	RetryDelay   = 200 * time.Millisecond
	// failoverAfter is how long a node may be of no use before another is tried: it may be cut off from the rest.
	failoverAfter = 10 * time.Second

	// A cluster gives these while another write to the subject, or with the id, is undecided.
	codeCheckInFlight     jetstream.ErrorCode = 10164
	codeDuplicateInFlight jetstream.ErrorCode = 10158
	codeStoreFailed       jetstream.ErrorCode = 10077
)

// Attempt makes a request once, and leaves a node that has long been of no use.
func (c *Conn) Attempt(ctx context.Context, limit time.Duration, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := request(limited)
	switch since := c.failingSince.Load(); {
	case !isTransient(err):
		if since != nil {
			c.failingSince.Store(nil)
		}
	case ctx.Err() != nil:
	case since == nil:
		c.failingSince.Store(new(time.Now()))
	case time.Since(*since) > failoverAfter && c.failingSince.CompareAndSwap(since, nil):
		c.TryAnotherNode()
	}
	return err
}

// TryAnotherNode leaves the connection's node, and reports whether there is another.
func (c *Conn) TryAnotherNode() bool {
	return len(c.NATS.Servers()) > 1 && c.NATS.ForceReconnect() == nil
}

func isTransient(err error) bool {
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused {
		return refusal.Code >= http.StatusInternalServerError && !IsFull(err) && refusal.ErrorCode != jetstream.JSErrCodeJetStreamNotEnabledForAccount ||
			refusal.Code == http.StatusTooManyRequests || refusal.ErrorCode == codeCheckInFlight || refusal.ErrorCode == codeDuplicateInFlight
	}
	return err != nil && !errors.Is(err, nats.ErrMaxPayload) && !errors.Is(err, nats.ErrConnectionClosed) && !errors.Is(err, jetstream.ErrMsgNotFound) &&
		!errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound)
}

// IsFull reports whether a stream refused a message because of its bounds.
func IsFull(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	return refused && refusal.ErrorCode == codeStoreFailed && strings.Contains(refusal.Description, "maximum")
}
