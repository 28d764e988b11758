package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// audit connects past the relays, with the auditor's key. It shares no code with the product's clients, which it is to judge.
func (c *Cluster) audit(use func(*nats.Conn) error) error {
	folder := c.Keys.Folder(keys.Auditor)
	authority, err := folder.CA()
	if err != nil {
		return err
	}
	login, err := nats.NkeyOptionFromSeed(folder.UserFile())
	if err != nil {
		return err
	}
	conn, err := nats.Connect(c.url(func(node *Node) string { return node.at(clientPort) }),
		login, nats.Timeout(patience), nats.Secure(&tls.Config{RootCAs: authority, ServerName: keys.BrokerName}))
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// AwaitWorkers waits until every worker is in touch and says that it has its even share of the partitions.
func (c *Cluster) AwaitWorkers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return c.audit(func(conn *nats.Conn) error {
		beats, err := conn.SubscribeSync("system.workers.default")
		if err != nil {
			return err
		}
		shares := map[string]int{}
		for len(shares) < len(c.Workers) || !isEven(slices.Collect(maps.Values(shares))) {
			beat, err := beats.NextMsgWithContext(ctx)
			if err != nil {
				return fmt.Errorf("%d workers did not divide the pool; they have %v: %w\n%w", len(c.Workers), shares, err, c.Crashes())
			}
			var worker schemas.Worker
			if err := json.Unmarshal(beat.Data, &worker); err != nil {
				return err
			}
			if shares[worker.ID] = worker.Partitions; !worker.InTouch {
				delete(shares, worker.ID)
			}
		}
		return nil
	})
}

func isEven(shares []int) bool {
	const partitions = 64
	sum := 0
	for _, share := range shares {
		sum += share
	}
	return sum == partitions && slices.Max(shares)-slices.Min(shares) <= 1
}

// withStream asks again while the stream is between leaders.
func (c *Cluster) withStream(ctx context.Context, name string, use func(context.Context, jetstream.Stream) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return c.audit(func(conn *nats.Conn) error {
		js, err := jetstream.New(conn)
		if err != nil {
			return err
		}
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			asking, cancel := context.WithTimeout(ctx, 2*time.Second)
			var stream jetstream.Stream
			stream, err = js.Stream(asking, name)
			if cancel(); err == nil {
				return use(ctx, stream)
			}
		}
		return fmt.Errorf("reading %s: %w (%w)", name, ctx.Err(), err)
	})
}

// Jobs counts the jobs that the queue has ever accepted, and those that are still in it.
func (c *Cluster) Jobs(ctx context.Context) (accepted, left int, err error) {
	err = c.withStream(ctx, "SYSTEM_JOBS", func(_ context.Context, jobs jetstream.Stream) error {
		state := jobs.CachedInfo().State
		accepted, left = int(state.LastSeq), int(state.Msgs)
		return nil
	})
	return accepted, left, err
}

// Events returns the whole history, oldest first.
func (c *Cluster) Events(ctx context.Context) (events []schemas.Event, err error) {
	err = c.withStream(ctx, "SYSTEM_EVENTS", func(ctx context.Context, stream jetstream.Stream) error {
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
		if err != nil {
			return err
		}
		messages, err := consumer.Messages()
		if err != nil {
			return err
		}
		defer messages.Stop()
		events = make([]schemas.Event, stream.CachedInfo().State.Msgs)
		for i := range events {
			message, err := messages.Next(jetstream.NextContext(ctx))
			if err != nil {
				return fmt.Errorf("reading event %d of %d: %w", i+1, len(events), err)
			}
			if err := json.Unmarshal(message.Data(), &events[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return events, err
}
