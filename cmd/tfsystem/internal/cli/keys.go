package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/tfsystem/internal/keyset"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas/lists"
)

// keyFlags find every role's keys, as a broker's flags do, and the brokers to tell of a change.
type keyFlags struct {
	dir, keys string
	brokers   broker.Remote
	offline   bool
}

func newKeysCommand() *cobra.Command {
	var k keyFlags
	command := withSubcommands(&cobra.Command{
		Use:   "keys",
		Short: "Make, revoke and rotate the keys of a shared queue",
		Long: "Works on a set of keys: one folder with a subfolder for each role (" + strings.Join(roleNames(), ", ") + "),\n" +
			"and one in people for each person or pipeline. Each has a NATS login. Workers also have the pool key, which decrypts jobs.",
	}, k.newInitCommand(), k.newAddCommand(), k.newRevokeCommand(), k.newListCommand(), k.newRotateCommand(), k.newRetireCommand(),
		k.newSyncCommand(), k.newCommandsCommand(), k.newUsersCommand())
	command.PersistentFlags().StringVar(&k.dir, "dir", "", "the `folder` that holds the set, in a subfolder named keys")
	command.PersistentFlags().StringVar(&k.keys, "keys", "", "the set's own `folder`, instead of --dir")
	command.MarkFlagsMutuallyExclusive("dir", "keys")
	return command
}

func roleNames() []string {
	return lists.Map(keys.Roles, func(role keys.Role) string { return string(role) })
}

func (k *keyFlags) set() (keys.Set, error) {
	if k.dir == "" && k.keys == "" {
		return "", errors.New("say where the keys are with --dir or --keys")
	}
	return keys.Set(cmp.Or(k.keys, filepath.Join(k.dir, "keys"))), nil
}

// run makes a RunE that works on the set which the flags name.
func (k *keyFlags) run(do func(io.Writer, keys.Set) error) func(*cobra.Command, []string) error {
	return run(func(_ context.Context, out *output.Console, _ []string) error {
		set, err := k.set()
		if err != nil {
			return err
		}
		return do(out, set)
	})
}

// withBrokers makes a command that works on the set and on its brokers.
func (k *keyFlags) withBrokers(command *cobra.Command, do func(ctx context.Context, editor *keyset.Editor, args []string) error) *cobra.Command {
	flags := command.Flags()
	flags.StringVar(&k.brokers.URL, "server", "", "the comma-separated `URLs` of the brokers (default $"+broker.URLVariable+", or those that run on this set, or the last given)")
	flags.StringVar(&k.brokers.CredentialsFile, "credentials", "", "a NATS .creds `file`, instead of the broker's login")
	flags.StringVar(&k.brokers.CAFile, "ca-file", "", "a `file` of CA certificates for the brokers, instead of the set's")
	flags.BoolVar(&k.offline, "offline", false, "use only the folder, and ask no broker")
	command.MarkFlagsMutuallyExclusive("offline", "server")
	command.RunE = run(func(ctx context.Context, out *output.Console, args []string) error {
		set, err := k.set()
		if err != nil {
			return err
		}
		editor := &keyset.Editor{Set: set, Out: out}
		if !k.offline {
			k.brokers.URL = cmp.Or(k.brokers.URL, os.Getenv(broker.URLVariable))
			editor.Reach(k.brokers)
		}
		return do(ctx, editor, args)
	})
	return command
}

// forOneOrAll makes a command that changes the key which its argument names, or each of its ValidArgs.
func (k *keyFlags) forOneOrAll(command *cobra.Command, change func(context.Context, *keyset.Editor, []string) error) *cobra.Command {
	names := command.ValidArgs
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 && slices.Contains(names, args[0]) {
			names = args
		} else if len(args) > 0 {
			return fmt.Errorf("name one of %s, or none for all", strings.Join(names, ", "))
		}
		return nil
	}
	return k.withBrokers(command, func(ctx context.Context, editor *keyset.Editor, _ []string) error { return change(ctx, editor, names) })
}

var oneName = checkArgs(1, 1, "name one person or pipeline")

func (k *keyFlags) newAddCommand() *cobra.Command {
	var role string
	command := k.withBrokers(&cobra.Command{
		Use:   "add NAME --role ROLE --dir FOLDER",
		Short: "Give a person or a pipeline a key of their own",
		Long: "Makes the folder people/NAME in the set, which works wherever the role's folder does. The history names its jobs NAME.\n" +
			"A name is 1 to 40 lower-case letters, digits, dots, dashes and underscores.",
		Example: "  tfsystem keys add alice --role provider --dir queue\n  tfsystem keys add deploy-ci --role provider --dir . --server tls://nats1:4222",
		Args:    oneName,
	}, func(ctx context.Context, editor *keyset.Editor, args []string) error {
		if !slices.Contains(roleNames(), role) {
			return fmt.Errorf("--role must be one of %s", strings.Join(roleNames(), ", "))
		}
		return editor.Add(ctx, args[0], keys.Role(role))
	})
	addNameFlag(command, &role, "role", "the `role` that says what the key may do: "+strings.Join(roleNames(), ", "))
	_ = command.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roleNames(), cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return command
}

func (k *keyFlags) newRevokeCommand() *cobra.Command {
	return k.withBrokers(&cobra.Command{
		Use:     "revoke NAME --dir FOLDER",
		Short:   "End the key of a person or a pipeline, for good",
		Long:    "The brokers close that key's connections, and workers start no more of its jobs. Jobs that are running go on.",
		Example: "  tfsystem keys revoke alice --dir queue",
		Args:    oneName,
	}, func(ctx context.Context, editor *keyset.Editor, args []string) error {
		return editor.Revoke(ctx, args[0])
	})
}

func (k *keyFlags) newListCommand() *cobra.Command {
	var asJSON bool
	command := k.withBrokers(&cobra.Command{
		Use:     "list --dir FOLDER",
		Short:   "List every login, with its owner and when it was added and revoked",
		Example: "  tfsystem keys list --dir queue",
	}, func(ctx context.Context, editor *keyset.Editor, _ []string) error { return editor.List(ctx, asJSON) })
	addJSONFlag(command, &asJSON)
	return command
}

func (k *keyFlags) newSyncCommand() *cobra.Command {
	return k.withBrokers(&cobra.Command{
		Use:   "sync --dir FOLDER",
		Short: "Give the set and the brokers each the logins and revocations that the other has",
		Long: "add, revoke, rotate and retire do this too. Run it after one of them could not reach the brokers,\n" +
			"and after restoring a whole queue from a backup. It never brings back a revoked key.",
		Example: "  tfsystem keys sync --dir . --server tls://nats1:4222",
	}, func(ctx context.Context, editor *keyset.Editor, _ []string) error { return editor.Sync(ctx) })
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
	var grace time.Duration
	command := k.forOneOrAll(&cobra.Command{
		Use:   "rotate [ROLE|pool] --dir FOLDER",
		Short: "Make a new login for a role, or a new pool key; by default all of them",
		Long: "The role's folder gets its new login once the brokers admit it. The old one works until --grace has passed,\n" +
			"or until you run tfsystem keys retire. People keep their keys. Old pool keys are never removed, since they decrypt the history.",
		Example:   "  tfsystem keys rotate provider --dir .\n  tfsystem keys rotate worker --dir . --grace 0\n  tfsystem keys rotate pool --dir .",
		ValidArgs: append(roleNames(), keys.Pool),
	}, func(ctx context.Context, editor *keyset.Editor, names []string) error {
		if grace < 0 {
			return errors.New("--grace cannot be negative")
		}
		return editor.Rotate(ctx, names, grace)
	})
	command.Flags().DurationVar(&grace, "grace", keyset.DefaultGrace, "the `time` for which an old login goes on working; 0 ends it at once")
	return command
}

func (k *keyFlags) newRetireCommand() *cobra.Command {
	return k.forOneOrAll(&cobra.Command{
		Use:       "retire [ROLE] --dir FOLDER",
		Short:     "Stop accepting the logins that rotate has replaced; by default those of all roles",
		Example:   "  tfsystem keys retire provider --dir .",
		ValidArgs: roleNames(),
	}, func(ctx context.Context, editor *keyset.Editor, roles []string) error {
		return editor.Retire(ctx, roles)
	})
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
				fmt.Fprint(out, "# From tfsystem keys users. Print it again after each change of keys and each upgrade.\n", config)
			}
			return err
		}),
	}
	command.Flags().StringVar(&account, "account", server.DefaultAccount, "the `name` of the account that holds the streams")
	return command
}
