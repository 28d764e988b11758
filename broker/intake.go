package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// intake brings a worker the jobs of its partitions, through one consumer.
// That is replaced whenever the partitions change or a message may have been
// lost, since plain redelivery would reorder jobs.
type intake struct {
	share *share
	// take gets each job once a tenure. A job of the backlog may have been in other hands.
	take func(t *tenure, message jetstream.Msg, metadata *jetstream.MsgMetadata, backlog bool)

	mu     sync.Mutex
	cancel context.CancelFunc
}

// renew drops the present consumer for one with the partitions that are owned now.
func (in *intake) renew() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.cancel != nil {
		in.cancel()
	}
}

func (in *intake) run(ctx context.Context) {
	for ctx.Err() == nil {
		current, cancel := context.WithCancel(ctx)
		in.mu.Lock()
		in.cancel = cancel
		in.mu.Unlock()
		if err := in.consume(current); current.Err() == nil {
			in.share.link.log.Warn("taking jobs afresh", "cause", err)
			sleep(current, retryPause)
		}
		cancel()
	}
}

func (in *intake) consume(ctx context.Context) error {
	link, holdings := in.share.link, &in.share.holdings
	owned := holdings.tally().owned
	if owned == 0 {
		<-ctx.Done()
		return nil
	}
	// A worker that wakes from a pause must not delete its successor's consumer.
	if err := holdings.awaitCurrent(ctx, nil); err != nil {
		return err
	}
	var consumer jetstream.Consumer
	err := link.attempt(ctx, 2*firstAttempt, func(ctx context.Context) (err error) {
		if err = in.evict(ctx, owned); err == nil {
			consumer, err = link.jobs.CreateConsumer(ctx, in.config(owned))
		}
		return err
	})
	if err != nil {
		return err
	}
	jobs, err := link.stream(ctx, jobsStream)
	if err != nil {
		return err
	}
	backlogEnd := jobs.CachedInfo().State.LastSeq
	noAckLost := func(info *jetstream.ConsumerInfo) bool { return info.NumAckPending <= holdings.tally().held }
	return link.pull(ctx, consumer, noAckLost, func(message jetstream.Msg, metadata *jetstream.MsgMetadata) {
		if t := holdings.hold(partitionOf(message.Subject()), metadata.Sequence.Stream, message); t != nil {
			in.take(t, message, metadata, metadata.Sequence.Stream <= backlogEnd || metadata.NumDelivered > 1)
		}
	})
}

// config names the consumer POOL~PARTITIONS~ID, so that what it filters is known even when its node is down.
func (in *intake) config(owned uint64) jetstream.ConsumerConfig {
	config := workerConsumer(fmt.Sprintf("%s~%x~%s", token(in.share.self.Pool), owned, newID()))
	config.Description, config.InactiveThreshold = in.share.self.ID, 5*time.Minute
	for p := range partitions {
		if owned&(1<<p) != 0 {
			config.FilterSubjects = append(config.FilterSubjects, partitionFilter(token(in.share.self.Pool), p))
		}
	}
	return config
}

// evict deletes the consumers that filter an owned partition: a work queue allows only one.
func (in *intake) evict(ctx context.Context, owned uint64) error {
	jobs := in.share.link.jobs
	names := jobs.ConsumerNames(ctx)
	var overlapping []string
	for name := range names.Name() {
		if parts := strings.Split(name, "~"); len(parts) == 3 && parts[0] == token(in.share.self.Pool) {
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

func workerConsumer(name string) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Name: name, MemoryStorage: true, AckPolicy: jetstream.AckExplicitPolicy, AckWait: forever, MaxAckPending: -1, MaxDeliver: -1,
	}
}
