package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/tfsystem/internal/cancel"
	"terraform.local/tfsystem/cmd/tfsystem/internal/listing"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/show"
	"terraform.local/tfsystem/cmd/tfsystem/internal/submit"
	"terraform.local/tfsystem/cmd/tfsystem/internal/watch"
	"terraform.local/tfsystem/cmd/tfsystem/internal/web"
)

// A lister fills a table with the selected jobs, or with something that is made of them.
type lister func(context.Context, *history.Log, summary.Query, *output.Table) error

// listCommand gives a command its flags, and makes it print the things that list finds.
func (s *selection) listCommand(command *cobra.Command, role keys.Role, things string, list lister) *cobra.Command {
	var asJSON bool
	s.addFlags(command, role)
	addJSONFlag(command, &asJSON)
	command.Args = cobra.NoArgs
	command.RunE = run(func(ctx context.Context, out *output.Console, _ []string) error {
		return s.withHistory(ctx, func(from queue.Queue, log *history.Log) error {
			table := output.NewTable(out, asJSON)
			if err := cmp.Or(list(ctx, log, s.query, table), table.Flush()); err != nil || !table.NeedsNote() {
				return err
			}
			if !s.query.IsAll() {
				things = "such " + things
			}
			out.Note(fmt.Sprintf("No %s in %s", things, from))
			return nil
		})
	})
	return command
}

func newRunsCommand() *cobra.Command {
	return new(selection).listCommand(&cobra.Command{
		Use:   "runs",
		Short: "List each plan and apply: who, where, when, and how its jobs ended",
		Long: "Lists runs, oldest first. A run is one invocation of Terraform, or of tfsystem submit or replay.\n" +
			"--status picks the runs that have such a job. The other flags also narrow what is counted.",
		Example: "  tfsystem runs --since 7d\n  tfsystem runs --host web1 --status changed,failed",
	}, keys.Auditor, "runs", listing.Runs)
}

func newWorkersCommand() *cobra.Command {
	return new(selection).listCommand(&cobra.Command{
		Use:   "workers",
		Short: "List the workers that are running, or those that did some jobs",
		Long: "Lists the workers of a shared queue, or the provider processes that use an embedded history now.\n" +
			"With flags that choose jobs, it lists the workers that had those, also ones that have gone.",
		Example: "  tfsystem workers --server tls://nats1:4222 --keys keys/auditor\n  tfsystem workers --status failed --since 1h",
	}, keys.Auditor, "workers", listing.Workers)
}

func newJobsCommand() *cobra.Command {
	var events bool
	command := new(selection).listCommand(&cobra.Command{
		Use:   "jobs",
		Short: "List finished, running and queued jobs",
		Long: "Lists jobs in the order they ended, then those that run, then those that are queued.\n" +
			"A read is listed as queued until it ends or reports that it is waiting.",
		Example: "  tfsystem jobs --host web1 --since 2h\n" +
			"  tfsystem jobs --run last --status failed,differs\n" +
			"  tfsystem jobs --status queued,running --server tls://nats1:4222 --keys keys/auditor",
	}, keys.Auditor, "jobs", func(ctx context.Context, log *history.Log, query summary.Query, table *output.Table) error {
		if events {
			return listing.Events(ctx, log, query, table)
		}
		return query.Jobs(ctx, log, listing.JobRows(table))
	})
	command.Flags().BoolVar(&events, "events", false, "list each event: a job's start (claim), waits, output and outcome")
	command.MarkFlagsMutuallyExclusive("events", "status")
	return command
}

func newCancelCommand() *cobra.Command {
	var s selection
	var all, dryRun bool
	command := s.listCommand(&cobra.Command{
		Use:   "cancel [JOB]",
		Short: "Stop queued and running jobs",
		Long: "Stops the chosen jobs and lists how each ended: one that finished first keeps its real outcome.\n" +
			"A command is stopped with its children. What it has done stays done, and Terraform reports the job as failed.\n\n" +
			"With --status, --since or --until it stops the jobs that match now. Otherwise it goes on until no matching job is left.",
		Example: "  tfsystem cancel k3vq7mzt2hd4xa-12\n  tfsystem cancel --host web1 --kind cmd --dry-run\n" +
			"  tfsystem cancel --run 5f0c1d9e77ab --status queued --server tls://nats1:4222 --keys keys/provider",
	}, keys.Provider, "unfinished jobs", func(ctx context.Context, log *history.Log, query summary.Query, table *output.Table) error {
		if dryRun {
			return cancel.Preview(ctx, log, query, listing.JobRows(table))
		}
		return cancel.Jobs(ctx, log, query, listing.JobRows(table))
	})
	command.Args = cobra.MatchAll(s.takeJob, func(*cobra.Command, []string) error { return checkCancel(s.query, all) })
	flags := command.Flags()
	flags.BoolVar(&all, "all", false, "stop every job, of every user")
	flags.BoolVar(&dryRun, "dry-run", false, "list the jobs, and stop none")
	flags.Lookup("run").Usage = "only the run with this `id`"
	flags.Lookup("status").Usage = "only jobs with this `status`: queued or running"
	return command
}

func checkCancel(query summary.Query, all bool) error {
	switch {
	case query.HasNames() && all:
		return errors.New("--all does not go with a job, --run, --host or --kind")
	case !query.HasNames() && !all:
		return errors.New("name a job, --run, --host or --kind; or pass --all to stop the jobs of every run")
	case query.Run == lastRun:
		return errors.New("the last run may be somebody else's by now; name it by its id, from tfsystem runs")
	case slices.ContainsFunc(query.States, summary.State.Ended):
		return errors.New("--status: only a queued or running job can be stopped")
	}
	return nil
}

func newShowCommand() *cobra.Command {
	var s selection
	var options show.Options
	command := &cobra.Command{
		Use:   "show [JOB]",
		Short: "Show one job: its spec, its output, and the state before and after",
		Long: "Shows a job, and follows it until it ends. Ctrl-C leaves the job running.\n" +
			"Without an id it shows the latest job that the flags choose. File content appears as a digest, hmac:...",
		Example: "  tfsystem show k3vq7mzt2hd4xa-12\n  tfsystem show --host db1 --kind cmd --status running\n  tfsystem show --status failed --json",
		Args:    s.takeJob,
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			return s.withHistory(ctx, func(from queue.Queue, log *history.Log) error {
				job, err := s.query.Latest(ctx, log, func(*summary.Job) bool { return true })
				if job == nil {
					return cmp.Or(err, fmt.Errorf("no such job in %s; tfsystem jobs lists them, and a read that found nothing is kept for an hour", from))
				}
				return options.Job(ctx, log, job, out)
			})
		}),
	}
	s.addFlags(command, keys.Auditor)
	command.Flags().BoolVar(&options.JSON, "json", false, "print one JSON object, once the job has ended")
	command.Flags().BoolVar(&options.NoFollow, "no-follow", false, "show what there is now, and do not wait")
	return command
}

func newSubmitCommand() *cobra.Command {
	var s source
	var asJSON bool
	command := &cobra.Command{
		Use:   "submit FILE",
		Short: "Run one job that is written as JSON",
		Long: "Checks a job, encrypts its spec and credentials, publishes it and waits. FILE may be - for standard input.\n" +
			"The job has target, kind, action and spec, and may have timeout, sensitive and access.\n" +
			"Without a server, this process is the worker, and the job goes into the embedded history.\n\n" +
			"The exit status is 0 if the job succeeded, 2 if it is a read that found a difference, 3 if it failed, and 1 for any other error.",
		Example: "  tfsystem submit motd.json\n" +
			`  echo '{"target": {"host": "web1"}, "kind": "query", "action": "observe", "spec": {"command": "uptime"}}' | tfsystem submit -`,
		Args: oneFile,
	}
	command.RunE = run(func(ctx context.Context, out *output.Console, args []string) error {
		input, name, err := openInput(command, args[0])
		if err != nil {
			return err
		}
		defer input.Close()
		request, hasID, err := submit.Read(input)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if hasID {
			out.Note("The id in the file is not used: each submit is a new job.")
		}
		to, err := s.queue()
		if err != nil {
			return err
		}
		outcome, err := submit.Run(ctx, to, request)
		if err != nil {
			return err
		}
		if asJSON {
			out.JSON(outcome)
		} else {
			outcome.Print(out)
		}
		switch outcome.State() {
		case summary.Failed:
			return exitFailed
		case summary.Differs:
			return exitDiffers
		}
		return nil
	})
	s.addFlags(command, keys.Provider)
	command.Flags().BoolVar(&asJSON, "json", false, "print the outcome as one JSON object, with the whole states unless the job is sensitive")
	return command
}

func newWatchCommand() *cobra.Command {
	var s selection
	command := &cobra.Command{
		Use:   "watch",
		Short: "Show how far a run has come, and what it waits for",
		Long: "Follows the run that is under way, or the next one, and those after it, until Ctrl-C.\n" +
			"It can be started before the first apply. When its output is not a terminal, it prints plain lines.",
		Example: "  tfsystem watch\n  tfsystem watch --run last | tee progress.log",
		Args:    cobra.NoArgs,
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			from, err := s.queue()
			if err == nil && s.query.Run != "" { // A run that is named must exist, and "last" needs its id.
				err = s.withHistory(ctx, func(queue.Queue, *history.Log) error { return nil })
			}
			if err != nil {
				return err
			}
			return watch.Run(ctx, from, s.query.Run, out)
		}),
	}
	s.source.addFlags(command, keys.Auditor)
	command.Flags().Var((*nameFlag)(&s.query.Run), "run", "follow only the run with this `id`, or "+lastRun)
	return command
}

func newUICommand() *cobra.Command {
	var s source
	var listen string
	command := &cobra.Command{
		Use:     "ui",
		Short:   "Show runs, hosts and jobs on a read-only web page",
		Long:    "Serves a page on loopback until Ctrl-C, and prints its address. Whoever has the token in it can read the history.",
		Example: "  tfsystem ui\n  tfsystem ui --listen 127.0.0.1:8080 --server tls://nats1:4222 --keys keys/auditor",
		Args:    cobra.NoArgs,
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			from, err := s.queue()
			if err != nil {
				return err
			}
			// Wrong keys are reported before there is an address to open.
			switch log, err := from.OpenHistory(ctx); {
			case errors.Is(err, history.ErrNoHistory):
				out.Note(fmt.Sprintf("There is no history in %s yet; the page will show the first run.", from))
			case err != nil:
				return err
			default:
				log.Close()
			}
			site, err := web.Listen(listen)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			fmt.Fprintln(out, site.URL())
			return site.Serve(ctx, from)
		}),
	}
	s.addFlags(command, keys.Auditor)
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the loopback `address` and port; 0 picks a free one")
	return command
}
