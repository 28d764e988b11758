package main

import (
	"context"
	"errors"
	"sync"

	"terraform.local/tfsystem/broker"
)

var errExiting = errors.New("the provider is exiting")

// queues opens what the provider block asks for, and closes it when the process ends.
type queues struct {
	mu      sync.Mutex
	stopped bool
	stops   []func()
}

// Connect dials without the lock, so that a silent broker cannot hold up the exit.
func (q *queues) Connect(remote broker.Remote) (*broker.Client, error) {
	client, err := remote.Connect(context.Background())
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		client.Close()
		return nil, errExiting
	}
	q.stops = append(q.stops, client.Close)
	return client, nil
}

func (q *queues) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	for _, stop := range q.stops {
		stop()
	}
}
