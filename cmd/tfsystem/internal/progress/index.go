package progress

import (
	"cmp"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
)

const (
	// maxRuns is how many of the latest runs an index lists.
	maxRuns = 200
	// settledAfter is when no queue can still show a job that has ended.
	settledAfter = 10 * time.Minute
)

// index folds a log into a Summary for each of its latest runs.
type index struct {
	runs     map[string]*tally
	caughtUp bool
}

// Add takes the next entry of Log.Follow.
func (x *index) Add(entry history.Entry, now time.Time) {
	if entry.CaughtUp {
		x.caughtUp = true
		for _, run := range x.runs {
			run.jobs.Drop(isLost(now))
		}
		return
	}
	id := runOf(entry).ID
	if x.runs[id] == nil {
		x.evict(now)
		x.runs[id] = new(newTally())
	}
	x.runs[id].add(entry, heardAt(now, entry, x.caughtUp))
}

// heardAt trusts a worker's clock only for what was there before the fold began.
func heardAt(now time.Time, entry history.Entry, caughtUp bool) time.Time {
	if entry.Event != nil && !caughtUp {
		return summary.Earlier(entry.Event.Time, now)
	}
	return now
}

// evict keeps of an old run only its Summary, and of the oldest nothing.
func (x *index) evict(now time.Time) {
	var oldest *tally
	for _, run := range x.runs {
		if run.jobs.Len() > 0 {
			continue
		}
		if len(run.batches) > 0 && now.Sub(summary.Later(run.ended.Latest, run.ended.Heard)) > settledAfter {
			run.batches, run.jobs = map[string]*batch{}, summary.NewJobs()
		}
		if oldest == nil || run.ended.Latest.Before(oldest.ended.Latest) {
			oldest = run
		}
	}
	if oldest != nil && len(x.runs) >= maxRuns {
		delete(x.runs, oldest.ended.ID)
	}
}

// Runs lists the runs, the one that started last first.
func (x *index) Runs(now time.Time) []Summary {
	runs := make([]Summary, 0, len(x.runs))
	for _, run := range x.runs {
		runs = append(runs, run.summarize(now))
	}
	slices.SortFunc(runs, func(a, b Summary) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID)) })
	return runs
}
