package broker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// cancelMemory is how long a cancellation waits for jobs that it has overtaken.
const cancelMemory = time.Minute

// batches gives the jobs of each batch one context, which a cancellation ends.
type batches struct {
	parent context.Context

	mu     sync.Mutex
	byName map[string]*liveBatch
}

type liveBatch struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	holders int

	// On a shared queue, the one job that is the asker has the submitter say whether the batch is still wanted.
	asker, answered chan struct{}
	wanted          atomic.Pointer[time.Time]
}

func (b *liveBatch) isWanted() bool {
	at := b.wanted.Load()
	return at != nil && time.Since(*at) < wantedFor
}

func newBatches(parent context.Context) *batches {
	return &batches{parent: parent, byName: map[string]*liveBatch{}}
}

func (b *batches) hold(name string) (batch *liveBatch, release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if batch = b.byName[name]; batch == nil {
		batch = &liveBatch{asker: make(chan struct{}, 1), answered: make(chan struct{}, 1)}
		batch.ctx, batch.cancel = context.WithCancelCause(b.parent)
		b.byName[name] = batch
	}
	batch.holders++
	return batch, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if batch.holders--; batch.holders == 0 {
			batch.cancel(nil)
			delete(b.byName, name)
		}
	}
}

func (b *batches) cancel(name string) {
	batch, release := b.hold(name)
	batch.cancel(nil)
	time.AfterFunc(cancelMemory, release)
}

func (b *batches) want(name string) {
	batch, release := b.hold(name)
	defer release()
	batch.wanted.Store(new(time.Now()))
	select {
	case batch.answered <- struct{}{}:
	default:
	}
}
