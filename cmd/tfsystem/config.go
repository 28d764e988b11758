package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/tfsystem/internal/blocks"
	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
)

func newConfigCommand() *cobra.Command {
	var options engine.Options
	command := &cobra.Command{
		Use:   "config ADDRESS...",
		Short: "Print resources of the state as valid configuration, for any provider",
		Long: "Prints a block for each instance that an address covers, with only what can be configured. Sensitive values become\n" +
			"variables. It asks no host, and has the engine validate what it prints.",
		Example: "  tfsystem config system_file.motd\n" +
			"  tfsystem config 'aws_instance.web[\"a\"]' module.network > found.tf",
		RunE: func(command *cobra.Command, addresses []string) error {
			return printableError(printConfig(command, &options, addresses))
		},
	}
	options.AddFlags(command.Flags())
	return command
}

func printConfig(command *cobra.Command, options *engine.Options, addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("name a resource, such as system_file.motd; terraform state list shows them")
	}
	ctx := command.Context()
	e, err := options.Open(".")
	if err != nil {
		return err
	}
	state, err := e.State(ctx)
	if err != nil {
		return err
	}
	instances, err := blocks.Select(state, addresses)
	if err != nil {
		return err
	}
	schemas, err := e.Schemas(ctx)
	if err != nil {
		return err
	}
	draft, err := blocks.NewDraft(instances, schemas)
	if err != nil {
		return err
	}
	notes, invalid := draft.Settle(ctx, e.Validate)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, err := fmt.Fprint(command.OutOrStdout(), draft); err != nil {
		return err
	}
	printNotes(command, notes)
	if invalid != nil {
		return fmt.Errorf("what is printed needs an edit before it is valid:\n%w", invalid)
	}
	return nil
}

func printNotes(command *cobra.Command, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(command.ErrOrStderr(), escapeUnprintable(note, goEscape))
	}
}

// printableError keeps what a host, a state or a file name holds from driving the terminal.
func printableError(err error) error {
	if err == nil || engine.Printable(err.Error()) == err.Error() {
		return err
	}
	return errors.New(engine.Printable(err.Error()))
}
