package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/archive"
	"terraform.local/tfsystem/cmd/tfsystem/internal/listing"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas/shellwords"
)

func newStateCommand() *cobra.Command {
	var s selection
	var query listing.StateQuery
	var asJSON bool
	command := &cobra.Command{
		Use:   "state",
		Short: "Show what each host held, according to the history",
		Long: "Lists each file, package, user or other thing that a job has set or removed, in the order of the jobs.\n" +
			"It connects to no host and decrypts no file content.",
		Example: "  tfsystem state --host web1\n  tfsystem state --at '2026-03-02 09:14' --json",
		RunE: s.runOnHistory(func(ctx context.Context, out *output.Console, from queue.Queue, log *history.Log) error {
			return out.List(asJSON, query.NothingIn(from.String()), func(table *output.Table) error { return query.List(ctx, log, table) })
		}),
	}
	s.source.addFlags(command, keys.Auditor)
	addJSONFlag(command, &asJSON)
	command.Flags().StringVar(&query.Host, "host", "", "only this `host`, as the configuration names it")
	addNameFlag(command, &query.Project, "project", "only the things of the project with this `name`")
	addTimeFlag(command, &query.At, "at", "the state at this `time` (default the latest)")
	return command
}

func newHistoryCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{Use: "history", Short: "Prune, erase, export and import the history"},
		newPruneCommand(), newEraseCommand(), newExportCommand(), newImportCommand())
}

func newPruneCommand() *cobra.Command {
	var s selection
	var before time.Time
	var dryRun bool
	command := &cobra.Command{
		Use:   "prune --before TIME",
		Short: "Delete old jobs, and keep the latest state of everything",
		Long: "Permanently deletes the jobs that ended before a time, and the content that only they use. It keeps the older jobs\n" +
			"that a host's state still depends on, so tfsystem state and replay give the same answers from that time on.",
		Example: "  tfsystem history prune --before 90d --dry-run\n" +
			"  tfsystem history prune --before 2026-01-01 --server tls://nats1:4222 --keys keys/broker",
		PreRunE: func(*cobra.Command, []string) error {
			switch {
			case before.IsZero():
				return errors.New("say what to delete, such as with --before 90d")
			case before.After(time.Now()):
				return fmt.Errorf("--before: %s is in the future", output.Time(before))
			}
			return nil
		},
		RunE: s.runOnHistory(func(ctx context.Context, out *output.Console, from queue.Queue, log *history.Log) error {
			return archive.Prune(ctx, from, log, before, dryRun, out)
		}),
	}
	s.source.addFlags(command, keys.Broker)
	addTimeFlag(command, &before, "before", "delete what ended before this `time`")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only count what would be deleted")
	return command
}

func newEraseCommand() *cobra.Command {
	var s selection
	var all, dryRun bool
	command := &cobra.Command{
		Use:   "erase [JOB]",
		Short: "Remove the commands, output and content of jobs for good",
		Long: "Removes the commands, output and content of the selected jobs, and of the reads of the same things, from every disk of the history.\n" +
			"Who ran each job, when, where and how it ended stays. What was erased cannot be replayed. Other jobs that hold the same are listed.\n\n" +
			"It succeeds only once every node has cleared its disk, and is safe to repeat. Jobs that have not ended are left out, which is an error.\n" +
			"It cannot reach exports, backups, Terraform's state or the hosts.",
		Example: "  tfsystem history erase k3vq7mzt2hd4xa-12\n  tfsystem history erase --key /etc/app.conf --until 2026-03-02 --dry-run\n" +
			"  tfsystem history erase --run 5f0c1d9e77ab --kind cmd --server tls://nats1:4222 --keys keys/broker",
		Args: cobra.MatchAll(s.takeJob, func(*cobra.Command, []string) error { return checkErase(s.query, all) }),
		RunE: s.runOnHistory(func(ctx context.Context, out *output.Console, from queue.Queue, log *history.Log) error {
			if dryRun {
				return archive.PreviewErase(ctx, from, log, s.query, out)
			}
			return archive.Erase(ctx, from, log, s.query, out)
		}),
	}
	s.addFlags(command, keys.Broker)
	flags := command.Flags()
	flags.BoolVar(&all, "all", false, "erase every job, or all that --since, --until and --status choose")
	flags.BoolVar(&dryRun, "dry-run", false, "list the jobs, and erase none")
	flags.Lookup("run").Usage = "only the run with this `id`"
	flags.Lookup("status").Usage = "only jobs with one of these comma-separated `statuses`: changed, unchanged, differs or failed"
	return command
}

func checkErase(query summary.Query, all bool) error {
	if slices.ContainsFunc(query.States, func(state summary.State) bool { return !state.Ended() }) {
		return errors.New("--status: only a job that has ended can be erased")
	}
	return checkChoice(query, all, "erase")
}

func newExportCommand() *cobra.Command {
	var s selection
	command := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the history as JSON lines",
		Long: "Writes events, with their encrypted content, to a new file or to standard output. No key is written.\n" +
			"If the history is damaged, it writes what can be read and then fails.",
		Example: "  tfsystem history export history.jsonl\n  tfsystem history export --host web1 | gzip >web1.jsonl.gz",
		Args:    cobra.MaximumNArgs(1),
		RunE: run(func(ctx context.Context, out *output.Console, args []string) error {
			path := append(args, "-")[0]
			return s.withHistory(ctx, out, func(ctx context.Context, out *output.Console, _ queue.Queue, log *history.Log) error {
				return archive.Export(ctx, log, s.query.Filter, path, out)
			})
		}),
	}
	s.addEventFlags(command, keys.Auditor)
	return command
}

func newImportCommand() *cobra.Command {
	var s source
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the events of an export to the history",
		Long: "Adds the events that the history lacks, so it is safe to repeat. FILE may be - for standard input.\n\n" +
			"tfsystem replay needs the key that encrypted the content, which is not in an export. For a shared queue, append the file\n" +
			"DATA_DIR/key to pool.xk in each worker's keys. For a new data_dir, copy that file there before the import.",
		Example: "  tfsystem history import history.jsonl --data-dir restored\n" +
			"  tfsystem history export | tfsystem history import - --server tls://nats1:4222 --keys keys/broker",
	}
	s.addFlags(command, keys.Broker)
	return readingFile(command, func(ctx context.Context, out *output.Console, input io.Reader, name string) error {
		into, err := s.queue()
		if err != nil {
			return err
		}
		return archive.Import(ctx, into, input, name, out)
	})
}

func newServeCommand() *cobra.Command {
	var dataDir, listen string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Let the nats CLI read the embedded history",
		Long: "Serves a read-only copy of the embedded history and its queued jobs on loopback, until Ctrl-C. Clients log in with the\n" +
			"auditor's key in data_dir. Every plan and apply updates the copy. It is in data_dir while this runs, and is as large as the history.",
		Example: "  tfsystem serve\n  tfsystem serve --listen 127.0.0.1:0 --data-dir infra/.tfsystem",
		RunE: func(command *cobra.Command, _ []string) error {
			err := embedded.Mirror(command.Context(), dataDir, listen, func(url string, auditor keys.Folder) {
				key := auditor.UserFile()
				if absolute, err := filepath.Abs(key); err == nil {
					key = absolute
				}
				fmt.Fprintf(command.OutOrStdout(), "Serving %s until Ctrl-C. Read it from another terminal:\n\n"+
					"  nats --server %s --nkey %s sub 'system.events.>' --all --raw\n", dataDir, shellwords.Quote(url), shellwords.Quote(key))
			})
			if errors.Is(err, context.Canceled) {
				return nil
			}
			return queue.ExplainNoHistory(err)
		},
	}
	command.Flags().StringVar(&dataDir, "data-dir", defaultDataDir, "the provider's data_dir `folder`")
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:4222", "the loopback `address` to serve on; port 0 picks a free one")
	return command
}
