// Package watch shows how far a run has come, on a terminal's screen or in plain lines.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

const (
	interval = 200 * time.Millisecond
	// lookBack is how much of the history is read to find a run under way. It allows for workers' clocks.
	lookBack = 5 * time.Minute
	// longestPause is how far back it looks, if that finds none, for a rollout that is between two batches.
	longestPause = 7 * 24 * time.Hour
)

// A display is a terminal's screen, or plain lines.
type display interface {
	// await says what is waited for, before there is a run to show.
	await(what string)
	show(frame)
	// close leaves the last frame behind.
	close()
}

func newDisplay(out *output.Console) display {
	file, _ := out.Stdout.(*os.File)
	if file == nil || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return &lineDisplay{out: out}
	}
	return &screen{out: out, noColor: os.Getenv("NO_COLOR") != "", size: func() (int, int, error) { return term.GetSize(int(file.Fd())) }}
}

// Run follows the run with an id, or without one each run in turn, until ctx ends.
func Run(ctx context.Context, from queue.Queue, runID string, out *output.Console) (err error) {
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	group, following := errgroup.WithContext(following)
	searching, found := context.WithCancel(following)
	defer found()
	w := watcher{from: from, display: newDisplay(out), began: time.Now(), current: runID, chosen: runID != "", pinned: runID != "", found: found}
	defer w.display.close()
	w.monitor = progress.NewMonitor(address.Open(following), w.began.Add(-lookBack))
	w.search = sync.OnceFunc(func() {
		group.Go(func() error {
			_ = w.monitor.RecallRollouts(searching, w.began.Add(-longestPause)) // Without it, the run is found at its next batch.
			return nil
		})
	})
	group.Go(func() error { return w.monitor.Run(following, from.OpenHistory) })
	// One more frame follows Ctrl-C, so that a script that stops this as Terraform ends gets the last jobs too.
	for last := false; !last && err == nil && following.Err() == nil; {
		last = ctx.Err() != nil
		time.Sleep(interval)
		err = cmp.Or(w.step(), out.Err())
	}
	stop()
	return cmp.Or(group.Wait(), err)
}

type watcher struct {
	from    queue.Queue
	monitor *progress.Monitor
	display display
	began   time.Time
	// search begins to look further back for a run, and found ends that.
	search, found func()

	// current counts only once a run is chosen: jobs that were published by hand have a run without an id.
	current string
	chosen  bool
	// pinned says that the user named the run.
	pinned bool
	// loading says that the current run has not been shown yet.
	loading bool
	shown   map[string]shownOfRun
}

// shownOfRun is how far the frames of a run went.
type shownOfRun struct {
	until    time.Time
	failures int
}

func (w *watcher) step() error {
	runs, complete := w.monitor.Runs()
	if !complete {
		return nil
	}
	runs = slices.DeleteFunc(runs, func(run progress.Summary) bool { return summary.IsDriftCheck(run.Run.Run) })
	if !w.pinned {
		w.choose(runs)
	}
	if !w.chosen {
		w.search()
		w.display.await(fmt.Sprintf("Waiting for a run in %s", w.from))
		return nil
	}
	w.found()
	var next frame
	shown := w.shown[w.current]
	w.loading = !w.monitor.Look(w.current, func(look progress.Snapshot) {
		next = frame{Overview: look.Overview(look.Now, look.Pools, maxNotes), now: look.Now, fresh: look.FailuresFrom(shown.failures)}
	})
	switch {
	case w.loading:
		return nil
	case next.Started.IsZero() && w.pinned:
		return fmt.Errorf("there is no run %q in %s; tfsystem runs lists them", w.current, w.from)
	}
	kept := map[string]shownOfRun{w.current: {next.now, shown.failures + len(next.fresh)}}
	for _, run := range runs {
		if run.ID != w.current {
			kept[run.ID] = w.shown[run.ID]
			if run.Active {
				next.others++
			}
		}
	}
	w.shown = kept
	w.display.show(next)
	return nil
}

// choose stays with a run while it is active, and then takes the oldest that has something new.
func (w *watcher) choose(runs []progress.Summary) {
	if w.chosen && (w.loading || slices.ContainsFunc(runs, func(run progress.Summary) bool { return run.ID == w.current && run.Active })) {
		return
	}
	for _, run := range slices.Backward(runs) {
		if run.Active || run.Heard.After(w.began) && run.Heard.After(w.shown[run.ID].until) {
			w.current, w.chosen = run.ID, true
			return
		}
	}
}
