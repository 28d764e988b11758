package scrub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/avl"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/natsconn"
)

// A census says which of the messages up to last a stream still has. It comes from the leader: another node may not know of a deletion yet.
type census struct {
	last uint64
	kept avl.SequenceSet
	// next is the first sequence that is not counted yet.
	next uint64
}

func (c *census) isDeleted(sequence uint64) bool {
	return sequence <= c.last && !c.kept.Exists(sequence)
}

func (c *census) deleted() uint64 { return c.last - uint64(c.kept.Size()) }

func (c *census) add(sequence uint64) {
	if sequence <= c.last {
		c.kept.Insert(sequence)
	}
	c.next = sequence + 1
}

func (r replica) askLeader(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return r.conn.Stream(ctx, r.stream)
}

// takeCensus must never miss a message, which would then be blanked.
func (r replica) takeCensus(ctx context.Context, stream jetstream.Stream) (*census, error) {
	info := stream.CachedInfo()
	c := &census{last: info.State.LastSeq, next: max(1, info.State.FirstSeq)}
	// A work queue allows no consumer but its workers'.
	if info.State.Msgs > natsconn.Burst && info.Config.Retention != jetstream.WorkQueuePolicy {
		if err := r.countByConsumer(ctx, stream, c); err != nil {
			return nil, err
		}
	}
	// A leader that is shutting down says that it has no next message. So it must say that twice, and its own count must agree.
	for range 2 {
		if err := r.countSingly(ctx, c); err != nil {
			return nil, err
		}
		after, err := r.askLeader(ctx)
		if err != nil {
			return nil, err
		}
		if state := after.CachedInfo().State; state.LastSeq-state.Msgs < c.deleted() {
			return nil, errors.New("the leader has more messages than can be read from it")
		}
	}
	return c, nil
}

// countByConsumer is the quick way. It stops at a pause or a gap in the deliveries, and leaves the rest to countSingly.
func (r replica) countByConsumer(ctx context.Context, stream jetstream.Stream, c *census) error {
	consumer, err := r.consumerOnLeader(ctx, stream)
	if consumer == nil {
		return err
	}
	defer stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) //nolint:errcheck // It also expires.
	messages, err := consumer.Messages(jetstream.PullMaxBytes(natsconn.PullBytes), jetstream.PullExpiry(natsconn.PullExpiry))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for delivered, pending := uint64(1), true; pending && c.next <= c.last && ctx.Err() == nil; delivered++ {
		metadata := nextMetadata(messages)
		if metadata == nil || metadata.Sequence.Consumer != delivered {
			break
		}
		c.add(metadata.Sequence.Stream)
		pending = metadata.NumPending > 0
	}
	return ctx.Err()
}

// nextMetadata is nil if no message comes.
func nextMetadata(messages jetstream.MessagesContext) *jetstream.MsgMetadata {
	message, err := messages.Next(jetstream.NextMaxWait(natsconn.MaxTimeout))
	if err != nil {
		return nil
	}
	metadata, _ := message.Metadata()
	return metadata
}

// placementTries is ample, since the server picks one of three or five nodes at random.
const placementTries = 50

// consumerOnLeader returns nil if the server puts none there.
func (r replica) consumerOnLeader(ctx context.Context, stream jetstream.Stream) (consumer jetstream.Consumer, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for range placementTries {
		err := r.conn.Retry(ctx, func(ctx context.Context) (err error) {
			consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
				HeadersOnly: true, AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: stepTimeout,
			})
			return err
		})
		if err != nil {
			return nil, err
		}
		if place := consumer.CachedInfo().Cluster; place == nil || place.Leader == nodesOf(stream.CachedInfo())[0] {
			return consumer, nil
		}
		_ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) // It also expires.
	}
	return nil, nil
}

// countSingly asks for each message. The library would ask any node for a job, and one that lags lacks the newest.
func (r replica) countSingly(ctx context.Context, c *census) error {
	for c.next <= c.last {
		request, err := json.Marshal(natsd.JSApiMsgGetRequest{Seq: c.next, NextFor: ">"})
		if err != nil {
			return err
		}
		var answer natsd.JSApiMsgGetResponse
		asking, cancel := context.WithTimeout(ctx, stepTimeout)
		err = r.conn.Retry(asking, func(ctx context.Context) error {
			reply, err := r.conn.NATS.RequestWithContext(ctx, fmt.Sprintf(natsd.JSApiMsgGetT, r.stream), request)
			if err != nil {
				return err
			}
			answer = natsd.JSApiMsgGetResponse{}
			if err := json.Unmarshal(reply.Data, &answer); err != nil || answer.Message != nil || natsd.IsNatsErr(answer.Error, natsd.JSNoMessageFoundErr) {
				return err
			}
			return fmt.Errorf("reading message %d: %w", c.next, answer.Error)
		})
		cancel()
		if err != nil || answer.Message == nil {
			return err
		}
		c.add(answer.Message.Sequence)
	}
	return nil
}

// nodesOf names the nodes that have a stream, its leader first.
func nodesOf(info *jetstream.StreamInfo) []string {
	if info.Cluster == nil {
		return []string{""}
	}
	nodes := []string{info.Cluster.Leader}
	for _, replica := range info.Cluster.Replicas {
		nodes = append(nodes, replica.Name)
	}
	return nodes
}
