package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// DefaultMaxJobs is room for about ten Terraform runs at full speed.
	DefaultMaxJobs = 250_000
	// transitAge removes what a provider that was killed has left in transit. No job waits as long.
	transitAge = 2 * maxWait
)

// Layout is what an operator chooses of the streams of a shared queue.
type Layout struct {
	// Replicas is 1 on a single server and 3 in a cluster.
	Replicas int
	// MaxJobs bounds the unfinished jobs. Past it, new ones are refused.
	MaxJobs int64
}

func jobsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: jobsStream, Description: "Operations that wait for a worker",
		Subjects: []string{jobsPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, AllowDirect: true,
	}
}

func eventsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: eventsStream, Description: "What was done to each host",
		Subjects: []string{eventsPrefix + ">"},
		// Without AllowDirect, a claim is always read back from the leader.
		// Messages carry no ids, so a window for duplicates would only be rebuilt in vain at each start.
		Duplicates: 100 * time.Millisecond,
	}
}

// objectsConfig is an object store without rollups, with which whoever may add an object could erase another.
func objectsConfig(bucket string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: objectStream(bucket), Subjects: []string{"$O." + bucket + ".C.>", "$O." + bucket + ".M.>"}, Discard: jetstream.DiscardNew,
	}
}

// Streams returns the configuration of each stream of a shared queue.
func (l Layout) Streams() []jetstream.StreamConfig {
	jobs, events, transit := jobsConfig(), eventsConfig(), objectsConfig(transitBucket)
	events.AllowMsgTTL = true
	jobs.MaxMsgs, jobs.Discard, transit.MaxAge = l.MaxJobs, jetstream.DiscardNew, transitAge
	// A job outside every partition would wait for ever, so it must not get in.
	jobs.Subjects = make([]string, partitions)
	for p := range partitions {
		jobs.Subjects[p] = partitionFilter("*", p)
	}
	streams := []jetstream.StreamConfig{events, transit, objectsConfig(contentBucket), {
		Name: poolsStream, Description: "What the workers of each pool agree on",
		Subjects: []string{poolsPrefix + ">"}, MaxMsgsPerSubject: 1,
	}, jobs} // Last, so that whoever finds it has found them all.
	for i := range streams {
		streams[i].Replicas = l.Replicas
	}
	return streams
}

// lay creates the streams that are missing. Of those that exist, it only changes the bound on jobs.
func (l *link) lay(ctx context.Context, layout Layout) error {
	for _, config := range layout.Streams() {
		// A lack of room or of peers may pass, and so is tried again, but is the cause if it does not.
		var refusal *jetstream.APIError
		err := l.persist(ctx, func(ctx context.Context) error {
			stream, err := l.js.Stream(ctx, config.Name)
			switch {
			case errors.Is(err, jetstream.ErrStreamNotFound):
				_, err = l.js.CreateStream(ctx, config)
				errors.As(err, &refusal)
			case err == nil && config.MaxMsgs > 0 && stream.CachedInfo().Config.MaxMsgs != config.MaxMsgs:
				changed := stream.CachedInfo().Config
				// The server would drop the oldest jobs to get under a lower bound.
				changed.MaxMsgs = max(config.MaxMsgs, int64(stream.CachedInfo().State.Msgs))
				_, err = l.js.UpdateStream(ctx, changed)
			}
			return err
		})
		if errors.Is(err, context.DeadlineExceeded) && refusal != nil {
			err = refusal
		}
		if err != nil {
			return fmt.Errorf("creating the stream %s: %w", config.Name, err)
		}
	}
	return nil
}

func (l *link) createStreams(ctx context.Context) (err error) {
	if l.jobs, err = l.js.CreateStream(ctx, jobsConfig()); err == nil {
		l.events, err = l.js.CreateStream(ctx, eventsConfig())
	}
	return err
}

// stream returns a handle with the stream's present state.
func (l *link) stream(ctx context.Context, name string) (stream jetstream.Stream, err error) {
	err = l.persist(ctx, func(ctx context.Context) (err error) {
		stream, err = l.js.Stream(ctx, name)
		return err
	})
	if l.shared && errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, absence{fmt.Errorf("it has no stream %s; run tfsystem setup", name)}
	}
	return stream, err
}

// last reads the newest message of a subject from the stream's leader, or returns nil if there is none.
func (l *link) last(ctx context.Context, stream jetstream.Stream, subject string) (message *jetstream.RawStreamMsg, err error) {
	err = l.persist(ctx, func(ctx context.Context) (err error) {
		message, err = stream.GetLastMsgForSubject(ctx, subject)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}
