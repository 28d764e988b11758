package lease

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas/wait"
)

// jobConsumer brings a worker the jobs of its partitions, through one consumer.
// That is replaced whenever the partitions change or a message may have been
// lost, since plain redelivery would reorder jobs.
type jobConsumer struct {
	rebalancer *Rebalancer
	take       func(*Job)
	cancel     atomic.Pointer[context.CancelFunc]
}

// renew drops the present consumer for one with the partitions that are owned now.
func (c *jobConsumer) renew() {
	if cancel := c.cancel.Load(); cancel != nil {
		(*cancel)()
	}
}

func (c *jobConsumer) run(ctx context.Context) {
	reminder := rate.Sometimes{Interval: 10 * time.Second} // A restore can keep the jobs' stream away for long.
	for ctx.Err() == nil {
		current, cancel := context.WithCancel(ctx)
		c.cancel.Store(&cancel)
		if err := c.consume(current); current.Err() == nil {
			reminder.Do(func() { c.rebalancer.conn.Log.Warn("recreating the consumer of jobs", "cause", err) })
			wait.Sleep(current, natsconn.RetryDelay)
		}
		cancel()
	}
}

func (c *jobConsumer) consume(ctx context.Context) error {
	conn, partitions := c.rebalancer.conn, &c.rebalancer.owned
	owned := partitions.usage().owned
	if owned == 0 {
		<-ctx.Done()
		return nil
	}
	// A worker that wakes from a pause must not delete its successor's consumer.
	if err := partitions.awaitCurrent(ctx, nil); err != nil {
		return err
	}
	var consumer jetstream.Consumer
	err := conn.Attempt(ctx, 2*natsconn.FirstTimeout, func(ctx context.Context) (err error) {
		if err = c.deleteOverlapping(ctx, owned); err == nil {
			consumer, err = conn.Jobs.CreateConsumer(ctx, c.config(owned))
		}
		return err
	})
	if err != nil {
		return err
	}
	jobs, err := conn.Stream(ctx, wire.JobsStream)
	if err != nil {
		return err
	}
	backlogEnd := jobs.CachedInfo().State.LastSeq
	noAckLost := func(info *jetstream.ConsumerInfo) bool { return info.NumAckPending <= partitions.usage().held }
	return conn.Pull(ctx, consumer, noAckLost, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) {
		if t := partitions.hold(wire.PartitionOf(message.Subject()), metadata.Sequence.Stream, message); t != nil {
			backlog := metadata.Sequence.Stream <= backlogEnd || metadata.NumDelivered > 1
			c.take(&Job{Message: message, Metadata: metadata, Backlog: backlog, owned: partitions, lease: t})
		}
	})
}

// config names the consumer POOL~PARTITIONS~ID, so that what it filters is known even when its node is down.
func (c *jobConsumer) config(owned uint64) jetstream.ConsumerConfig {
	config := natsconn.WorkerConsumer(fmt.Sprintf("%s~%x~%s", wire.Token(c.rebalancer.self.Pool), owned, wire.NewID()))
	config.Description, config.InactiveThreshold = c.rebalancer.self.ID, 5*time.Minute
	for p := range wire.Partitions {
		if owned&(1<<p) != 0 {
			config.FilterSubjects = append(config.FilterSubjects, wire.PartitionFilter(wire.Token(c.rebalancer.self.Pool), p))
		}
	}
	return config
}

// deleteOverlapping deletes the consumers that filter an owned partition: a work queue allows only one.
func (c *jobConsumer) deleteOverlapping(ctx context.Context, owned uint64) error {
	jobs := c.rebalancer.conn.Jobs
	names := jobs.ConsumerNames(ctx)
	var overlapping []string
	for name := range names.Name() {
		if parts := strings.Split(name, "~"); len(parts) == 3 && parts[0] == wire.Token(c.rebalancer.self.Pool) {
			if filtered, _ := strconv.ParseUint(parts[1], 16, 64); filtered&owned != 0 {
				overlapping = append(overlapping, name)
			}
		}
	}
	for _, name := range overlapping {
		if err := jobs.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
	}
	return names.Err()
}
