package progress

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var (
	start    = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	caughtUp = history.Entry{CaughtUp: true}
)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// change is a job of the run "r" that was submitted at the start.
type change struct {
	id, host, path, pool string
	batchSize            int
}

func (c change) queued() history.Entry {
	batch, _, _ := strings.Cut(c.id, "-")
	return history.Entry{Job: &schemas.Job{
		ID: c.id, Batch: batch, BatchSize: c.batchSize, Run: schemas.Run{ID: "r"}, Submitted: start,
		Target: schemas.Target{Host: c.host, Pool: c.pool}, Kind: "file", Key: c.path, Action: schemas.Converge,
	}}
}

func (c change) event(seconds int, event schemas.Event) history.Entry {
	event.Time, event.Job, event.Run.ID, event.Host = at(seconds), c.id, "r", c.host
	event.Kind, event.Key, event.Action = "file", c.path, schemas.Converge
	return history.Entry{Event: &event}
}

func (c change) claimed() history.Entry { return c.event(0, schemas.Event{Claim: &schemas.Claim{}}) }

func (c change) waits(step schemas.Step) history.Entry {
	return c.event(2, schemas.Event{Wait: &schemas.Wait{For: step}})
}

func (c change) ended(status schemas.Status, seconds int) history.Entry {
	outcome := &schemas.Outcome{Status: status, Duration: schemas.Duration(at(seconds).Sub(start))}
	if status == schemas.Failed {
		outcome.Failure = schemas.Failf(schemas.CodeHost, "disk full")
	}
	return c.event(seconds, schemas.Event{Outcome: outcome})
}

func fold(run *Run, entries ...history.Entry) *Run {
	for _, entry := range entries {
		run.Add(entry, at(5))
	}
	return run
}

func expect[T any](t rapid.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func spelled(notes []Note) (lines []string) {
	for _, note := range notes {
		lines = append(lines, fmt.Sprintf("%s %s %v %s +%d", note.Host, note.Key, note.Took, note.Text, note.More))
	}
	return lines
}

func TestEachJobCountsOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []history.Entry
		count, failed := rapid.IntRange(1, 80).Draw(t, "jobs"), map[string]bool{}
		for i := range count {
			job := change{id: fmt.Sprintf(rapid.SampledFrom([]string{"a-%d", "b-%d", "a-0%d", "by hand %d"}).Draw(t, "id"), i), host: fmt.Sprint(i % 7), path: fmt.Sprint(i % 5)}
			status := rapid.SampledFrom([]schemas.Status{schemas.Changed, schemas.Unchanged, schemas.Failed}).Draw(t, "status")
			if entries = append(entries, job.queued(), job.claimed(), job.waits(schemas.Locking), job.ended(status, i)); status == schemas.Failed {
				failed[job.host] = true
			}
		}
		// A page that takes every update ends with what one that came late is sent.
		run, rows, things, version := fold(NewRun("r"), caughtUp), map[int]Row{}, []summary.Thing(nil), 0
		for _, entry := range rapid.Permutation(entries).Draw(t, "order") {
			update := fold(run, entry).Grid(version)
			version, things = update.Version, append(things, update.Things...)
			for _, row := range update.Rows {
				rows[row.Number] = row
			}
		}
		whole, overview := run.Grid(0), run.Overview(at(5), nil, 3)
		expect(t, things, whole.Things)
		for _, row := range whole.Rows {
			expect(t, rows[row.Number], row)
			expect(t, strings.Contains(row.Cells, "f"), failed[row.Host])
		}
		expect(t, overview.Changes, summary.Progress{Ended: count, Total: count})
		expect(t, overview.Hosts, Hosts{Done: min(count, 7) - len(failed), Failed: len(failed)})
		inSlots := 0
		for _, slot := range run.Timeline(at(5), 2).Slots {
			inSlots += slot.Ended[summary.Changed] + slot.Ended[summary.Unchanged] + slot.Ended[summary.Failed]
		}
		expect(t, inSlots, count)
	})
}

func TestOverview(t *testing.T) {
	job := func(number int, host, path string) change {
		return change{id: fmt.Sprint("a-", number), host: host, path: path, batchSize: 100}
	}
	dead, locked, far := job(1, "dead", "/a"), job(2, "locked", "/a"), job(3, "far", "/b")
	far.pool = "dmz"
	run := fold(NewRun("r"), caughtUp,
		dead.queued(), dead.waits(schemas.Connecting), job(4, "dead", "/b").queued(), job(5, "dead", "/c").queued(),
		locked.queued(), locked.waits(schemas.Locking), far.queued(), job(6, "next", "/c").queued(),
		job(7, "full", "/a").ended(schemas.Failed, 1), job(8, "full", "/a").ended(schemas.Changed, 2),
		job(9, "slow", "/c").ended(schemas.Changed, 4), job(10, "quick", "/a").ended(schemas.Unchanged, 1))
	pools := PoolsOf([]schemas.Worker{{Pool: "default", InTouch: true, Keys: []string{"k"}}, {Pool: "dmz", Keys: []string{"k"}}})

	overview := run.Overview(at(5), pools, 5)
	expect(t, overview.Changes, summary.Progress{Ended: 4, Total: 100})
	expect(t, overview.Hosts, Hosts{Done: 2, Running: 3, Waiting: 1, Failed: 1})
	expect(t, spelled(overview.Failures), []string{"full /a 0s disk full +0"})
	expect(t, spelled(overview.Waits), []string{
		"dead /a 5s connecting to the host +0", "dead /b 5s behind other jobs on its host +1",
		"locked /a 5s another job is changing the same thing +0", "far /b 5s no worker for the pool dmz +0", "next /c 5s queued +0",
	})
	expect(t, spelled(run.Overview(at(5), pools, 2).Slowest), []string{"slow /c 4s  +0", "full /a 2s  +0"})
	expect(t, run.Overview(at(1), pools, 5).Waits, nil)
	expect(t, run.Overview(at(5), PoolsOf([]schemas.Worker{{Pool: "embedded"}}), 5).Hosts.Waiting, 0)

	var cells []string
	for _, row := range run.Grid(0).Rows {
		cells = append(cells, row.Cells)
	}
	expect(t, cells, []string{"rqq", "r", "1q", "2q", "f", "2c", "u"})
	version := run.Grid(0).Version
	expect(t, fold(run, locked.claimed()).Grid(version), Grid{Version: version + 1, Rows: []Row{{Number: 1, Host: "locked", Cells: "r"}}})
	expect(t, run.Overview(at(5), pools, 5).Waits[2].Text, "running")
	expect(t, run.Timeline(at(5), 1).Lanes[0].Changes, Span{Period: summary.Period{Started: start, Latest: at(5)}, Ended: summary.Counts{summary.Unchanged: 1, summary.Changed: 1, summary.Failed: 1}, Open: 2})
}

func TestJobsThatNeverComeOrEndAreNotAwaited(t *testing.T) {
	canceled := change{id: "a-1", batchSize: 5000}
	run := fold(NewRun("r"), caughtUp, canceled.queued(), canceled.ended(schemas.Failed, 1))
	expect(t, run.summarize(at(6)).Changes, summary.Progress{Ended: 1, Total: 5000})
	expect(t, run.summarize(at(60)).Changes, summary.Progress{Ended: 1, Total: 1})

	exported, long := change{id: "b-1", host: "exported"}, change{id: "b-2", host: "long"}
	run = fold(NewRun("r"), exported.claimed(), long.claimed(), long.queued())
	run.Add(caughtUp, at(3600))
	expect(t, run.Overview(at(3600), nil, 5).Hosts, Hosts{Done: 1, Running: 1})
}

func TestIndexKeepsTheLatestRunsAndThoseUnderWay(t *testing.T) {
	index, now := NewMonitor().index, at(24*3600)
	index.Add(change{id: "a-1"}.queued(), now)
	for i := range 3 * maxRuns {
		entry := change{id: "b-1"}.event(1+i, schemas.Event{Outcome: &schemas.Outcome{Status: schemas.Changed}})
		entry.Event.Run.ID = fmt.Sprint(i)
		index.Add(entry, now)
	}
	runs := index.Runs(now)
	expect(t, len(runs), maxRuns)
	expect(t, runs[0], Summary{Heard: at(600), Run: summary.Run{
		Run: schemas.Run{ID: "599"}, Period: summary.Period{Started: at(600), Latest: at(600)}, Changes: summary.Progress{Ended: 1, Total: 1}, Jobs: summary.Counts{summary.Changed: 1},
	}})
	expect(t, runs[maxRuns-1].ID, "r")
	expect(t, len(index.runs["500"].batches), 0)
}

func TestDetail(t *testing.T) {
	job, queued := change{id: "a-1", host: "web", path: "/a"}, change{id: "a-2", host: "web", path: "/a"}
	detail := Detail{Run: "r", Host: "web", Only: &summary.Thing{Kind: "file", Key: "/a"}}
	printed := func(offset int, text string) {
		detail.Add(job.event(1, schemas.Event{Worker: "w", Output: &schemas.Output{Stream: schemas.Stdout, Offset: int64(offset), Text: text}}).Event)
	}
	printed(0, "one ")
	printed(0, "one two \uFFFD") // The last stands for one byte.
	printed(9, " three")
	detail.Add(change{id: "a-3", host: "web", path: "/other"}.claimed().Event)
	detail.Explain(fold(NewRun("r"), job.waits(schemas.Working), queued.queued()), nil)

	var text string
	for _, piece := range detail.Jobs[0].Output {
		text += piece.Text
	}
	expect(t, text, "one two \uFFFD three")
	expect(t, len(detail.Jobs), 2)
	expect(t, fmt.Sprint(detail.Jobs[0].State, ": ", detail.Jobs[0].Why), "running: running on the host")
	expect(t, fmt.Sprint(detail.Jobs[1].State, ": ", detail.Jobs[1].Why), "queued: behind other jobs on its host")

	printed(15, strings.Repeat("x", maxOutput))
	expect(t, detail.Jobs[0].Dropped, len(text))
	detail.Add(job.ended(schemas.Failed, 2).Event)
	for i := range 2 * maxDetailJobs {
		detail.Add(change{id: fmt.Sprint("c-", i), path: "/a"}.ended(schemas.Changed, 1).Event)
	}
	if len(detail.Jobs) != maxDetailJobs || !detail.Cut || !slices.ContainsFunc(detail.Jobs, func(job *Job) bool { return job.State == summary.Failed }) {
		t.Errorf("kept %d jobs; want the failed one among %d", len(detail.Jobs), maxDetailJobs)
	}
}

func TestTimelineLeavesOutACommandThatHasNotBegun(t *testing.T) {
	run := fold(NewRun("r"), caughtUp, change{id: "a-1", path: kinds.Untitled}.queued(), change{id: "b-1", path: "/a"}.queued())
	expect(t, run.Timeline(at(5), 9).Lanes, []Lane{{Thing: summary.Thing{Kind: "file", Key: "/a"}, Changes: Span{Period: summary.Period{Started: start, Latest: at(5)}, Open: 1}}})
}
