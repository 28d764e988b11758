package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

type restoreOptions struct {
	visit hostVisit
	list  bool
	copy  int
}

func newRestoreCommand() *cobra.Command {
	var options restoreOptions
	command := &cobra.Command{
		Use:   "restore HOST PATH",
		Short: "Put back what a file held before it was overwritten",
		Long: "A host keeps a copy of each file that an apply overwrites and had not written, for 30 days. This puts one back, with\n" +
			"its mode and owner. The next plan shows that as drift, so change the configuration too. It logs in as the provider\n" +
			"block in the current folder says, or else as ssh would.",
		Example: "  tfsystem restore web1 /etc/motd\n  tfsystem restore --sudo web1 /etc/motd --list\n  tfsystem restore web1 /etc/motd --copy 2",
		Args:    argumentsOr(2, "name a host and a file there, as in: tfsystem restore web1 /etc/motd"),
		RunE: func(command *cobra.Command, args []string) error {
			return printableError(options.run(command, args[0], args[1]))
		},
	}
	options.visit.addFlags(command)
	command.Flags().BoolVar(&options.list, "list", false, "list the copies, and change nothing")
	command.Flags().IntVar(&options.copy, "copy", 1, "the `number` of the copy in that list")
	command.MarkFlagsMutuallyExclusive("list", "copy")
	return command
}

func (o *restoreOptions) run(command *cobra.Command, host, path string) error {
	if o.copy < 1 {
		return errors.New("--copy counts from 1, for the newest")
	}
	request := broker.Request{Action: schemas.Converge, Spec: kinds.Backup{Path: path, Copy: o.copy}}
	if o.list {
		request.Action = schemas.Observe
	}
	var state kinds.BackupState
	result, err := o.visit.ask(command, host, request, &state)
	switch {
	case schemas.HasCode(err, schemas.CodeNotFound) && !result.Target.Sudo:
		return fmt.Errorf("%w; for root's, add --sudo", err)
	case err != nil:
		return err
	case len(state.Copies) == 0:
		printNotes(command, []string{"No copy of it was kept" + otherAccountHint(result) + "."})
		return nil
	case o.list:
		return printCopies(command, state.Copies)
	}
	outcome := "is back as it was"
	if result.Status == schemas.Unchanged {
		outcome = "is already as it was"
	}
	if result.Standing != nil && len(result.Standing.Kept) > 0 {
		printNotes(command, []string{"What it held until now is the newest copy."})
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "%s %s before %s.\n", escapeUnprintable(host+": "+path, goEscape), outcome, state.Copies[o.copy-1].Time.Local().Format(time.DateTime))
	return err
}

func printCopies(command *cobra.Command, copies []kinds.BackupCopy) error {
	rows := [][]string{{"COPY", "OVERWRITTEN", "BYTES", "MODE", "OWNER", "FILE"}}
	for i, c := range copies {
		rows = append(rows, []string{
			strconv.Itoa(i + 1), c.Time.Local().Format(time.DateTime), strconv.FormatInt(c.Size, 10), c.Mode.String(), fmt.Sprintf("%d:%d", c.UID, c.GID), c.File,
		})
	}
	return printRows(command, rows)
}
