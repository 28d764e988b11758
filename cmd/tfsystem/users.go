package main

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
)

// accountName is what NATS takes as one token, and needs no quoting.
var accountName = regexp.MustCompile(`^[\w-]+$`)

func (k *keySet) newUsersCommand() *cobra.Command {
	var account string
	command := &cobra.Command{
		Use:   "users --dir FOLDER",
		Short: "Print the users and their accounts as nats-server configuration",
		Long: "Prints three accounts to include in the accounts block of a NATS cluster of your own: one for the streams and workers,\n" +
			"one for providers and one for auditors. It holds only public keys.",
		Example: "  tfsystem keys users --dir . >tfsystem-users.conf",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !accountName.MatchString(account) {
				return fmt.Errorf("--account must be letters, digits, _ and -, not %q", account)
			}
			set, err := k.path()
			if err != nil {
				return err
			}
			config, err := server.AccountsConfig(set.Folder(keys.Broker), account)
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(command.OutOrStdout(), "# From tfsystem keys users. Print it again after each rotation and upgrade.\n", config)
			return err
		},
	}
	command.Flags().StringVar(&account, "account", server.DefaultAccount, "the `name` of the account that holds the streams")
	return command
}
