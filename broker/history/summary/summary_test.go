package summary

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/schemas"
)

func second(n int) time.Time { return time.Date(2026, 3, 2, 9, 0, n, 0, time.UTC) }

func TestJobsAndRuns(t *testing.T) {
	run := schemas.Run{ID: "r1", User: "ann"}
	claim, lock := schemas.Event{Claim: &schemas.Claim{}}, schemas.Event{Wait: &schemas.Wait{For: schemas.Locking}}
	changed := schemas.Event{Outcome: &schemas.Outcome{Status: schemas.Changed, Duration: schemas.Duration(5 * time.Second)}}
	canceled := schemas.Event{Outcome: &schemas.Outcome{Status: schemas.Failed, Failure: &schemas.Failure{Code: schemas.CodeCanceled}}}
	differs := schemas.Event{Action: schemas.Observe, Outcome: &schemas.Outcome{Status: schemas.Unchanged, Drift: []schemas.Drift{"mode"}}}

	jobs, counted := NewJobs(), Run{}
	for _, id := range []string{"waits", "locked", "done"} {
		jobs.Add(history.Entry{Job: &schemas.Job{ID: id, Run: run, Target: schemas.Target{Host: "web"}, Submitted: second(9)}})
	}
	var listed []string
	list := func(j *Tracked) {
		counted.Add(&j.Job)
		listed = append(listed, strings.TrimSpace(fmt.Sprintln(j.ID, j.Host, j.Status, j.Time.Second(), j.WaitsFor)))
	}
	for i, step := range []struct {
		id, host string
		event    schemas.Event
	}{
		{"done", "web", claim},
		{"done", "db", lock}, // Another job, which is not queued any more.
		{"done", "web", changed},
		{"locked", "web", lock},
		{"freed", "db", claim},
		{"freed", "db", lock},
		{"freed", "db", schemas.Event{Output: &schemas.Output{}}},
		{"late", "db", canceled},
		{"late", "db", claim},
		{"read", "db", differs},
	} {
		event := step.event
		event.Job, event.Host, event.Run, event.Time = step.id, step.host, run, second(10+i)
		if j, _ := jobs.Add(history.Entry{Event: &event}); event.Outcome != nil {
			list(j)
		}
	}
	for _, j := range jobs.unfinished() {
		list(j)
	}
	want := "done web changed 12, late db failed 17, read db unchanged 19, locked web running 13 lock, freed db running 14, waits web queued 9"
	if got := strings.Join(listed, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	wantRun := Run{
		Run: run, Period: Period{Started: second(7), Latest: second(19)}, Reads: Progress{Ended: 3, Total: 6},
		Jobs: Counts{Differs: 1, Changed: 1, Queued: 1, Running: 2, Failed: 1},
	}
	if !reflect.DeepEqual(counted, wantRun) {
		t.Errorf("got  %+v\nwant %+v", counted, wantRun)
	}
}

func TestJobsPublishedByHandMayShareAnID(t *testing.T) {
	jobs := NewJobs()
	jobs.Add(history.Entry{Event: &schemas.Event{Job: "deploy-1", Host: "web", Outcome: &schemas.Outcome{Status: schemas.Changed}}})
	for host, open := range map[string]bool{"web": false, "db": true} {
		if job, _ := jobs.Add(history.Entry{Job: &schemas.Job{ID: "deploy-1", Target: schemas.Target{Host: host}}}); (job != nil) != open {
			t.Errorf("%s: got %+v", host, job)
		}
	}
}

// Each of several workers records a start of the output, in pieces of its own that may come twice.
func TestTranscriptHasEachCharacterOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		characters := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "\n", "ü", "😀", "\xff"})).Draw(t, "output")
		asLogged := func(from, to int) string { return string([]rune(strings.Join(characters[from:to], ""))) }
		transcript, got, furthest := transcript{}, "", 0
		for range rapid.IntRange(1, 3).Draw(t, "workers") {
			end := rapid.IntRange(0, len(characters)).Draw(t, "end")
			for from := 0; from < end; {
				to := rapid.IntRange(from+1, end).Draw(t, "cut")
				piece := &schemas.Output{Stream: schemas.Stdout, Offset: int64(len(strings.Join(characters[:from], ""))), Text: asLogged(from, to)}
				for range rapid.IntRange(1, 2).Draw(t, "copies") {
					got += transcript.add(piece)
				}
				from = to
			}
			furthest = max(furthest, end)
		}
		if want := asLogged(0, furthest); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		if other := transcript.add(&schemas.Output{Stream: schemas.Stderr, Text: "x"}); other != "x" {
			t.Fatalf("stderr has %q", other)
		}
	})
}
