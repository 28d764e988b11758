package progress

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/schemas"
)

const (
	// retryOpen is how often a history that does not exist yet is looked for.
	retryOpen = 200 * time.Millisecond
	// refreshInterval is how often workers are listed, the log's edition is checked, and runs that nobody looks at are dropped.
	refreshInterval = time.Second
	// unwatchedAfter is how long a run is followed after the last look at it.
	unwatchedAfter = 15 * time.Second
	// showBehindAfter is when a run that is under way is shown as far as it has been read.
	showBehindAfter = 500 * time.Millisecond
)

// Monitor follows a log's index, and the runs that are being looked at. It is safe for concurrent use.
type Monitor struct {
	names *names
	// whole says that it is for the whole history, and so must also notice what leaves that.
	whole bool

	mu      sync.Mutex
	index   feed[*index]
	watched map[string]*feed[*Run]
	pools   Pools
	edition history.Edition
	// folds counts those that have been begun.
	folds int
	// These are set while the log is open. follow calls add under the lock. absent says that the log does not exist yet.
	log    *history.Log
	follow func(filter history.Filter, add func(history.Entry)) (stop func())
	absent bool
}

// Snapshot is a run at one moment. It is valid only during the call that gets it.
type Snapshot struct {
	*Run
	Now   time.Time
	Pools Pools
	// Fold changes when the run has been folded anew, which voids a Grid's Version.
	Fold int
	// Behind says that more has happened than has been read.
	Behind bool
}

// NewMonitor returns a Monitor that knows nothing until Run. Its index begins at since.
// Only with the zero time does it have a Story, and drop what is pruned or erased.
func NewMonitor(book *address.Book, since time.Time) *Monitor {
	m := &Monitor{names: &names{book: book}, whole: since.IsZero(), watched: map[string]*feed[*Run]{}}
	m.index = feed[*index]{filter: history.Filter{Since: since}, fresh: func() *index {
		fresh := newIndex(m.names)
		if m.whole {
			fresh.changes = &changes{}
		}
		return fresh
	}}
	if m.whole {
		// Most of a read is decoding, and most of that is claims and output. The queue tells of the jobs that have not ended.
		m.index.filter.Types = []schemas.EventType{schemas.Finished}
	}
	return m
}

// Run opens the log, as soon as it exists, and follows it until ctx ends, which is no error.
func (m *Monitor) Run(ctx context.Context, open func(context.Context) (*history.Log, error)) error {
	log, err := open(ctx)
	retries := rate.NewLimiter(rate.Every(retryOpen), 1)
	for errors.Is(err, history.ErrNoHistory) && retries.Wait(ctx) == nil {
		m.locked(func() { m.absent = true })
		log, err = open(ctx)
	}
	if err == nil {
		defer log.Close()
		err = m.serve(ctx, log)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (m *Monitor) serve(ctx context.Context, log *history.Log) error {
	group, ctx := errgroup.WithContext(ctx)
	follow := func(filter history.Filter, add func(history.Entry)) func() {
		ctx, stop := context.WithCancel(ctx)
		group.Go(func() error {
			err := log.Follow(ctx, filter, func(entry history.Entry) error {
				m.locked(func() { add(entry) })
				return nil
			})
			if ctx.Err() != nil {
				err = nil // A run that is dropped must not end the others.
			}
			return err
		})
		return stop
	}
	m.checkEdition(ctx, log)
	m.locked(func() {
		m.log, m.absent, m.follow = log, false, follow
		m.index.read(m)
	})
	refreshes := rate.NewLimiter(rate.Every(refreshInterval), 1)
	for refreshes.Wait(ctx) == nil {
		m.checkEdition(ctx, log)
		m.refresh(ctx, log)
	}
	m.locked(func() { m.log, m.follow = nil, nil })
	return group.Wait()
}

// checkEdition leaves it to Follow to report a broker that has gone.
func (m *Monitor) checkEdition(ctx context.Context, log *history.Log) {
	if !m.whole {
		return
	}
	if edition, err := log.Edition(ctx); err == nil {
		m.locked(func() { m.edition = edition })
	}
}

func (m *Monitor) refresh(ctx context.Context, log *history.Log) {
	busy := false
	m.locked(func() {
		m.index.renew(m)
		for id, run := range m.watched {
			busy = busy || run.caughtUp && run.fold.jobs.Len() > 0
			run.renew(m)
			if !run.isWatched() {
				run.stop()
				delete(m.watched, id)
			}
		}
	})
	// If the workers cannot be listed, every pool counts as served.
	var pools Pools
	if busy {
		if workers, err := log.Workers(ctx); err == nil {
			pools = PoolsOf(workers)
		}
	}
	m.locked(func() { m.pools = pools })
}

// withIndex calls use, unless the index is still being read or there is no log. It reports whether that is all there is to know.
func (m *Monitor) withIndex(use func(*index)) (complete bool) {
	m.locked(func() {
		m.index.asked, complete = time.Now(), m.index.caughtUp || m.absent
		if m.index.caughtUp {
			use(m.index.fold)
		}
	})
	return complete
}

// Runs lists the latest runs. They are complete once the whole log has been read.
func (m *Monitor) Runs() (runs []Summary, complete bool) {
	complete = m.withIndex(func(x *index) {
		runs = x.Runs(time.Now())
		for i, run := range runs {
			// A run's own fold knows of running jobs even where their queue cannot be reached.
			if own := m.watched[run.ID]; own != nil && own.caughtUp && own.fold.jobs.Len() > 0 {
				runs[i] = own.fold.summarize(time.Now())
			}
		}
	})
	return runs, complete
}

// Story has up to size changes. It is complete once the whole log has been read.
func (m *Monitor) Story(query StoryQuery, size int) (story Story, complete bool) {
	var found []storedChange
	complete = m.withIndex(func(x *index) { story, found = x.changes.page(query, size) })
	story.Changes = m.names.ofChanges(found)
	return story, complete
}

// RecallRollouts adds to an index of the recent past the notes since an earlier time: a rollout in a long pause leaves no other trace.
func (m *Monitor) RecallRollouts(ctx context.Context, since time.Time) error {
	log := m.openLog()
	if log == nil {
		return nil
	}
	var notes []history.Entry
	filter := history.Filter{Kind: schemas.NoteKind, Types: []schemas.EventType{schemas.Finished}, Since: since, Until: m.index.filter.Since}
	err := log.Read(ctx, filter, func(event *schemas.Event) error {
		notes = append(notes, history.Entry{Event: event})
		return nil
	})
	if err == nil {
		m.withIndex(func(x *index) {
			for _, note := range notes {
				x.add(note, note.Event.Time, time.Now())
			}
		})
	}
	return err
}

// Look calls see with a run, unless too little of that has been read. The run is followed for as long as this is repeated.
func (m *Monitor) Look(id string, see func(Snapshot)) (seen bool) {
	var resourceIDs []string
	m.look(id, func(look Snapshot) { resourceIDs = look.columns.resourceIDs })
	m.names.learn(resourceIDs)
	return m.look(id, see)
}

func (m *Monitor) look(id string, see func(Snapshot)) (seen bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.absent {
		see(Snapshot{Run: newRun(id, m.names), Now: time.Now()})
	}
	if m.follow == nil {
		return m.absent
	}
	run := m.watched[id]
	if run == nil {
		run = &feed[*Run]{filter: history.Filter{Run: id}, fresh: func() *Run { return newRun(id, m.names) }}
		m.watched[id] = run
		run.read(m)
	}
	run.asked = time.Now()
	if !run.caughtUp {
		// A busy queue grows as it is read, so catching up can take much of the apply.
		if run.asked.Sub(run.began) < showBehindAfter || !run.fold.Exists() || !m.isUnderWay(id) {
			return false
		}
		run.fold.ended.Heard = run.asked // What has been read so far must not pass for a run that has ended.
	}
	see(Snapshot{Run: run.fold, Now: run.asked, Pools: m.pools, Fold: run.number, Behind: !run.caughtUp})
	return true
}

func (m *Monitor) isUnderWay(id string) bool {
	return m.index.caughtUp && m.index.fold.runs[id] != nil && m.index.fold.runs[id].awaitsMore(time.Now())
}

// ErrStillReading says that a run cannot be described yet.
var ErrStillReading = errors.New("the run is still being read")

// Describe reads a host's jobs in a run: all of them, or those for the thing with an ID.
func (m *Monitor) Describe(ctx context.Context, run, host, thing string) (detail *Detail, err error) {
	log := m.openLog()
	if log == nil || !m.look(run, func(look Snapshot) { detail = look.newDetail(host, thing) }) {
		return nil, ErrStillReading
	}
	for _, ranOn := range detail.ranOn {
		err := log.Read(ctx, history.Filter{Run: run, Host: ranOn}, func(event *schemas.Event) error {
			detail.add(event)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if !m.Look(run, func(look Snapshot) { detail.complete(look.Run, look.Pools) }) {
		return nil, ErrStillReading
	}
	return detail, nil
}

func (m *Monitor) openLog() (log *history.Log) {
	m.locked(func() { log = m.log })
	return log
}

func (m *Monitor) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}
