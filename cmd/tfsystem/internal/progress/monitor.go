package progress

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/schemas"
)

const (
	// retryOpen is how often a history that does not exist yet is looked for.
	retryOpen = 200 * time.Millisecond
	// refreshInterval is how often workers are listed, and runs that nobody looks at are dropped.
	refreshInterval = time.Second
	// unwatchedAfter is how long a run is followed after the last look at it.
	unwatchedAfter = 15 * time.Second
)

// Monitor follows a log's index, and the runs that are being looked at. It is safe for concurrent use.
type Monitor struct {
	mu      sync.Mutex
	index   *index
	watched map[string]*watched
	pools   Pools
	// folds counts the runs that have been followed.
	folds int
	// These are set while the log is open. absent says that it does not exist yet.
	log    *history.Log
	follow func(*watched)
	absent bool
}

// watched is a run that is followed, as of the last look at it.
type watched struct {
	Snapshot
	stop context.CancelFunc
}

// Snapshot is a run at one moment. It is valid only during the call that gets it.
type Snapshot struct {
	*Run
	Now   time.Time
	Pools Pools
	// Fold changes when the run has been folded anew, which voids a Grid's Version.
	Fold int
}

// NewMonitor returns a Monitor that knows nothing until Run.
func NewMonitor() *Monitor {
	return &Monitor{index: &index{runs: map[string]*tally{}}, watched: map[string]*watched{}}
}

// Run opens the log, as soon as it exists, and follows it until ctx ends, which is no error. The index begins at since.
func (m *Monitor) Run(ctx context.Context, open func(context.Context) (*history.Log, error), since time.Time) error {
	log, err := open(ctx)
	retries := rate.NewLimiter(rate.Every(retryOpen), 1)
	for errors.Is(err, history.ErrNoHistory) && retries.Wait(ctx) == nil {
		m.locked(func() { m.absent = true })
		log, err = open(ctx)
	}
	if err == nil {
		defer log.Close()
		err = m.serve(ctx, log, since)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (m *Monitor) serve(ctx context.Context, log *history.Log, since time.Time) error {
	group, ctx := errgroup.WithContext(ctx)
	fold := func(ctx context.Context, filter history.Filter, add func(history.Entry, time.Time)) {
		group.Go(func() error {
			err := log.Follow(ctx, filter, func(entry history.Entry) error {
				m.locked(func() { add(entry, time.Now()) })
				return nil
			})
			if ctx.Err() != nil {
				err = nil // A run that is dropped must not end the others.
			}
			return err
		})
	}
	m.locked(func() {
		m.log, m.absent, m.follow = log, false, func(w *watched) {
			var following context.Context
			following, w.stop = context.WithCancel(ctx)
			fold(following, history.Filter{Run: w.id}, w.Add)
		}
	})
	fold(ctx, history.Filter{Since: since}, m.index.Add)
	refreshes := rate.NewLimiter(rate.Every(refreshInterval), 1)
	for refreshes.Wait(ctx) == nil {
		m.refresh(ctx, log)
	}
	m.locked(func() { m.log, m.follow = nil, nil })
	return group.Wait()
}

func (m *Monitor) refresh(ctx context.Context, log *history.Log) {
	busy := false
	m.locked(func() {
		for id, w := range m.watched {
			busy = busy || w.jobs.Len() > 0
			if time.Since(w.Now) > unwatchedAfter {
				w.stop()
				delete(m.watched, id)
			}
		}
	})
	// If the workers cannot be listed, every pool counts as served. Follow reports a broker that has gone.
	var pools Pools
	if busy {
		if workers, err := log.Workers(ctx); err == nil {
			pools = PoolsOf(workers)
		}
	}
	m.locked(func() { m.pools = pools })
}

// Runs lists the latest runs. They are complete once the whole log has been read.
func (m *Monitor) Runs() (runs []Summary, complete bool) {
	m.locked(func() { runs, complete = m.index.Runs(time.Now()), m.index.caughtUp || m.absent })
	return runs, complete
}

// Look calls see with a run, unless that is still being read. The run is followed for as long as this is repeated.
func (m *Monitor) Look(id string, see func(Snapshot)) (seen bool) {
	m.locked(func() {
		if m.follow == nil {
			return
		}
		w := m.watched[id]
		if w == nil {
			m.folds++
			w = &watched{Snapshot: Snapshot{Run: NewRun(id), Fold: m.folds}}
			m.watched[id] = w
			m.follow(w)
		}
		w.Now, w.Pools, seen = time.Now(), m.pools, w.caughtUp
		if seen {
			see(w.Snapshot)
		}
	})
	return seen
}

// Describe fills a Detail from the log.
func (m *Monitor) Describe(ctx context.Context, detail *Detail) error {
	var log *history.Log
	m.locked(func() { log = m.log })
	if log == nil {
		return history.ErrNoHistory
	}
	err := log.Read(ctx, history.Filter{Run: detail.Run, Host: detail.Host}, func(event *schemas.Event) error {
		detail.Add(event)
		return nil
	})
	m.Look(detail.Run, func(look Snapshot) { detail.Explain(look.Run, look.Pools) })
	return err
}

func (m *Monitor) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}
