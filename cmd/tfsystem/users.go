package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
)

func (k *keySet) newUsersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "users --dir FOLDER",
		Short:   "Print the users and their permissions as nats-server configuration",
		Long:    "Prints a users list to include in an account of a NATS cluster of your own. It holds only public keys.",
		Example: "  tfsystem keys users --dir . >tfsystem-users.conf",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			set, err := k.path()
			if err != nil {
				return err
			}
			config, err := usersConfig(set.Folder(keys.Broker))
			if err == nil {
				_, err = fmt.Fprint(command.OutOrStdout(), config)
			}
			return err
		},
	}
}

func usersConfig(folder keys.Folder) (string, error) {
	var config strings.Builder
	config.WriteString("# From tfsystem keys users. Print it again after each rotation and upgrade.\nusers: [\n")
	for _, role := range keys.Roles {
		logins, err := folder.Users(role)
		if err != nil {
			return "", err
		}
		allowed := broker.PermissionsOf(role)
		for _, login := range logins {
			fmt.Fprintf(&config, "  # %s\n  {\n    nkey: %q\n    permissions: {\n%s%s    }\n  }\n",
				role, login, allowList("publish", allowed.Publish), allowList("subscribe", allowed.Subscribe))
		}
	}
	return config.String() + "]\n", nil
}

func allowList(action string, subjects []string) string {
	var list strings.Builder
	for _, subject := range subjects {
		fmt.Fprintf(&list, "        %q\n", subject)
	}
	return fmt.Sprintf("      %s: {allow: [\n%s      ]}\n", action, list.String())
}
