package broker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A request to a shared queue is made again after firstAttempt, and then given longer each time.
	firstAttempt, lastAttempt = 3 * time.Second, 6 * time.Second
	retryPause                = 200 * time.Millisecond
	// strandedAfter is how long a node may be of no use before another is tried: it may be cut off from the rest.
	strandedAfter = 10 * time.Second

	// A cluster gives these while another write to the subject, or with the id, is undecided.
	codeCheckInFlight     jetstream.ErrorCode = 10164
	codeDuplicateInFlight jetstream.ErrorCode = 10158
	codeStoreFailed       jetstream.ErrorCode = 10077
)

// persist makes a request, which must be safe to repeat. On a shared queue it
// outlasts elections and restarts: until ctx ends, or the link's outage has passed.
func (l *link) persist(ctx context.Context, request func(context.Context) error) error {
	if !l.shared {
		return request(ctx)
	}
	return l.while(ctx, func(ctx context.Context) error {
		for began, limit := time.Now(), firstAttempt; ; {
			err := l.attempt(ctx, limit, request)
			switch {
			case !isTransient(err):
				return err
			case l.outage > 0 && time.Since(began) > l.outage:
				// Otherwise each resource of a run would wait as long again.
				l.fail(fmt.Errorf("the broker has not answered for %v: %w", l.outage, err))
				return context.Cause(l.alive)
			case errors.Is(err, context.DeadlineExceeded):
				limit = min(2*limit, lastAttempt)
			}
			if !sleep(ctx, retryPause/2+rand.N(retryPause)) {
				return ctx.Err()
			}
		}
	})
}

// attempt makes a request once, and leaves a node that has long been of no use.
func (l *link) attempt(ctx context.Context, limit time.Duration, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := request(limited)
	switch since := l.troubled.Load(); {
	case !isTransient(err):
		if since != nil {
			l.troubled.Store(nil)
		}
	case ctx.Err() != nil:
	case since == nil:
		l.troubled.Store(new(time.Now()))
	case time.Since(*since) > strandedAfter && l.troubled.CompareAndSwap(since, nil) && len(l.conn.Servers()) > 1:
		_ = l.conn.ForceReconnect()
	}
	return err
}

func isTransient(err error) bool {
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused {
		return refusal.Code >= http.StatusInternalServerError && !isFull(err) && refusal.ErrorCode != jetstream.JSErrCodeJetStreamNotEnabledForAccount ||
			refusal.Code == http.StatusTooManyRequests || refusal.ErrorCode == codeCheckInFlight || refusal.ErrorCode == codeDuplicateInFlight
	}
	return err != nil && !errors.Is(err, nats.ErrMaxPayload) && !errors.Is(err, nats.ErrConnectionClosed) && !errors.Is(err, jetstream.ErrMsgNotFound) &&
		!errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound)
}

// isFull reports whether a stream refused a message because of its bounds.
func isFull(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	return refused && refusal.ErrorCode == codeStoreFailed && strings.Contains(refusal.Description, "maximum")
}

// sleep reports whether the time has passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
