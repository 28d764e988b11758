package broker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"terraform.local/tfsystem/broker/keys"
)

// closeBudget is what Close spends on unfinished jobs. Terraform gives a provider two seconds to exit.
const closeBudget = 500 * time.Millisecond

// Embedded is a NATS server inside this process. Other processes need a key from its data_dir, and reach it only on loopback.
type Embedded struct {
	client *Client
	queue  *Queue
	close  func() error
}

// OpenEmbedded starts a server that keeps its history under dataDir, which any
// number of processes may share. ctx bounds the start, not the server's life.
func OpenEmbedded(ctx context.Context, dataDir string) (*Embedded, error) {
	embedded, err := openEmbedded(ctx, dataDir)
	if err != nil {
		return nil, fmt.Errorf("data_dir %s: %w", dataDir, err)
	}
	return embedded, nil
}

func openEmbedded(ctx context.Context, dataDir string) (*Embedded, error) {
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, err
	}
	pool, err := prepareDataDir(dataDir)
	if err != nil {
		return nil, err
	}
	// Jobs stay on disk after they end. Sealed to a key that dies with this
	// process, their credentials and write-only values are then lost to everyone.
	workerKey, err := newXKey()
	if err != nil {
		return nil, err
	}
	var entrance *door
	if hasLoopback() {
		if entrance, err = newDoor(dataDir, keys.Provider, keys.Auditor); err != nil {
			return nil, err
		}
	}
	store, err := takeStore(ctx, dataDir, entrance)
	if err != nil {
		return nil, err
	}
	e := &Embedded{queue: newQueue(store.link, workerKey, pool)}
	var tidying sync.WaitGroup
	tidying.Go(func() { tidy(store.link.alive, dataDir, time.Now()) })
	e.close = sync.OnceValue(func() error {
		defer tidying.Wait()
		if e.client != nil {
			e.client.stop()
		}
		ctx, cancel := context.WithTimeout(context.Background(), closeBudget)
		defer cancel()
		return store.close(ctx)
	})
	if e.client, err = newClient(ctx, &pools{link: store.link, only: workerKey.public}); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

// Client returns the submitting side.
func (e *Embedded) Client() *Client { return e.client }

// Queue returns the working side.
func (e *Embedded) Queue() *Queue { return e.queue }

// Close stops the server and fails the calls that wait on it. Stop the worker
// first: a job that is still running is recorded as of unknown outcome.
func (e *Embedded) Close() error { return e.close() }
