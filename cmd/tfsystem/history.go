package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
)

func newHistoryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history",
		Short: "Prune, export and import the history",
		// Without these, a misspelt subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newPruneCommand(), newExportCommand(), newImportCommand())
	return command
}

func counted(number int, thing string) string {
	if number != 1 {
		thing += "s"
	}
	return fmt.Sprint(number, " ", thing)
}

func newExportCommand() *cobra.Command {
	var (
		from   source
		chosen choice
	)
	command := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the history as JSON lines",
		Long: "Writes events, and the content that they hold sealed, to a new file or to standard output. No key is written.\n" +
			"Of a damaged history it writes what can be read, and then fails.",
		Example: "  tfsystem history export history.jsonl\n  tfsystem history export --host web1 | gzip >web1.jsonl.gz",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return chosen.within(command.Context(), from, func(log *history.Log) error {
				if len(args) == 1 && args[0] != "-" {
					return exportToFile(command, log, chosen.filter(), args[0])
				}
				_, err := log.Export(command.Context(), chosen.filter(), command.OutOrStdout())
				return err
			})
		},
	}
	from.addFlags(command)
	chosen.addEventFlags(command)
	return command
}

func exportToFile(command *cobra.Command, log *history.Log, filter history.Filter, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be the only copy of what has been pruned since; name a new file", path)
	}
	if err != nil {
		return err
	}
	count, err := log.Export(command.Context(), filter, file)
	err = errors.Join(err, file.Sync(), file.Close())
	switch {
	case err == nil:
		fmt.Fprintf(command.OutOrStdout(), "Wrote %s to %s.\n", counted(count, "event"), path)
		return nil
	case count == 0 || command.Context().Err() != nil:
		return errors.Join(err, os.Remove(path))
	}
	return fmt.Errorf("%s is not the whole history: %w", path, err)
}

func newImportCommand() *cobra.Command {
	into := source{role: keys.Broker}
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the events of an export to the history",
		Long: "Adds the events that the history lacks, so it is safe to repeat. FILE may be - for standard input.\n\n" +
			"Replay needs the key that sealed the content, which an export does not have. For a shared queue, append the old\n" +
			"data_dir's file key to pool.xk in each worker's keys. For a new data_dir, copy that file there before the import.",
		Example: "  tfsystem history import history.jsonl --data-dir restored\n" +
			"  tfsystem history export | tfsystem history import - --server tls://nats1:4222 --keys keys/broker",
		Args: oneFile,
		RunE: func(command *cobra.Command, args []string) error { return importHistory(command, into, args[0]) },
	}
	into.addFlags(command)
	return command
}

func importHistory(command *cobra.Command, into source, path string) error {
	input, name, err := openInput(command, path)
	if err != nil {
		return err
	}
	defer input.Close()
	var log *history.Log
	if into.shared() {
		log, err = into.openLog(command.Context())
	} else {
		log, err = history.Create(into.folder())
	}
	if err != nil {
		return err
	}
	defer log.Close()
	added, err := log.Import(command.Context(), input)
	if err != nil {
		return fmt.Errorf("importing %s, after adding %s: %w", name, counted(added, "event"), err)
	}
	fmt.Fprintf(command.OutOrStdout(), "Added %s to %s.\n", counted(added, "event"), into)
	return nil
}
