package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/takeover"
)

type adoptOptions struct {
	workspace workspace
	sudo      bool
}

func newAdoptCommand() *cobra.Command {
	var options adoptOptions
	command := &cobra.Command{
		Use:   "adopt HOST KIND:KEY...",
		Short: "Print resource and import blocks for what is on a host",
		Long: "Reads things from a host or an @group, and changes nothing there. It logs in as the provider block in the\n" +
			"current folder says, or else as ssh would. A thing is one of:\n\n" + takeover.Forms(),
		Example: "  tfsystem adopt web1 file:/etc/motd user:app > web1.tf\n" +
			"  tfsystem adopt --sudo @web pkg:nginx service:nginx file:/etc/nginx/nginx.conf > nginx.tf",
		RunE: func(command *cobra.Command, args []string) error { return printableError(options.run(command, args)) },
	}
	options.workspace.addFlags(command)
	command.Flags().BoolVar(&options.sudo, "sudo", false, "read through sudo, and set sudo in the blocks (default the provider's)")
	return command
}

func (o *adoptOptions) run(command *cobra.Command, args []string) error {
	if len(args) < 2 {
		return errors.New("name a host and what to read there, as in: tfsystem adopt web1 file:/etc/motd")
	}
	var wanted []takeover.Thing
	for _, text := range args[1:] {
		thing, err := takeover.ParseThing(text)
		if err != nil {
			return err
		}
		if command.Flags().Changed("sudo") {
			thing.Settings["sudo"] = cty.BoolVal(o.sudo)
		}
		wanted = append(wanted, thing)
	}
	if err := o.workspace.load(command.Context()); err != nil {
		return err
	}
	return o.workspace.write(command, func(w *takeover.Writer) { w.Adopt(command.Context(), args[0], wanted) })
}
