// Package embedded runs a queue inside this process, with its history in a data_dir.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas/wait"
)

// closeBudget is what Close spends on unfinished jobs and on archiving. Terraform gives a provider two seconds to exit.
const closeBudget = 500 * time.Millisecond

// Broker is a NATS server inside this process. Other processes need a key from its data_dir, and reach it only on loopback.
type Broker struct {
	pair  broker.Pair
	store *store.Running
	// maintained is closed once the work on the history in the background has ended.
	maintained chan struct{}
	close      func() error
}

// Open starts a server that keeps its history under dataDir, which any
// number of processes may share. ctx bounds the start, not the server's life.
func Open(ctx context.Context, dataDir string) (*Broker, error) {
	b := &Broker{maintained: make(chan struct{})}
	if err := b.start(ctx, dataDir); err != nil {
		return nil, fmt.Errorf("data_dir %s: %w", dataDir, err)
	}
	b.close = sync.OnceValue(b.stop)
	return b, nil
}

func (b *Broker) start(ctx context.Context, dataDir string) error {
	absolute, err := filepath.Abs(dataDir)
	if err != nil {
		return err
	}
	dir := datadir.Dir(absolute)
	pool, err := dir.Prepare()
	if err != nil {
		return err
	}
	var listener *natsserver.Listener
	if hasLoopback() {
		listener = &natsserver.Listener{Host: "127.0.0.1"}
		if listener.Logins, err = dir.Logins(keys.Provider, keys.Auditor); err != nil {
			return err
		}
	}
	if b.store, err = store.Open(ctx, dir.History(), listener); err != nil {
		return err
	}
	if b.pair, err = broker.NewPair(ctx, b.store.Conn, pool); err != nil {
		return errors.Join(err, b.store.Close(ctx))
	}
	go func() {
		defer close(b.maintained)
		store.Maintain(b.store.Conn.Alive, dir.History())
	}()
	return nil
}

// hasLoopback is false in some sandboxes, where the provider must work all the same.
func hasLoopback() bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	return err == nil && listener.Close() == nil
}

func (b *Broker) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeBudget)
	defer cancel()
	b.pair.Stop()
	err := b.store.Close(ctx)
	_ = wait.For(ctx, b.maintained) // The process may exit in the middle of it.
	return err
}

// Client returns the submitting side.
func (b *Broker) Client() *broker.Client { return b.pair.Client }

// Queue returns the working side.
func (b *Broker) Queue() *broker.Queue { return b.pair.Queue }

// Close stops the server and fails the calls that wait on it. Stop the worker
// first: a job that is still running is recorded as of unknown outcome.
func (b *Broker) Close() error { return b.close() }
