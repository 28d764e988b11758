package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/cancel"
	"terraform.local/tfsystem/cmd/tfsystem/internal/listing"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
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
	command.RunE = s.runOnHistory(func(ctx context.Context, out *output.Console, from queue.Queue, log *history.Log) error {
		if !s.query.IsAll() {
			things = "such " + things
		}
		return out.List(asJSON, fmt.Sprintf("No %s in %s", things, from), func(table *output.Table) error { return list(ctx, log, s.query, table) })
	})
	return command
}

const whoHelp = "WHO is the owner of the key that submitted the jobs. Where none was verified it is user@machine, which is only the client's word."

func newRunsCommand() *cobra.Command {
	var s selection
	command := s.listCommand(&cobra.Command{
		Use:   "runs",
		Short: "List each plan and apply: who, where, when, and how its jobs ended",
		Long: "Lists runs, oldest first. A run is one invocation of Terraform, or of a tfsystem command that reaches hosts.\n" +
			"--status selects the runs that have a job with that status. The other flags also limit which jobs are counted.\n" + whoHelp,
		Example: "  tfsystem runs --since 7d\n  tfsystem runs --host web1 --status changed,failed\n  tfsystem runs --by ann --label ticket=OPS-7",
	}, keys.Auditor, "runs", listing.Runs)
	s.addOriginFlags(command)
	return command
}

func newWorkersCommand() *cobra.Command {
	return new(selection).listCommand(&cobra.Command{
		Use:   "workers",
		Short: "List the running workers, or those that ran the selected jobs",
		Long: "Lists the workers of a shared queue, or the provider processes that are using an embedded history.\n" +
			"With flags that select jobs, it lists the workers that ran those jobs, including workers that have exited.",
		Example: "  tfsystem workers --server tls://nats1:4222 --keys keys/auditor\n  tfsystem workers --status failed --since 1h",
	}, keys.Auditor, "workers", listing.Workers)
}

func newJobsCommand() *cobra.Command {
	var s selection
	var events bool
	command := s.listCommand(&cobra.Command{
		Use:   "jobs",
		Short: "List finished, running and queued jobs",
		Long: "Lists finished jobs in the order they ended, then running jobs, then queued jobs.\n" +
			"A read is listed as queued until it ends or reports that it is waiting.\n" +
			"The provider's own bookkeeping is listed only until it has succeeded, or with --kind or --events.\n" + whoHelp,
		Example: "  tfsystem jobs --host web1 --since 2h\n" +
			"  tfsystem jobs --key /etc/motd --status changed\n" +
			"  tfsystem jobs --run last --status failed,differs\n" +
			"  tfsystem jobs --status queued,running --server tls://nats1:4222 --keys keys/auditor",
	}, keys.Auditor, "jobs", func(ctx context.Context, log *history.Log, query summary.Query, table *output.Table) error {
		if events {
			return listing.Events(ctx, log, query, table)
		}
		return listing.Jobs(ctx, log, query, table)
	})
	command.Flags().BoolVar(&events, "events", false, "list each event: a job's start (claim), waits, output and outcome")
	s.addOriginFlags(command)
	for _, flag := range []string{"status", "by", "label"} {
		command.MarkFlagsMutuallyExclusive("events", flag)
	}
	return command
}

func newCancelCommand() *cobra.Command {
	var s selection
	var all, dryRun bool
	command := s.listCommand(&cobra.Command{
		Use:   "cancel [JOB]",
		Short: "Stop queued and running jobs",
		Long: "Stops the selected jobs and lists how each ended. A job that finishes before it can be stopped keeps its real outcome.\n" +
			"A command is stopped with its child processes. Nothing is rolled back, and Terraform reports the job as failed.\n\n" +
			"With --status, --since or --until it stops the jobs that match now. Otherwise it continues until no matching job is left.",
		Example: "  tfsystem cancel k3vq7mzt2hd4xa-12\n  tfsystem cancel --host web1 --kind cmd --dry-run\n" +
			"  tfsystem cancel --run 5f0c1d9e77ab --status queued --server tls://nats1:4222 --keys keys/provider",
	}, keys.Provider, "unfinished jobs", func(ctx context.Context, log *history.Log, query summary.Query, table *output.Table) error {
		rows := listing.JobRows(table, nil) // Nobody who has to stop a job should wait for a state.
		if dryRun {
			return cancel.Preview(ctx, log, query, rows)
		}
		return cancel.Jobs(ctx, log, query, rows)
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
	if err := checkChoice(query, all, "stop"); err != nil || !slices.ContainsFunc(query.States, summary.State.Ended) {
		return err
	}
	return errors.New("--status: only a queued or running job can be stopped")
}

// checkChoice keeps a command that cannot be undone from acting on jobs that were not meant.
func checkChoice(query summary.Query, all bool, verb string) error {
	switch {
	case query.HasNames() && all:
		return errors.New("--all cannot be used with a job, --run, --host, --kind, --key or --project")
	case !query.HasNames() && !all:
		return fmt.Errorf("name a job, --run, --host, --kind, --key or --project; or pass --all to %s the jobs of every run", verb)
	case query.Run == lastRun:
		return errors.New("--run last is refused here, since the latest run may be another user's; pass the run's id, from tfsystem runs")
	}
	return nil
}

func newShowCommand() *cobra.Command {
	var s selection
	var options show.Options
	command := &cobra.Command{
		Use:   "show [JOB]",
		Short: "Show one job: what it was asked to do, its output, and the state before and after",
		Long: "Shows a job, and follows it until it ends. Ctrl-C leaves the job running.\n" +
			"Without an id it shows the latest job that the flags select. File content is shown only as a keyed hash, hmac:...",
		Example: "  tfsystem show k3vq7mzt2hd4xa-12\n  tfsystem show --host db1 --kind cmd --status running\n  tfsystem show --status failed --json",
		Args:    s.takeJob,
		RunE: s.runOnHistory(func(ctx context.Context, out *output.Console, from queue.Queue, log *history.Log) error {
			job, err := s.query.Latest(ctx, log, s.query.Shows)
			if job == nil {
				return cmp.Or(err, fmt.Errorf("no such job in %s; tfsystem jobs lists them (a read that found no drift is kept for only an hour)", from))
			}
			return options.Job(ctx, log, job, out)
		}),
	}
	s.addFlags(command, keys.Auditor)
	command.Flags().BoolVar(&options.JSON, "json", false, "print one JSON object, once the job has ended")
	command.Flags().BoolVar(&options.NoFollow, "no-follow", false, "print what is known now, and do not wait for the job to end")
	return command
}

func newSubmitCommand() *cobra.Command {
	var s source
	var asJSON bool
	command := &cobra.Command{
		Use:   "submit FILE",
		Short: "Run one job that is written as JSON",
		Long: "Checks a job, encrypts it, queues it and waits for its outcome. FILE may be - for standard input.\n" +
			"The job has the fields target (the host), kind, action (observe or converge) and spec (what to read or set).\n" +
			"It may also have timeout, sensitive and access (credentials).\n" +
			"Without --server, this process runs the job and records it in the embedded history.\n\n" +
			"The exit status is 0 if the job succeeded, 2 if it is a read that found a difference, 3 if it failed, and 1 for any other error.",
		Example: "  tfsystem submit motd.json\n" +
			`  echo '{"target": {"host": "web1"}, "kind": "query", "action": "observe", "spec": {"command": "uptime"}}' | tfsystem submit -`,
	}
	s.addFlags(command, keys.Provider)
	command.Flags().BoolVar(&asJSON, "json", false, "print the outcome as one JSON object, with the full state before and after unless the job is sensitive")
	return readingFile(command, func(ctx context.Context, out *output.Console, input io.Reader, name string) error {
		request, hasID, err := submit.Read(input)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if hasID {
			out.Note("The id in the file is ignored: each submit is a new job.")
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
}

func newWatchCommand() *cobra.Command {
	var s selection
	command := &cobra.Command{
		Use:   "watch",
		Short: "Show a run's progress, and what it is waiting for",
		Long: "Follows the current run, or waits for one, and then each later run, until Ctrl-C.\n" +
			"It can be started before the first apply. When its output is not a terminal, it prints plain lines.",
		Example: "  tfsystem watch\n  tfsystem watch --run last | tee progress.log",
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			from, err := s.queue()
			if err == nil && s.query.Run != "" { // A run that is named must exist, and "last" needs its id.
				err = s.withHistory(ctx, out, func(context.Context, *output.Console, queue.Queue, *history.Log) error { return nil })
			}
			if err != nil {
				return err
			}
			return watch.Run(ctx, from, s.query.Run, out)
		}),
	}
	s.source.addFlags(command, keys.Auditor)
	addNameFlag(command, &s.query.Run, "run", "follow only the run with this `id`, or "+lastRun+" for the latest")
	return command
}

func newUICommand() *cobra.Command {
	var s source
	var listen string
	command := &cobra.Command{
		Use:     "ui",
		Short:   "Show runs, hosts and jobs on a read-only web page",
		Long:    "Serves a page on loopback until Ctrl-C, and prints its URL. Anyone who has that URL, and can reach the port, can read the history.",
		Example: "  tfsystem ui\n  tfsystem ui --listen 127.0.0.1:8080 --server tls://nats1:4222 --keys keys/auditor",
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			from, err := s.queue()
			if err != nil {
				return err
			}
			return web.Run(ctx, from, listen, out)
		}),
	}
	s.addFlags(command, keys.Auditor)
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the loopback `address` to serve on; port 0 picks a free one")
	return command
}
