package main

import (
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

func newManagedCommand() *cobra.Command {
	var visit hostVisit
	var forget string
	command := &cobra.Command{
		Use:   "managed HOST",
		Short: "List what is managed on a host, and by which project and resource",
		Long: "Reads the record on a host. Each account has its own, and root's is read through sudo. It logs in as the provider\n" +
			"block in the current folder says, or else as ssh would.\n\n" +
			"A resource whose state is lost keeps others from undoing its things. --forget takes it out of the record, and changes\n" +
			"nothing else.",
		Example: "  tfsystem managed web1\n  tfsystem managed --sudo web1 --forget K7Q2M4XNVD3A",
		Args:    argumentsOr(1, "name a host, as in: tfsystem managed web1"),
		RunE: func(command *cobra.Command, args []string) error {
			if !command.Flags().Changed("forget") {
				return printableError(listManaged(command, &visit, args[0]))
			}
			request := broker.Request{Action: schemas.Converge, Spec: schemas.Record{Op: schemas.Forget, ID: forget}}
			if _, err := visit.ask(command, args[0], request, nil); err != nil {
				return printableError(err)
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "Forgot %s. Its things stay as they are.\n", escapeUnprintable(forget, goEscape))
			return err
		},
	}
	visit.addFlags(command)
	command.Flags().StringVar(&forget, "forget", "", "forget the resource with this `id`")
	return command
}

func argumentsOr(count int, advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != count {
			return errors.New(advice)
		}
		return nil
	}
}

func listManaged(command *cobra.Command, visit *hostVisit, host string) error {
	var state schemas.RecordState
	result, err := visit.ask(command, host, broker.Request{Action: schemas.Observe, Spec: schemas.Record{Op: schemas.List}}, &state)
	if err != nil {
		return err
	}
	if len(state.Entries) == 0 {
		printNotes(command, []string{"Nothing is managed there" + otherAccountHint(result) + "."})
		return nil
	}
	rows := [][]string{{"THING", "RESOURCE", "ID", "PROJECT", "STATUS"}}
	for _, entry := range state.Entries {
		rows = append(rows, []string{schemas.DescribeThing(entry.Thing), "system_" + entry.Resource.Kind, entry.Resource.ID, entry.Resource.Project, entry.Status})
	}
	return printRows(command, rows)
}

func otherAccountHint(result broker.Result) string {
	if result.Target.Sudo {
		return ""
	}
	return " by the login user; for root, add --sudo"
}

// printRows aligns cells that may hold anything that a host says.
func printRows(command *cobra.Command, rows [][]string) error {
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			end := "\t"
			if i == len(row)-1 {
				end = "\n"
			}
			fmt.Fprint(table, escapeUnprintable(cell, goEscape), end)
		}
	}
	return table.Flush()
}
