package progress

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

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
	purpose              schemas.Purpose
}

func (c change) queued() history.Entry {
	batch, _, _ := strings.Cut(c.id, "-")
	return history.Entry{Job: &schemas.Job{
		ID: c.id, Batch: batch, BatchSize: c.batchSize, Run: schemas.Run{ID: "r"}, Submitted: start,
		Target: schemas.Target{Host: c.host, Pool: c.pool}, Kind: "file", Key: c.path, Action: schemas.Converge, Purpose: c.purpose,
	}}
}

func (c change) event(seconds int, event schemas.Event) history.Entry {
	event.Time, event.Job, event.Run.ID, event.Host = at(seconds), c.id, "r", c.host
	event.Kind, event.Key, event.Action, event.Purpose = "file", c.path, schemas.Converge, c.purpose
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

// differed is the outcome of a read in the job's place.
func (c change) differed() history.Entry {
	entry := c.ended(schemas.Unchanged, 1)
	entry.Event.Action, entry.Event.Outcome.Drift = schemas.Observe, []schemas.Drift{"content"}
	return entry
}

func emptyRun() *Run { return newRun("r", &names{}) }

// rowsOf spells each row of a run.
func rowsOf(run *Run, now time.Time) (rows []string) {
	for _, row := range run.Grid(now, nil, 0).Rows {
		rows = append(rows, strings.TrimSpace(fmt.Sprint(row.Host, " ", row.Standing, " ", row.Cells)))
	}
	slices.Sort(rows)
	return rows
}

func folded(run *Run, entries ...history.Entry) *Run {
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
		lines = append(lines, fmt.Sprintf("%s %s %v %s +%d", note.Host, note.Thing.Key, note.Took, note.Text, note.More))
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
		run, rows, version := folded(emptyRun(), caughtUp), map[string]Row{}, 0
		for _, entry := range rapid.Permutation(entries).Draw(t, "order") {
			update := folded(run, entry).Grid(at(5), nil, version)
			version = update.Version
			for _, row := range update.Rows {
				rows[row.Host] = row
			}
		}
		whole, overview := run.Grid(at(5), nil, 0), run.Overview(at(5), nil, 3)
		for _, row := range whole.Rows {
			expect(t, rows[row.Host], row)
			expect(t, strings.Contains(row.Cells, "f"), failed[row.Host])
		}
		expect(t, overview.Changes, summary.Progress{Ended: count, Total: count})
		expect(t, [2]int{overview.Hosts[Done], overview.Hosts[Failed]}, [2]int{min(count, 7) - len(failed), len(failed)})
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
	run := folded(emptyRun(), caughtUp,
		dead.queued(), dead.waits(schemas.Connecting), job(4, "dead", "/b").queued(), job(5, "dead", "/c").queued(),
		locked.queued(), locked.waits(schemas.Locking), far.queued(), job(6, "next", "/c").queued(),
		job(7, "full", "/a").ended(schemas.Failed, 1), job(8, "full", "/a").ended(schemas.Changed, 2),
		job(9, "slow", "/c").ended(schemas.Changed, 4), job(10, "quick", "/a").ended(schemas.Unchanged, 1))
	pools := PoolsOf([]schemas.Worker{{Pool: "default", InTouch: true, Keys: []string{"k"}}, {Pool: "dmz", Keys: []string{"k"}}})

	overview := run.Overview(at(5), pools, 5)
	expect(t, overview.Changes, summary.Progress{Ended: 4, Total: 100})
	expect(t, overview.Hosts, map[Standing]int{Done: 2, Running: 3, NoWorker: 1, Failed: 1})
	expect(t, spelled(overview.Failures), []string{"full /a 0s disk full +0"})
	expect(t, spelled(overview.Waits), []string{
		"dead /a 5s connecting to the host +0", "dead /b 5s behind other jobs on its host +1",
		"locked /a 5s another job is changing the same thing +0", "far /b 5s no worker for the pool dmz +0", "next /c 5s queued +0",
	})
	expect(t, spelled(run.Overview(at(5), pools, 2).Slowest), []string{"slow /c 4s  +0", "full /a 2s  +0"})
	expect(t, run.Overview(at(1), pools, 5).Waits, nil)
	expect(t, run.Overview(at(5), PoolsOf([]schemas.Worker{{Pool: "embedded"}}), 5).Hosts[NoWorker], 0)

	var cells []string
	for _, row := range run.Grid(at(5), nil, 0).Rows {
		cells = append(cells, row.Cells)
	}
	expect(t, cells, []string{"rqq", "r", "1q", "2q", "f", "2c", "u"})
	version := run.Grid(at(5), nil, 0).Version
	expect(t, folded(run, locked.claimed()).Grid(at(5), nil, version), Grid{Version: version + 1, Rows: []Row{{Host: "locked", Standing: Running, Cells: "r"}}})
	expect(t, run.Overview(at(5), pools, 5).Waits[2].Text, "running")
	expect(t, run.Timeline(at(5), 1).Lanes[0].Changes, Span{Period: summary.Period{Started: start, Latest: at(5)}, Ended: summary.Counts{summary.Unchanged: 1, summary.Changed: 1, summary.Failed: 1}, Open: 2})
}

func TestJobsThatNeverComeOrEndAreNotAwaited(t *testing.T) {
	canceled := change{id: "a-1", batchSize: 5000}
	run := folded(emptyRun(), caughtUp, canceled.queued(), canceled.ended(schemas.Failed, 1))
	expect(t, run.summarize(at(6)).Changes, summary.Progress{Ended: 1, Total: 5000})
	expect(t, run.summarize(at(60)).Changes, summary.Progress{Ended: 1, Total: 1})

	exported, long := change{id: "b-1", host: "exported"}, change{id: "b-2", host: "long"}
	run = folded(emptyRun(), exported.claimed(), long.claimed(), long.queued())
	run.Add(caughtUp, at(3600))
	expect(t, run.Overview(at(3600), nil, 5).Hosts, map[Standing]int{Done: 1, Running: 1})
}

func TestIndexKeepsTheLatestRunsAndThoseUnderWay(t *testing.T) {
	index, now := newIndex(&names{}), at(24*3600)
	index.Add(change{id: "a-1"}.queued(), now)
	for i := range 4 * maxRuns {
		entry := change{id: "b-1"}.event(1+i, schemas.Event{Outcome: &schemas.Outcome{Status: schemas.Unchanged}})
		entry.Event.Run.ID = fmt.Sprint(i)
		if i >= 2*maxRuns {
			entry.Event.Action = schemas.Observe
		}
		index.Add(entry, now)
	}
	runs := index.Runs(now)
	expect(t, runs[0], Summary{Heard: at(800), Run: summary.Run{
		Run: schemas.Run{ID: "799"}, Period: summary.Period{Started: at(800), Latest: at(800)}, Reads: summary.Progress{Ended: 1, Total: 1}, Jobs: summary.Counts{summary.Unchanged: 1},
	}})
	// The runs that only read have not pushed out the earlier ones with changes.
	expect(t, []string{runs[maxRuns].ID, runs[maxRuns+1].ID, runs[2*maxRuns].ID, runs[len(runs)-1].ID}, []string{"599", "399", "200", "r"})
	expect(t, len(runs), 2*maxRuns+2)
	expect(t, len(index.runs["300"].batches), 0)
}

func TestDetail(t *testing.T) {
	job, queued := change{id: "a-1", host: "web", path: "/a"}, change{id: "a-2", host: "web", path: "/a"}
	run := folded(emptyRun(), job.waits(schemas.Working), queued.queued())
	detail := run.newDetail("web", run.Things()[0].ID)
	printed := func(stream schemas.Stream, offset int, text string) {
		detail.add(job.event(0, schemas.Event{Worker: "w", Output: &schemas.Output{Stream: stream, Offset: int64(offset), Text: text}}).Event)
	}
	printed(schemas.Stderr, 0, "END")
	printed(schemas.Stdout, 0, "one ")
	printed(schemas.Stdout, 0, "one two \uFFFD") // The last stands for one byte.
	printed(schemas.Stdout, 9, " three")
	detail.add(change{id: "a-3", host: "web", path: "/other"}.claimed().Event)
	detail.complete(run, nil)

	const text = "one two \uFFFD three"
	expect(t, detail.Jobs[0].Stdout, Tail{Text: text})
	expect(t, len(detail.Jobs), 2)
	expect(t, fmt.Sprint(detail.Jobs[0].State, ": ", detail.Jobs[0].Why), "running: running on the host")
	expect(t, fmt.Sprint(detail.Jobs[1].State, ": ", detail.Jobs[1].Why), "queued: behind other jobs on its host")

	printed(schemas.Stdout, 15, strings.Repeat("x", maxTail))
	expect(t, detail.Jobs[0].Stdout.Dropped, len(text))
	expect(t, detail.Jobs[0].Stderr, Tail{Text: "END"})
	detail.add(job.ended(schemas.Failed, 2).Event)
	for i := range 2 * maxDetailJobs {
		detail.add(change{id: fmt.Sprint("c-", i), host: "web", path: "/a"}.ended(schemas.Changed, 1).Event)
	}
	if len(detail.Jobs) != maxDetailJobs || !detail.Cut || !slices.ContainsFunc(detail.Jobs, func(job *Job) bool { return job.State == summary.Failed }) {
		t.Errorf("kept %d jobs; want the failed one among %d", len(detail.Jobs), maxDetailJobs)
	}
}

func TestTailIsTheEndOfItsStream(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var tail Tail
		var whole string
		for range rapid.IntRange(1, 4).Draw(t, "pieces") {
			piece := strings.Repeat(rapid.SampledFrom([]string{"x", "広", "line\n", "\n"}).Draw(t, "text"), rapid.IntRange(1, maxTail).Draw(t, "count"))
			tail.add(piece)
			whole += piece
		}
		if tail.Text != whole[tail.Dropped:] || !utf8.ValidString(tail.Text) || len(tail.Text) > maxTail || len(tail.Text) < min(len(whole), maxTail/2) {
			t.Fatalf("kept %d of %d bytes, and dropped %d", len(tail.Text), len(whole), tail.Dropped)
		}
	})
}

func TestTimelineLeavesOutACommandThatHasNotBegun(t *testing.T) {
	run := folded(emptyRun(), caughtUp, change{id: "a-1", path: kinds.Untitled}.queued(), change{id: "b-1", path: "/a"}.queued())
	expect(t, run.Timeline(at(5), 9).Lanes, []Lane{{Thing: run.Things()[0], Changes: Span{Period: summary.Period{Started: start, Latest: at(5)}, Open: 1}}})
	expect(t, run.Things()[0].Name, "file /a")
}

func TestBookkeepingIsARowAndNoMore(t *testing.T) {
	survey := func(number int, host string) change {
		return change{id: fmt.Sprint("a-", number), host: host, batchSize: 50, purpose: schemas.Purpose{Bookkeeping: true}}
	}
	run := folded(emptyRun(), caughtUp, survey(1, "same").ended(schemas.Unchanged, 1), survey(2, "dead").ended(schemas.Failed, 1), survey(3, "slow").queued(),
		change{id: "b-1", host: "edited", path: "/a"}.differed(), change{id: "b-2", host: "mended", path: "/a"}.differed(),
		change{id: "c-1", host: "mended", path: "/a"}.ended(schemas.Unchanged, 2))
	overview := run.Overview(at(5), nil, 5)
	expect(t, rowsOf(run, at(5)), []string{"dead failed", "edited drifted d", "mended done u", "same done", "slow running"})
	expect(t, overview.Failures, []Note{{Host: "dead", Text: "disk full"}})
	expect(t, spelled(overview.Drifts), []string{"edited /a 0s content +0"})
	expect(t, overview.Changes, summary.Progress{Ended: 2, Total: 2}) // One is the failure.
}

func TestResourcesOfOneHostShareColumns(t *testing.T) {
	run := emptyRun()
	for id, found := range map[string]string{"1": `system_file.a["w]1"]`, "2": "system_file.b", "3": `system_file.a["w2"]`, "4": "system_file.c"} {
		run.names.address.Store(id, found)
	}
	var entries []history.Entry
	for i, host := range []string{"w1", "w1", "w2", "w2"} {
		id := fmt.Sprint(i + 1)
		entries = append(entries, change{id: "a-" + id, host: host, path: "/a", purpose: schemas.Purpose{ResourceID: id, OneHost: true}}.ended(schemas.Changed, 1))
	}
	things := folded(run, entries...).Things()
	expect(t, rowsOf(run, at(5)), []string{"w1 done cc", "w2 done cc"})
	expect(t, []string{things[0].Name, things[1].Name}, []string{"system_file.a", "file /a"})

	detail := run.newDetail("w2", things[1].ID)
	for _, entry := range entries {
		detail.add(entry.Event)
	}
	detail.complete(run, nil)
	expect(t, len(detail.Jobs), 1)
	expect(t, detail.Jobs[0].About.Name, "system_file.c")
	expect(t, run.newDetail("w2", detail.Jobs[0].About.ID).Column, things[1].ID)
}

func TestStoryPagesHaveEachChangeOnceAndNewestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		query := StoryQuery{Host: rapid.SampledFrom([]string{"", "w0"}).Draw(t, "host"), Key: rapid.SampledFrom([]string{"", "/a", "/a/"}).Draw(t, "key")}
		var all changes
		var want, got []int64
		for i := range rapid.IntRange(0, 40).Draw(t, "jobs") {
			job := change{id: "a-1", host: fmt.Sprint("w", i%2), path: rapid.SampledFrom([]string{"/a", "/a:block", "/ab"}).Draw(t, "path")}
			status, seconds := rapid.SampledFrom([]schemas.Status{schemas.Changed, schemas.Unchanged, schemas.Failed}).Draw(t, "status"), rapid.IntRange(0, 9).Draw(t, "time")
			all.add(new(summary.OfEvent(job.ended(status, seconds).Event)))
			all.add(new(summary.OfEvent(job.differed().Event)))
			if status != schemas.Unchanged && (query.Host == "" || i%2 == 0) && (query.Key == "" || job.path != "/ab") {
				want = append(want, at(seconds).UnixNano())
			}
		}
		slices.Sort(want)
		slices.Reverse(want)
		for more := true; more; {
			story, found := all.page(query, 3)
			expect(t, [2]int{story.Newer, story.Total}, [2]int{len(got), len(want)})
			for _, c := range found {
				got = append(got, c.unixNano)
			}
			text, _ := story.Older.MarshalText()
			query.Before, more = ParseCursor(string(text)), story.Older != Cursor{}
		}
		expect(t, got, want)
	})
}

func FuzzParseCursor(f *testing.F) {
	for _, seed := range []string{"", "1798895760123456789-42", "-5-0", "9-", "99999999999999999999-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		again, _ := ParseCursor(text).MarshalText()
		expect(t, ParseCursor(string(again)), ParseCursor(text))
	})
}

func TestAFailureCountsUntilARetrySucceeds(t *testing.T) {
	try := func(id, resource string) change {
		return change{id: id, host: "web", path: "/" + resource, purpose: schemas.Purpose{ResourceID: resource}}
	}
	run := folded(emptyRun(), caughtUp, try("a-1", "one").ended(schemas.Failed, 1), try("b-1", "two").ended(schemas.Failed, 1), try("c-1", "one").ended(schemas.Failed, 2))
	expect(t, rowsOf(run, at(99)), []string{"web failed ff"})

	folded(run, try("d-1", "one").ended(schemas.Changed, 3))
	overview := run.Overview(at(99), nil, 9)
	expect(t, rowsOf(run, at(99)), []string{"web failed cf"})
	expect(t, []int{overview.Jobs[summary.Failed], len(overview.Failures)}, []int{1, 1})

	folded(run, try("e-1", "two").ended(schemas.Unchanged, 4))
	overview = run.Overview(at(99), nil, 9)
	expect(t, rowsOf(run, at(99)), []string{"web done cu"})
	expect(t, []int{overview.Jobs[summary.Failed], len(overview.Failures)}, []int{0, 0})
	expect(t, overview.State, summary.Changed)
}
