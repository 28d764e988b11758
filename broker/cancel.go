package broker

import (
	"context"
	"sync"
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
	cancel  context.CancelFunc
	holders int
}

func newBatches(parent context.Context) *batches {
	return &batches{parent: parent, byName: map[string]*liveBatch{}}
}

func (b *batches) hold(name string) (batch *liveBatch, release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if batch = b.byName[name]; batch == nil {
		batch = &liveBatch{}
		batch.ctx, batch.cancel = context.WithCancel(b.parent)
		b.byName[name] = batch
	}
	batch.holders++
	return batch, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if batch.holders--; batch.holders == 0 {
			batch.cancel()
			delete(b.byName, name)
		}
	}
}

func (b *batches) cancel(name string) {
	batch, release := b.hold(name)
	batch.cancel()
	time.AfterFunc(cancelMemory, release)
}
