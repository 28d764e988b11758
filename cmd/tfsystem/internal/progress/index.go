package progress

import (
	"cmp"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
)

const (
	// maxRuns is how many of the latest runs with changes an index lists, and how many without: a scheduled check must not push out the applies.
	maxRuns = 200
	// settledAfter is when no queue can still show a job that has ended.
	settledAfter = 10 * time.Minute
)

// index folds a log into a Summary for each of its latest runs.
type index struct {
	runs     map[string]*tally
	names    *names
	caughtUp bool
	// changes is nil in an index of the recent past.
	changes *changes
}

func newIndex(names *names) *index { return &index{runs: map[string]*tally{}, names: names} }

// Add takes the next entry of Log.Follow.
func (x *index) Add(entry history.Entry, now time.Time) {
	if entry.CaughtUp {
		x.caughtUp = true
		for _, run := range x.runs {
			run.jobs.Drop(isLost(now))
		}
		return
	}
	x.add(entry, heardAt(now, entry, x.caughtUp), now)
}

func (x *index) add(entry history.Entry, heard, now time.Time) {
	id := runOf(entry).ID
	if x.runs[id] == nil {
		x.evict(now)
		x.runs[id] = new(newTally(x.names))
	}
	if job := x.runs[id].add(entry, heard); job != nil && x.changes != nil {
		x.changes.add(&job.Job)
	}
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
	var changing, reading []*tally
	for _, run := range x.runs {
		if run.awaitsMore(now) {
			continue
		}
		if len(run.batches) > 0 && now.Sub(summary.Later(run.ended.Latest, run.ended.Heard)) > settledAfter {
			run.batches, run.jobs = map[string]*batch{}, summary.NewJobs()
		}
		if run.ended.Changes.Total > 0 {
			changing = append(changing, run)
		} else {
			reading = append(reading, run)
		}
	}
	for _, runs := range [][]*tally{changing, reading} {
		if len(runs) > maxRuns {
			oldest := slices.MinFunc(runs, func(a, b *tally) int { return a.ended.Latest.Compare(b.ended.Latest) })
			delete(x.runs, oldest.ended.ID)
		}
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
