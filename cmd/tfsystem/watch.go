package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

const (
	watchInterval = 200 * time.Millisecond
	// watchLookBack is how much of the log is read to find a run under way. It allows for workers' clocks.
	watchLookBack = 5 * time.Minute
)

// A watchDisplay is a terminal's screen, or plain lines.
type watchDisplay interface {
	// await says what is waited for, before there is a run to show.
	await(what string) error
	show(watchFrame) error
	// close leaves the last frame behind.
	close() error
}

type watchFrame struct {
	progress.Overview
	now time.Time
	// fresh are the failures that no earlier frame had.
	fresh []progress.Note
	// others counts the other runs that are under way.
	others int
}

type watchOptions struct {
	source source
	runID  nameFlag
}

func newWatchCommand() *cobra.Command {
	var options watchOptions
	command := &cobra.Command{
		Use:   "watch",
		Short: "Show how far a run has come, and what it waits for",
		Long: "Follows the run that is under way, or the next one, and those after it, until Ctrl-C.\n" +
			"It can be started before the first apply. When its output is not a terminal, it prints plain lines.",
		Example: "  tfsystem watch\n  tfsystem watch --run last | tee progress.log",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return options.run(command.Context(), newWatchDisplay(command.OutOrStdout()))
		},
	}
	options.source.addFlags(command)
	command.Flags().Var(&options.runID, "run", "follow only the run with this `id`, or "+lastRun)
	return command
}

func newWatchDisplay(out io.Writer) watchDisplay {
	file, _ := out.(*os.File)
	if file == nil || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return &watchLines{out: out}
	}
	return &watchScreen{out: out, plain: os.Getenv("NO_COLOR") != "", size: func() (int, int, error) { return term.GetSize(int(file.Fd())) }}
}

func (o watchOptions) run(ctx context.Context, display watchDisplay) (err error) {
	defer func() {
		if closing := display.close(); err == nil {
			err = closing
		}
	}()
	named := choice{run: o.runID}
	if o.runID != "" {
		if err := named.within(ctx, o.source, func(*history.Log) error { return nil }); err != nil {
			return err
		}
	}
	w := watcher{watchOptions: o, monitor: progress.NewMonitor(), display: display, chosen: o.runID != "", current: string(named.run), began: time.Now()}
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		ended <- w.monitor.Run(following, o.source.openLog, w.began.Add(-watchLookBack))
	}()
	defer func() {
		stop()
		<-ended
	}()
	// One more frame follows Ctrl-C, so that a script that stops this as Terraform ends gets the last jobs too.
	for last := false; !last && err == nil; {
		last = ctx.Err() != nil
		select {
		case err = <-ended:
		case <-time.After(watchInterval):
			err = w.step()
		}
	}
	return err
}

type watcher struct {
	watchOptions
	monitor *progress.Monitor
	display watchDisplay
	began   time.Time

	// current counts only once a run is chosen: jobs that were published by hand have a run without an id.
	current string
	chosen  bool
	// loading says that the current run has not been shown yet.
	loading bool
	told    map[string]toldOfRun
}

// toldOfRun is how far the frames of a run went.
type toldOfRun struct {
	until    time.Time
	failures int
}

func (w *watcher) step() error {
	runs, whole := w.monitor.Runs()
	if !whole {
		return nil
	}
	if w.runID == "" {
		w.choose(runs)
	}
	if !w.chosen {
		return w.display.await(fmt.Sprintf("Waiting for a run in %s", w.source))
	}
	var frame watchFrame
	told := w.told[w.current]
	w.loading = !w.monitor.Look(w.current, func(look progress.Look) {
		frame = watchFrame{Overview: look.Overview(look.Now, look.Pools, maxWatchNotes), now: look.Now, fresh: look.FailuresFrom(told.failures)}
	})
	switch {
	case w.loading:
		return nil
	case frame.Started.IsZero() && w.runID != "":
		return fmt.Errorf("there is no run %q in %s; tfsystem runs lists them", w.runID, w.source)
	}
	kept := map[string]toldOfRun{w.current: {frame.now, told.failures + len(frame.fresh)}}
	for _, run := range runs {
		if run.ID != w.current {
			if kept[run.ID] = w.told[run.ID]; run.Active {
				frame.others++
			}
		}
	}
	w.told = kept
	return w.display.show(frame)
}

// choose stays with a run while it is active, and then takes the oldest that has something new.
func (w *watcher) choose(runs []progress.Summary) {
	if w.chosen && (w.loading || slices.ContainsFunc(runs, func(run progress.Summary) bool { return run.ID == w.current && run.Active })) {
		return
	}
	for _, run := range slices.Backward(runs) {
		if run.Active || run.Heard.After(w.began) && run.Heard.After(w.told[run.ID].until) {
			w.current, w.chosen = run.ID, true
			return
		}
	}
}
