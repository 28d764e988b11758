package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/tfsystem/internal/keyset"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas/lists"
)

// keyFlags find every role's keys, as a broker's flags do.
type keyFlags struct{ dir, keys string }

func newKeysCommand() *cobra.Command {
	var k keyFlags
	command := withSubcommands(&cobra.Command{
		Use:   "keys",
		Short: "Make, rotate and retire the keys of a shared queue",
		Long: "Works on a set of keys: one folder with a subfolder for each role (" + strings.Join(roleNames(), ", ") + ").\n" +
			"Each role has a NATS login. Workers also have the pool key, which decrypts jobs. An auditor can only read.",
	}, k.newInitCommand(), k.newRotateCommand(), k.newRetireCommand(), k.newCommandsCommand(), k.newUsersCommand())
	command.PersistentFlags().StringVar(&k.dir, "dir", "", "the `folder` that holds the set, in a subfolder named keys")
	command.PersistentFlags().StringVar(&k.keys, "keys", "", "the set's own `folder`, instead of --dir")
	command.MarkFlagsMutuallyExclusive("dir", "keys")
	return command
}

func roleNames() []string {
	return lists.Map(keys.Roles, func(role keys.Role) string { return string(role) })
}

// run makes a RunE that works on the set which the flags name.
func (k *keyFlags) run(do func(io.Writer, keys.Set) error) func(*cobra.Command, []string) error {
	return run(func(_ context.Context, out *output.Console, _ []string) error {
		if k.dir == "" && k.keys == "" {
			return errors.New("say where the keys are with --dir or --keys")
		}
		return do(out, keys.Set(cmp.Or(k.keys, filepath.Join(k.dir, "keys"))))
	})
}

// forOneOrAll makes a command that changes the key which its argument names, or each of its ValidArgs.
func (k *keyFlags) forOneOrAll(command *cobra.Command, change func(io.Writer, keys.Set, []string) error) *cobra.Command {
	names := command.ValidArgs
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 && slices.Contains(names, args[0]) {
			names = args
		} else if len(args) > 0 {
			return fmt.Errorf("name one of %s, or none for all", strings.Join(names, ", "))
		}
		return nil
	}
	command.RunE = k.run(func(out io.Writer, set keys.Set) error { return change(out, set, names) })
	return command
}

func (k *keyFlags) newInitCommand() *cobra.Command {
	var noCA bool
	command := &cobra.Command{
		Use:     "init --dir FOLDER",
		Short:   "Make a key folder for each role",
		Example: "  tfsystem keys init --dir .\n  tfsystem keys init --dir . --no-ca   # for a NATS cluster of your own",
		RunE:    k.run(func(out io.Writer, set keys.Set) error { return keyset.Create(out, set, !noCA) }),
	}
	command.Flags().BoolVar(&noCA, "no-ca", false, "make no certificate authority, for servers that have their own certificates")
	return command
}

func (k *keyFlags) newCommandsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "commands --dir FOLDER",
		Short: "Write the key that decrypts commands and output, but no credentials or file content",
		Long: "Writes commands.xk next to the roles' folders. It is derived from the pool key, so workers need no new file.\n" +
			"tfsystem keys rotate pool updates it, and every copy of it in the set.",
		Example: "  tfsystem keys commands --dir .\n  cp keys/commands.xk keys/auditor/",
		RunE:    k.run(keyset.WriteCommandKey),
	}
}

func (k *keyFlags) newRotateCommand() *cobra.Command {
	return k.forOneOrAll(&cobra.Command{
		Use:       "rotate [ROLE|pool] --dir FOLDER",
		Short:     "Make a new login for a role, or a new pool key; by default all of them",
		Long:      "Old logins work until you run tfsystem keys retire. Old pool keys are never removed, since they decrypt the history.",
		Example:   "  tfsystem keys rotate provider --dir .\n  tfsystem keys rotate pool --dir .",
		ValidArgs: append(roleNames(), keyset.Pool),
	}, keyset.Rotate)
}

func (k *keyFlags) newRetireCommand() *cobra.Command {
	return k.forOneOrAll(&cobra.Command{
		Use:       "retire [ROLE] --dir FOLDER",
		Short:     "Stop accepting the logins that rotate has replaced; by default those of all roles",
		Example:   "  tfsystem keys retire provider --dir .",
		ValidArgs: roleNames(),
	}, keyset.Retire)
}

// accountName is what NATS takes as one token, and needs no quoting.
var accountName = regexp.MustCompile(`^[\w-]+$`)

func (k *keyFlags) newUsersCommand() *cobra.Command {
	var account string
	command := &cobra.Command{
		Use:   "users --dir FOLDER",
		Short: "Print the users and their accounts as nats-server configuration",
		Long: "Prints three accounts to include in the accounts block of a NATS cluster of your own: one for the streams and workers,\n" +
			"one for providers and one for auditors. The output holds only public keys.",
		Example: "  tfsystem keys users --dir . >tfsystem-users.conf",
		RunE: k.run(func(out io.Writer, set keys.Set) error {
			if !accountName.MatchString(account) {
				return fmt.Errorf("--account must be letters, digits, _ and -, not %q", account)
			}
			config, err := server.AccountsConfig(set.Folder(keys.Broker), account)
			if err == nil {
				fmt.Fprint(out, "# From tfsystem keys users. Print it again after each rotation and upgrade.\n", config)
			}
			return err
		}),
	}
	command.Flags().StringVar(&account, "account", server.DefaultAccount, "the `name` of the account that holds the streams")
	return command
}
