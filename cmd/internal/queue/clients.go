package queue

import (
	"context"
	"errors"
	"log"
	"path/filepath"
	"sync"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/worker"
)

var errExiting = errors.New("the process is exiting")

// Clients opens clients that submit jobs, and closes them all at the end. It implements provider.Queues.
type Clients struct {
	// Context bounds the opening of a client, not its life.
	Context context.Context
	// WorkerGrace, if set, is the longest that Close waits for an embedded worker.
	WorkerGrace time.Duration
	// OnOpen, if set, is called with each new client.
	OnOpen func(*broker.Client)

	mu      sync.Mutex
	closed  bool
	closers []func()
}

// Embed runs a broker and a worker inside this process. It holds the lock, so that no exit leaves a store half open.
func (c *Clients) Embed(dataDir string) (*broker.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errExiting
	}
	node, err := embedded.Open(c.Context, dataDir)
	if err != nil {
		return nil, err
	}
	// The worker outlives a Ctrl-C, to record how the canceled jobs ended.
	working, stop := context.WithCancel(context.WithoutCancel(c.Context))
	running, ended := context.WithCancel(context.Background())
	go func() {
		defer ended()
		config := worker.Config{CacheDir: filepath.Join(dataDir, "fallbacks")}
		if err := config.Run(working, node.Queue(), all.Kinds()); err != nil {
			log.Printf("[ERROR] the embedded worker failed: %v", err)
			_ = node.Close() // That fails the jobs, which would otherwise wait for ever.
		}
	}()
	return c.add(node.Client(), func() {
		stop()
		if c.WorkerGrace > 0 {
			time.AfterFunc(c.WorkerGrace, ended)
		}
		<-running.Done()
		if err := node.Close(); err != nil {
			log.Printf("[WARN] closing the embedded broker: %v", err)
		}
	}), nil
}

// Connect dials a shared queue without the lock, so that a silent broker cannot hold up the exit.
func (c *Clients) Connect(remote broker.Remote) (*broker.Client, error) {
	client, err := remote.Connect(c.Context)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		client.Close()
		return nil, errExiting
	}
	return c.add(client, client.Close), nil
}

func (c *Clients) add(client *broker.Client, closer func()) *broker.Client {
	c.closers = append(c.closers, closer)
	if c.OnOpen != nil {
		c.OnOpen(client)
	}
	return client
}

// Close closes every client, and refuses new ones.
func (c *Clients) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, closer := range c.closers {
		closer()
	}
}
