package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
)

// poolKey stands beside the roles among what can be rotated.
const poolKey = "pool"

// keySet holds the flags that find every role's keys, as a broker's do.
type keySet struct{ dir, keys string }

func newKeysCommand() *cobra.Command {
	var where keySet
	command := withSubcommands(&cobra.Command{
		Use:   "keys",
		Short: "Make, rotate and retire the keys of a shared queue",
		Long:  "Works on a set of keys: one folder with a folder for each of " + strings.Join(roleNames(), ", ") + ".",
	}, where.newInitCommand(), where.newRotateCommand(), where.newRetireCommand(), where.newCommandsCommand(), where.newUsersCommand())
	command.PersistentFlags().StringVar(&where.dir, "dir", "", "the `folder` that holds the set, in a subfolder named keys")
	command.PersistentFlags().StringVar(&where.keys, "keys", "", "the set's own `folder`, in place of --dir")
	command.MarkFlagsMutuallyExclusive("dir", "keys")
	return command
}

func (k *keySet) path() (keys.Set, error) {
	if k.dir == "" && k.keys == "" {
		return "", errors.New("say where the keys are with --dir or --keys")
	}
	return keys.Set(cmp.Or(k.keys, filepath.Join(k.dir, "keys"))), nil
}

func (k *keySet) newInitCommand() *cobra.Command {
	var noCA bool
	command := &cobra.Command{
		Use:     "init --dir FOLDER",
		Short:   "Make a key folder for each role",
		Example: "  tfsystem keys init --dir .\n  tfsystem keys init --dir . --no-ca   # for a NATS cluster of your own",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			set, err := k.path()
			if err == nil {
				err = set.Create(!noCA)
			}
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "Made %s. Keep a copy, and give each machine only its own folder:\n\n"+
					"  provider  to whatever runs Terraform\n  worker    to each worker\n"+
					"  auditor   to whoever reads the history\n  broker    to each node\n", set)
			}
			return err
		},
	}
	command.Flags().BoolVar(&noCA, "no-ca", false, "make no certificate authority, for servers that have their own certificates")
	return command
}

func (k *keySet) newCommandsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "commands --dir FOLDER",
		Short: "Write the key that decrypts commands and output, but no credentials or content",
		Long: "Writes commands.xk beside the roles' folders. It is derived from the pool's keys, so no worker needs anything new.\n" +
			"tfsystem keys rotate pool renews it, and its copies in the set.",
		Example: "  tfsystem keys commands --dir .\n  cp keys/commands.xk keys/auditor/",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			set, err := k.writable()
			if err != nil {
				return err
			}
			path, err := set.WriteCommandKeys()
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "Wrote %s. Copy it into the --keys folder of whoever may read commands and output.\n", path)
			}
			return err
		},
	}
}

func (k *keySet) newRotateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:       "rotate [ROLE|pool] --dir FOLDER",
		Short:     "Make a new login for a role, or a new pool key; by default all of them",
		Long:      "Old logins go on working until tfsystem keys retire. Old pool keys stay for good, since they decrypt the history.",
		Example:   "  tfsystem keys rotate provider --dir .\n  tfsystem keys rotate pool --dir .",
		ValidArgs: append(roleNames(), poolKey),
	}
	return k.changing(command, "Give out the folders that changed in this order: broker (then send the nodes SIGHUP), worker (then restart\n"+
		"the workers), the others. Once the new logins are in use, run tfsystem keys retire.",
		func(set keys.Set, name string) (string, error) {
			if name == poolKey {
				return "Added a pool key to the folders worker and provider, and to each commands.xk in the set.", set.RotatePool()
			}
			return fmt.Sprintf("Put a new login in the folder %s, and added it to the lists in broker.", name), set.RotateUser(keys.Role(name))
		})
}

func (k *keySet) newRetireCommand() *cobra.Command {
	command := &cobra.Command{
		Use:       "retire [ROLE] --dir FOLDER",
		Short:     "Stop accepting the logins that rotate has replaced; by default those of all roles",
		Example:   "  tfsystem keys retire provider --dir .",
		ValidArgs: roleNames(),
	}
	return k.changing(command, "Give the folder broker to the nodes and send them SIGHUP. That cuts off whoever has an old login.",
		func(set keys.Set, name string) (string, error) {
			return fmt.Sprintf("Only the newest login of %s is listed.", name), set.Retire(keys.Role(name))
		})
}

// changing makes a command that changes the key which its argument names, or each of its ValidArgs.
func (k *keySet) changing(command *cobra.Command, next string, change func(set keys.Set, name string) (done string, err error)) *cobra.Command {
	command.RunE = func(command *cobra.Command, names []string) error {
		if len(names) == 0 {
			names = command.ValidArgs
		} else if len(names) > 1 || !slices.Contains(command.ValidArgs, names[0]) {
			return fmt.Errorf("name one of %s, or none for all", strings.Join(command.ValidArgs, ", "))
		}
		set, err := k.writable()
		if err != nil {
			return err
		}
		for _, name := range names {
			done, err := change(set, name)
			if err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), done)
		}
		fmt.Fprintf(command.OutOrStdout(), "\n%s\n", next)
		return nil
	}
	return command
}

// writable refuses a set that a change would leave half done, or with files that their owner cannot read.
func (k *keySet) writable() (keys.Set, error) {
	set, err := k.path()
	if err != nil {
		return "", err
	}
	for _, role := range keys.Roles {
		info, err := os.Stat(string(set.Folder(role)))
		if err != nil {
			return "", fmt.Errorf("%w; this needs the whole set, as tfsystem keys init made it", err)
		}
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
			return "", fmt.Errorf("%s belongs to the user %d, who could not read the new files; run this as that user", set.Folder(role), owner)
		}
	}
	return set, nil
}

func roleNames() (names []string) {
	for _, role := range keys.Roles {
		names = append(names, string(role))
	}
	return names
}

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
