package progress

import (
	"cmp"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history"
)

const (
	// MaxRuns is how many of the latest runs an Index lists.
	MaxRuns = 200
	// settledAfter is when no queue can still show a job that has ended.
	settledAfter = 10 * time.Minute
)

// Index folds a log into a Summary for each of its latest runs.
type Index struct {
	runs     map[string]*tally
	caughtUp bool
}

// NewIndex returns the Index of an empty log.
func NewIndex() *Index { return &Index{runs: map[string]*tally{}} }

// Add takes the next entry of Log.Follow.
func (x *Index) Add(entry history.Entry, now time.Time) {
	if entry.CaughtUp {
		x.caughtUp = true
		for _, run := range x.runs {
			run.dropLost(now)
		}
		return
	}
	id := runOf(entry).ID
	if x.runs[id] == nil {
		x.makeRoom(now)
		x.runs[id] = new(newTally())
	}
	x.runs[id].add(entry, heardAt(now, entry, x.caughtUp))
}

// heardAt trusts a worker's clock only for what was there before the fold began.
func heardAt(now time.Time, entry history.Entry, caughtUp bool) time.Time {
	if entry.Event != nil && !caughtUp {
		return earlier(entry.Event.Time, now)
	}
	return now
}

// makeRoom keeps of an old run only its Summary, and of the oldest nothing.
func (x *Index) makeRoom(now time.Time) {
	var oldest *tally
	for _, run := range x.runs {
		if len(run.open) > 0 {
			continue
		}
		if len(run.batches) > 0 && now.Sub(later(run.summary.Last, run.summary.Heard)) > settledAfter {
			run.batches, run.open = map[string]*batch{}, map[string]*pending{}
		}
		if oldest == nil || run.summary.Last.Before(oldest.summary.Last) {
			oldest = run
		}
	}
	if oldest != nil && len(x.runs) >= MaxRuns {
		delete(x.runs, oldest.summary.ID)
	}
}

// Runs lists the runs, the one that started last first.
func (x *Index) Runs(now time.Time) []Summary {
	runs := make([]Summary, 0, len(x.runs))
	for _, run := range x.runs {
		runs = append(runs, run.summarize(now))
	}
	slices.SortFunc(runs, func(a, b Summary) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID)) })
	return runs
}
