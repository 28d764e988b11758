package main

import (
	"context"
	"log"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/worker"
)

// Terraform kills a provider two seconds after it asks it to exit, and the broker needs part of that.
const workerGrace = 1200 * time.Millisecond

// Embed runs a broker and a worker inside this process.
func (q *queues) Embed(dataDir string) (*broker.Client, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return nil, errExiting
	}
	embedded, err := embedded.Open(context.Background(), dataDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := worker.Run(ctx, embedded.Queue(), all.Kinds()); err != nil {
			log.Printf("[ERROR] the embedded worker failed: %v", err)
			_ = embedded.Close() // That fails the jobs, which would otherwise wait for ever.
		}
	}()
	q.stops = append(q.stops, func() {
		cancel()
		select {
		case <-done:
		case <-time.After(workerGrace):
		}
		if err := embedded.Close(); err != nil {
			log.Printf("[WARN] closing the embedded broker: %v", err)
		}
	})
	return embedded.Client(), nil
}
