package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/keys"
)

// A Copy sums up what one node's own store holds of a stream.
type Copy struct {
	Messages, LastSequence uint64
	// Digest covers each message with its place, subject and headers. A copy of the queue has none, as reading would take its jobs.
	Digest string
}

// Copies returns, by stream, each node's copy of the history, its content and the queue. No job may be under way.
func (c *Cluster) Copies(ctx context.Context) (map[string][]Copy, error) {
	copies := map[string][]Copy{}
	for _, node := range c.Nodes {
		for _, name := range []string{eventsStream, contentStream} {
			err := c.withStream(ctx, keys.Broker, name, func(stream jetstream.Stream) error {
				read, err := node.readCopy(ctx, stream)
				copies[name] = append(copies[name], read)
				return err
			})
			if err != nil {
				return nil, fmt.Errorf("%s's copy of %s: %w", node.Name, name, err)
			}
		}
		state, err := c.lead(ctx, node, jobsStream)
		if err != nil {
			return nil, err
		}
		copies[jobsStream] = append(copies[jobsStream], Copy{Messages: state.Msgs, LastSequence: state.LastSeq})
	}
	return copies, nil
}

func (n *Node) readCopy(ctx context.Context, stream jetstream.Stream) (read Copy, err error) {
	consumer, err := n.ownConsumer(ctx, stream)
	if err != nil {
		return read, err
	}
	digest := sha256.New()
	read.Messages = consumer.CachedInfo().NumPending
	err = consume(ctx, consumer, read.Messages, func(message jetstream.Msg) error {
		metadata, err := message.Metadata()
		if err == nil {
			read.LastSequence = metadata.Sequence.Stream
			fmt.Fprintln(digest, read.LastSequence, message.Subject(), message.Headers(), len(message.Data()))
			digest.Write(message.Data())
		}
		return err
	})
	read.Digest = fmt.Sprintf("%.8x", digest.Sum(nil))
	return read, err
}

// ownConsumer returns one that reads this node's store. NATS puts a consumer with one replica on a node of its own choice.
func (n *Node) ownConsumer(ctx context.Context, stream jetstream.Stream) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: patience,
		})
		if err != nil || consumer.CachedInfo().Cluster.Leader == n.Name {
			return consumer, err
		}
	}
}

// Lead makes a node the leader of the queue and of the history.
func (c *Cluster) Lead(ctx context.Context, node *Node) error {
	for _, name := range []string{jobsStream, eventsStream} {
		if _, err := c.lead(ctx, node, name); err != nil {
			return err
		}
	}
	return nil
}

// lead returns the stream's state as its new leader has it.
func (c *Cluster) lead(ctx context.Context, node *Node, name string) (state jetstream.StreamState, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = c.connect(keys.Broker, func(conn *nats.Conn) error {
		for {
			stream, err := findStream(ctx, conn, name)
			if err != nil {
				return fmt.Errorf("making %s the leader: %w", node.Name, err)
			}
			if info := stream.CachedInfo(); info.Cluster.Leader == node.Name {
				state = info.State
				return nil
			}
			// Whatever the answer, the next look tells.
			_, _ = conn.Request("$JS.API.STREAM.LEADER.STEPDOWN."+name, fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, node.Name), time.Second)
			time.Sleep(200 * time.Millisecond)
		}
	})
	return state, err
}
