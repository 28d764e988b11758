package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/tfsystem/internal/listing"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/prune"
	"terraform.local/tfsystem/cmd/tfsystem/internal/queue"
	"terraform.local/tfsystem/schemas"
)

func newStateCommand() *cobra.Command {
	var s selection
	var query listing.StateQuery
	var asJSON bool
	command := &cobra.Command{
		Use:     "state",
		Short:   "Show what the history says that hosts held",
		Long:    "Lists each file, package, user or other thing that a job has set or removed, in the recorded order. It needs no key and asks no host.\n\n" + timeHelp,
		Example: "  tfsystem state --host web1\n  tfsystem state --at '2026-03-02 09:14' --json",
		Args:    cobra.NoArgs,
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			return s.withHistory(ctx, func(from queue.Queue, log *history.Log) error {
				table := output.NewTable(out, asJSON)
				err := cmp.Or(query.List(ctx, log, table), table.Flush())
				if err == nil && table.NeedsNote() {
					out.Note(query.NothingIn(from.String()))
				}
				return err
			})
		}),
	}
	s.source.addFlags(command, keys.Auditor)
	addJSONFlag(command, &asJSON)
	flags := command.Flags()
	flags.StringVar(&query.Host, "host", "", "only this `host`, as the configuration names it")
	flags.Var((*nameFlag)(&query.Project), "project", "only the things of the project with this `name`")
	flags.Var((*timeFlag)(&query.At), "at", "the state at this time (default the latest)")
	return command
}

func newHistoryCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{Use: "history", Short: "Prune, export and import the history"},
		newPruneCommand(), newExportCommand(), newImportCommand())
}

func newPruneCommand() *cobra.Command {
	var s selection
	var before time.Time
	var dryRun bool
	command := &cobra.Command{
		Use:   "prune --before TIME",
		Short: "Delete old jobs, and keep the latest state of everything",
		Long: "Deletes for good the jobs that ended before a time, and the content that only they hold. It keeps the older jobs\n" +
			"that a host's state still depends on, so state and replay give the same answers from that time on.\n\n" + timeHelp,
		Example: "  tfsystem history prune --before 90d --dry-run\n" +
			"  tfsystem history prune --before 2026-01-01 --server tls://nats1:4222 --keys keys/broker",
		Args: cobra.NoArgs,
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			switch {
			case before.IsZero():
				return errors.New("say what to delete, such as with --before 90d")
			case before.After(time.Now()):
				return fmt.Errorf("--before: %s is in the future", output.Time(before))
			}
			return s.withHistory(ctx, func(from queue.Queue, log *history.Log) error {
				return prune.Before(ctx, from, log, before, dryRun, out)
			})
		}),
	}
	s.source.addFlags(command, keys.Broker)
	command.Flags().Var((*timeFlag)(&before), "before", "delete what ended before this time")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "count, and delete nothing")
	return command
}

func newExportCommand() *cobra.Command {
	var s selection
	command := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the history as JSON lines",
		Long: "Writes events, with their encrypted content, to a new file or to standard output. No key is written.\n" +
			"Of a damaged history it writes what can be read, and then fails.",
		Example: "  tfsystem history export history.jsonl\n  tfsystem history export --host web1 | gzip >web1.jsonl.gz",
		Args:    cobra.MaximumNArgs(1),
		RunE: run(func(ctx context.Context, out *output.Console, args []string) error {
			return s.withHistory(ctx, func(_ queue.Queue, log *history.Log) error {
				if len(args) == 1 && args[0] != "-" {
					return exportToFile(ctx, log, s.query.Filter, args[0], out)
				}
				_, err := log.Export(ctx, s.query.Filter, out)
				return err
			})
		}),
	}
	s.addEventFlags(command, keys.Auditor)
	return command
}

func exportToFile(ctx context.Context, log *history.Log, filter history.Filter, path string, out *output.Console) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be the only copy of what has been pruned since; name a new file", path)
	}
	if err != nil {
		return err
	}
	count, err := log.Export(ctx, filter, file)
	err = errors.Join(err, file.Sync(), file.Close())
	switch {
	case err == nil:
		out.Line("Wrote %s to %s.", output.Count(count, "event"), path)
		return nil
	case count == 0 || ctx.Err() != nil:
		return errors.Join(err, os.Remove(path))
	}
	return fmt.Errorf("%s is not the whole history: %w", path, err)
}

func newImportCommand() *cobra.Command {
	var s source
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the events of an export to the history",
		Long: "Adds the events that the history lacks, so it is safe to repeat. FILE may be - for standard input.\n\n" +
			"Replay needs the key that encrypted the content, which an export does not have. For a shared queue, append the file\n" +
			"DATA_DIR/key to pool.xk in each worker's keys. For a new data_dir, copy that file there before the import.",
		Example: "  tfsystem history import history.jsonl --data-dir restored\n" +
			"  tfsystem history export | tfsystem history import - --server tls://nats1:4222 --keys keys/broker",
		Args: oneFile,
	}
	command.RunE = run(func(ctx context.Context, out *output.Console, args []string) error {
		input, name, err := openInput(command, args[0])
		if err != nil {
			return err
		}
		defer input.Close()
		into, err := s.queue()
		if err != nil {
			return err
		}
		log, err := into.CreateHistory(ctx)
		if err != nil {
			return err
		}
		defer log.Close()
		added, err := log.Import(ctx, input)
		if err != nil {
			return fmt.Errorf("importing %s, after adding %s: %w", name, output.Count(added, "event"), err)
		}
		out.Line("Added %s to %s.", output.Count(added, "event"), into)
		return nil
	})
	s.addFlags(command, keys.Broker)
	return command
}

func newServeCommand() *cobra.Command {
	var dataDir, listen string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Open the embedded history to the nats CLI",
		Long: "Serves a read-only copy of the embedded history and its queued jobs, on loopback, to the holder of its auditor's key.\n" +
			"The copy follows every plan and apply until Ctrl-C. It is kept in a temporary folder, and is as large as the history.",
		Example: "  tfsystem serve\n  tfsystem serve --listen 127.0.0.1:0 --data-dir infra/.tfsystem",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			err := embedded.Mirror(command.Context(), dataDir, listen, func(url string, auditor keys.Folder) {
				key := auditor.UserFile()
				if absolute, err := filepath.Abs(key); err == nil {
					key = absolute
				}
				fmt.Fprintf(command.OutOrStdout(), "Serving %s until Ctrl-C. Read it from another terminal:\n\n"+
					"  nats --server %s --nkey %s sub 'system.events.>' --all --raw\n", dataDir, schemas.ShellQuote(url), schemas.ShellQuote(key))
			})
			if errors.Is(err, context.Canceled) {
				return nil
			}
			return queue.ExplainNoHistory(err)
		},
	}
	command.Flags().StringVar(&dataDir, "data-dir", defaultDataDir, "the provider's data_dir `folder`")
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:4222", "the loopback `address` to serve on; port 0 takes any that is free")
	return command
}
