package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
)

const (
	// DefaultMaxJobs is room for about ten Terraform runs at full speed.
	DefaultMaxJobs = 250_000
	// transitAge removes what a provider that was killed has left in transit. No job waits as long.
	transitAge = 2 * wire.MaxWait
)

// Layout is what an operator chooses of the streams of a shared queue.
type Layout struct {
	// Replicas is 1 on a single server and 3 in a cluster.
	Replicas int
	// MaxJobs bounds the unfinished jobs. Past it, new ones are refused.
	MaxJobs int64
}

// Streams returns the configuration of each stream of a shared queue.
func (l Layout) Streams() []jetstream.StreamConfig {
	jobs, events, transit := wire.JobsConfig(), wire.EventsConfig(), wire.BucketConfig(wire.TransitBucket)
	events.AllowMsgTTL = true
	jobs.MaxMsgs, jobs.Discard, transit.MaxAge = l.MaxJobs, jetstream.DiscardNew, transitAge
	// A job outside every partition would wait for ever, so it must not get in.
	jobs.Subjects = make([]string, wire.Partitions)
	for p := range wire.Partitions {
		jobs.Subjects[p] = wire.PartitionFilter("*", p)
	}
	streams := []jetstream.StreamConfig{events, transit, wire.BucketConfig(wire.ContentBucket), {
		Name: wire.PoolsStream, Description: "What the workers of each pool agree on",
		Subjects: []string{wire.PoolsPrefix + ">", wire.RosterSubject}, MaxMsgsPerSubject: 1,
	}, jobs} // Last, so that whoever finds it has found them all.
	for i := range streams {
		streams[i].Replicas = l.Replicas
	}
	return streams
}

// createStreams creates the streams that are missing. Of those that exist, it only changes the bound on jobs, and makes a place for the roster.
func createStreams(ctx context.Context, conn *natsconn.Conn, streams []jetstream.StreamConfig) error {
	for _, config := range streams {
		// A lack of room or of peers may pass, and so is tried again, but is the cause if it does not.
		var refusal *jetstream.APIError
		err := conn.Retry(ctx, func(ctx context.Context) error {
			stream, err := conn.JS.Stream(ctx, config.Name)
			switch {
			case errors.Is(err, jetstream.ErrStreamNotFound):
				_, err = conn.JS.CreateStream(ctx, config)
				errors.As(err, &refusal)
			case err == nil && config.MaxMsgs > 0 && stream.CachedInfo().Config.MaxMsgs != config.MaxMsgs:
				changed := stream.CachedInfo().Config
				// The server would drop the oldest jobs to get under a lower bound.
				changed.MaxMsgs = max(config.MaxMsgs, int64(stream.CachedInfo().State.Msgs))
				_, err = conn.JS.UpdateStream(ctx, changed)
			case err == nil && config.Name == wire.PoolsStream && !slices.Contains(stream.CachedInfo().Config.Subjects, wire.RosterSubject):
				changed := stream.CachedInfo().Config
				changed.Subjects = config.Subjects
				_, err = conn.JS.UpdateStream(ctx, changed)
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

// SetUp creates the streams that the queue lacks, with a login that may do so, and tells it of the logins in a broker's folder.
// With no Replicas, a cluster gets three.
func SetUp(ctx context.Context, r broker.Remote, layout Layout) error {
	return natsconn.Dialer(r).Open(ctx, keys.Broker, func(ctx context.Context, conn *natsconn.Conn) error {
		defer conn.Close()
		if clustered := conn.NATS.ConnectedClusterName() != ""; layout.Replicas == 0 && clustered {
			layout.Replicas = 3
		} else if layout.Replicas > 1 && !clustered {
			return fmt.Errorf("it is a single server, and cannot keep %d replicas", layout.Replicas)
		}
		layout.MaxJobs = cmp.Or(layout.MaxJobs, DefaultMaxJobs)
		if err := createStreams(ctx, conn, layout.Streams()); err != nil || r.Keys == "" {
			return err
		}
		return storeRoster(ctx, conn, r.Keys)
	})
}

func storeRoster(ctx context.Context, conn *natsconn.Conn, folder keys.Folder) error {
	roster, err := folder.Roster()
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It is a person's folder.
	} else if err != nil {
		return err
	}
	if conn.Pools, err = conn.Stream(ctx, wire.PoolsStream); err == nil {
		_, err = conn.MergeRoster(ctx, roster)
	}
	return err
}
