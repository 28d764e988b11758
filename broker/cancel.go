package broker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

const (
	// cancelRetention is how long a cancellation waits for jobs that it has overtaken.
	cancelRetention = time.Minute
	// selectionRetention is that of a selection, which could also pick the jobs of a later run.
	selectionRetention = 2 * wire.CancelInterval
)

// batches gives the jobs of each batch one context, which a cancellation ends.
type batches struct {
	parent context.Context

	mu     sync.Mutex
	byName map[string]*liveBatch
	jobs   map[*schemas.Job]context.CancelCauseFunc
	// selected has when each selection was last canceled.
	selected map[wire.Selection]time.Time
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
	return &batches{parent: parent, byName: map[string]*liveBatch{}, jobs: map[*schemas.Job]context.CancelCauseFunc{}, selected: map[wire.Selection]time.Time{}}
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

// admit returns a context for one job, which ends with its batch's or when the job is selected.
func (b *batches) admit(job *schemas.Job) (batch *liveBatch, ctx context.Context, leave func()) {
	batch, release := b.hold(job.Batch)
	ctx, cancel := context.WithCancelCause(batch.ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs[job] = cancel
	for chosen, at := range b.selected {
		if time.Since(at) > selectionRetention {
			delete(b.selected, chosen)
		} else if chosen.Has(job) {
			cancel(nil)
		}
	}
	return batch, ctx, func() {
		b.mu.Lock()
		delete(b.jobs, job)
		b.mu.Unlock()
		cancel(nil)
		release()
	}
}

func (b *batches) cancel(signal wire.BatchSignal) {
	if signal.Jobs == nil {
		batch, release := b.hold(signal.Batch)
		batch.cancel(nil)
		time.AfterFunc(cancelRetention, release)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.selected[*signal.Jobs] = time.Now()
	for job, cancel := range b.jobs {
		if signal.Jobs.Has(job) {
			cancel(nil)
		}
	}
}

func (b *batches) want(signal wire.BatchSignal) {
	batch, release := b.hold(signal.Batch)
	defer release()
	batch.wanted.Store(new(time.Now()))
	select {
	case batch.answered <- struct{}{}:
	default:
	}
}
