package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

const jobsStream, eventsStream, contentStream = "SYSTEM_JOBS", "SYSTEM_EVENTS", "OBJ_SYSTEM_CONTENT"

// connect goes past the relays. It shares no code with the product's clients, which it is to judge.
func (c *Cluster) connect(role keys.Role, use func(*nats.Conn) error) error {
	folder := c.Keys.Folder(role)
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
	return c.connect(keys.Auditor, func(conn *nats.Conn) error {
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

// findStream asks again while the stream is between leaders.
func findStream(ctx context.Context, conn *nats.Conn, name string) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		var stream jetstream.Stream
		stream, err = js.Stream(asking, name)
		if cancel(); err == nil && stream.CachedInfo().Cluster.Leader != "" {
			return stream, nil
		}
	}
	return nil, fmt.Errorf("reading %s: %w", name, errors.Join(ctx.Err(), err))
}

func (c *Cluster) withStream(ctx context.Context, role keys.Role, name string, use func(jetstream.Stream) error) error {
	return c.connect(role, func(conn *nats.Conn) error {
		stream, err := findStream(ctx, conn, name)
		if err != nil {
			return err
		}
		return use(stream)
	})
}

// Jobs counts the jobs that the queue has ever accepted, and those that are still in it.
func (c *Cluster) Jobs(ctx context.Context) (accepted, left int, err error) {
	err = c.withStream(ctx, keys.Auditor, jobsStream, func(jobs jetstream.Stream) error {
		state := jobs.CachedInfo().State
		accepted, left = int(state.LastSeq), int(state.Msgs)
		return nil
	})
	return accepted, left, err
}

// Events returns the whole history, oldest first.
func (c *Cluster) Events(ctx context.Context) (events []schemas.Event, err error) {
	err = c.withStream(ctx, keys.Auditor, eventsStream, func(stream jetstream.Stream) error {
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
		if err != nil {
			return err
		}
		return consume(ctx, consumer, stream.CachedInfo().State.Msgs, func(message jetstream.Msg) error {
			events = append(events, schemas.Event{})
			return json.Unmarshal(message.Data(), &events[len(events)-1])
		})
	})
	return events, err
}

// consume reads so many messages, for as long as they keep coming.
func consume(ctx context.Context, consumer jetstream.Consumer, count uint64, each func(jetstream.Msg) error) error {
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for i := range count {
		message, err := messages.Next(jetstream.NextMaxWait(patience))
		if err == nil {
			err = each(message)
		}
		if err != nil {
			return fmt.Errorf("reading message %d of %d: %w", i+1, count, err)
		}
	}
	return nil
}
