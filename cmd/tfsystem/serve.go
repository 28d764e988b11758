package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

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
			ctx := command.Context()
			err := embedded.Mirror(ctx, dataDir, listen, func(url string, auditor keys.Folder) {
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
			return explainNoHistory(err)
		},
	}
	command.Flags().StringVar(&dataDir, "data-dir", defaultDataDir, "the provider's data_dir `folder`")
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:4222", "the loopback `address` to serve on; port 0 takes any that is free")
	return command
}
