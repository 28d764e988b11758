package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas/wait"
)

// startTimeout is how long Refill waits for brokers that have just been started.
const startTimeout = time.Minute

// Refill creates the streams that a queue lacks, and calls fill before it creates that of the jobs.
// Without that stream no host is dialled. It takes the broker's key.
func Refill(ctx context.Context, r broker.Remote, fill func(*natsconn.Conn) error) error {
	conn, err := dialWithin(ctx, r, startTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	layout := Layout{Replicas: 1, MaxJobs: DefaultMaxJobs}
	if conn.NATS.ConnectedClusterName() != "" {
		layout.Replicas = 3
	}
	others, jobs := layout.splitOffJobs()
	if err := createMissing(ctx, conn, others); err != nil {
		return err
	}
	if err := fill(conn); err != nil {
		return err
	}
	if _, err := conn.Stream(ctx, wire.JobsStream); err == nil {
		return nil // It keeps its bound on jobs.
	}
	return createMissing(ctx, conn, jobs)
}

func (l Layout) splitOffJobs() (others, jobs []jetstream.StreamConfig) {
	streams := l.Streams()
	return streams[:len(streams)-1], streams[len(streams)-1:]
}

// createMissing waits for a cluster to have the nodes that the streams need.
func createMissing(ctx context.Context, conn *natsconn.Conn, streams []jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := createStreams(ctx, conn, streams)
		_, refused := errors.AsType[*jetstream.APIError](err)
		if refused && wait.Sleep(ctx, natsconn.RetryDelay) {
			continue
		}
		if refused || errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%w; check that all nodes are up", err)
		}
		return err
	}
}

// awaitRestore returns once the queue has its stream of jobs, which it leaves to Refill or SetUp to create.
func (s *Server) awaitRestore(ctx context.Context, layout Layout) error {
	others, _ := layout.splitOffJobs()
	if err := s.create(ctx, others); err != nil {
		return err
	}
	s.config.Log.Info("waiting for tfsystem queue restore, unless the queue takes jobs already")
	for wait.Sleep(ctx, natsconn.RetryDelay) {
		err := s.node.Conn.Attempt(ctx, natsconn.FirstTimeout, func(ctx context.Context) error {
			_, err := s.node.Conn.JS.Stream(ctx, wire.JobsStream)
			return err
		})
		if err == nil {
			return nil
		}
	}
	return ctx.Err()
}
