package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/worker"
)

// Terraform kills a provider two seconds after it asks it to exit, and the broker needs part of that.
const workerGrace = 1200 * time.Millisecond

// embeddedQueue runs a broker and a worker inside this process.
type embeddedQueue struct {
	mu      sync.Mutex
	stopped bool
	stops   []func()
}

func (e *embeddedQueue) start(dataDir string) (*broker.Client, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		return nil, errors.New("the provider is exiting")
	}
	embedded, err := broker.OpenEmbedded(context.Background(), dataDir)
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
	e.stops = append(e.stops, func() {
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

func (e *embeddedQueue) stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
	for _, stop := range e.stops {
		stop()
	}
}
