package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

type pruneOptions struct {
	source source
	before timeFlag
	dryRun bool
}

func newPruneCommand() *cobra.Command {
	options := pruneOptions{source: source{role: keys.Broker}}
	command := &cobra.Command{
		Use:   "prune --before TIME",
		Short: "Delete old jobs, and keep the latest state of everything",
		Long: "Deletes for good the jobs that ended before a time, and the content that only they hold. It keeps the older jobs\n" +
			"that a host's state still rests on, so state and replay give the same answers from that time on.\n\n" + timeHelp,
		Example: "  tfsystem history prune --before 90d --dry-run\n" +
			"  tfsystem history prune --before 2026-01-01 --server tls://nats1:4222 --keys keys/broker",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.source.addFlags(command)
	command.Flags().Var(&options.before, "before", "delete what ended before this time")
	command.Flags().BoolVar(&options.dryRun, "dry-run", false, "count, and delete nothing")
	return command
}

func (o pruneOptions) run(command *cobra.Command) error {
	switch {
	case o.before.IsZero():
		return errors.New("say what to delete, such as with --before 90d")
	case o.before.After(time.Now()):
		return fmt.Errorf("--before: %s is in the future", &o.before)
	}
	ctx := command.Context()
	log, err := o.source.openLog(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	old, spared, err := expendable(ctx, log, o.before.Time)
	if err != nil {
		return err
	}
	verb, events := "Would delete", 0
	for _, count := range old {
		events += count
	}
	if !o.dryRun {
		verb = "Deleted"
		if events, err = o.prune(ctx, log, old); err != nil {
			return err
		}
	}
	fmt.Fprintf(command.OutOrStdout(), "%s %s (%s) from before %s, keeping %s that the hosts' state rests on.\n",
		verb, counted(len(old), "job"), counted(events, "event"), &o.before, counted(spared, "older job"))
	return nil
}

func (o pruneOptions) prune(ctx context.Context, log *history.Log, old map[string]int) (deleted int, err error) {
	if !o.source.shared() {
		// A store in use cannot be pruned, and what it keeps may have been undone by a job in another.
		if providers, err := log.Workers(ctx); err != nil || len(providers) > 0 {
			return 0, errors.Join(err, fmt.Errorf("%s is in use by a plan or an apply; prune it when that has ended", o.source))
		}
	}
	return log.Prune(ctx, func(event *schemas.Event) bool { return old[event.Job] > 0 })
}

// expendable returns the number of events of each job that can go, and counts the jobs that are as old and must stay.
func expendable(ctx context.Context, log *history.Log, before time.Time) (old map[string]int, spared int, err error) {
	var fold state.Fold
	old = map[string]int{}
	ended, recent := map[string]bool{}, map[string]bool{}
	err = log.Read(ctx, history.Filter{}, func(event *schemas.Event) error {
		if !event.Time.Before(before) {
			recent[event.Job] = true
		} else if old[event.Job]++; event.Outcome != nil {
			ended[event.Job] = true
		}
		if !slices.Contains(state.Types, event.Type) {
			return nil
		}
		return fold.Add(event)
	})
	maps.DeleteFunc(old, func(job string, _ int) bool { return recent[job] || !ended[job] })
	candidates, needed := len(old), fold.Needed(before)
	maps.DeleteFunc(old, func(job string, _ int) bool { return needed[job] })
	return old, candidates - len(old), err
}
