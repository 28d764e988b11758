package broker

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"terraform.local/tfsystem/schemas"
)

const (
	// cancelMemory is how long a cancellation waits for jobs that it has overtaken.
	cancelMemory = time.Minute
	// selectionMemory is that of a selection, which could also pick the jobs of a later run.
	selectionMemory = 2 * cancelInterval
)

// batches gives the jobs of each batch one context, which a cancellation ends.
type batches struct {
	parent context.Context

	mu     sync.Mutex
	byName map[string]*liveBatch
	jobs   map[*schemas.Job]context.CancelCauseFunc
	// selected has when each selection was last canceled.
	selected map[selection]time.Time
}

// A selection picks jobs. What is left empty picks all.
type selection struct {
	Host    string `json:"host,omitempty"`
	Run     string `json:"run,omitempty"`
	Job     string `json:"job,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Project string `json:"project,omitempty"`
}

func (s selection) has(job *schemas.Job) bool {
	return cmp.Or(s.Host, job.Target.Host) == job.Target.Host && cmp.Or(s.Run, job.Run.ID) == job.Run.ID &&
		cmp.Or(s.Job, job.ID) == job.ID && cmp.Or(s.Kind, job.Kind) == job.Kind && cmp.Or(s.Project, job.Run.Project) == job.Run.Project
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
	return &batches{parent: parent, byName: map[string]*liveBatch{}, jobs: map[*schemas.Job]context.CancelCauseFunc{}, selected: map[selection]time.Time{}}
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
		if time.Since(at) > selectionMemory {
			delete(b.selected, chosen)
		} else if chosen.has(job) {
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

func (b *batches) cancel(signal batchSignal) {
	if signal.Jobs == nil {
		batch, release := b.hold(signal.Batch)
		batch.cancel(nil)
		time.AfterFunc(cancelMemory, release)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.selected[*signal.Jobs] = time.Now()
	for job, cancel := range b.jobs {
		if signal.Jobs.has(job) {
			cancel(nil)
		}
	}
}

func (b *batches) want(signal batchSignal) {
	batch, release := b.hold(signal.Batch)
	defer release()
	batch.wanted.Store(new(time.Now()))
	select {
	case batch.answered <- struct{}{}:
	default:
	}
}
