package cli

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/tfsystem/internal/blocks"
	"terraform.local/tfsystem/cmd/tfsystem/internal/compare"
	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hostrecord"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/replay"
	"terraform.local/tfsystem/cmd/tfsystem/internal/takeover"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

const loginHelp = "\n\nIt logs in with the settings of the provider block in the current folder or, without one, as ssh would."

func addEngineFlag(command *cobra.Command, options *engine.Options) {
	command.Flags().StringVar(&options.Program, "engine", "",
		"terraform, tofu, or the path of either `program` (default $TFSYSTEM_ENGINE, or the one that was used in this folder)")
}

// addPlanFlag adds a flag that is passed on to plans. All share one list, since the last -var or -var-file wins.
func addPlanFlag(command *cobra.Command, options *engine.Options, name, usage string) {
	command.Flags().Func(name, usage, func(value string) error {
		options.PlanArgs = append(options.PlanArgs, "-"+name+"="+value)
		return nil
	})
}

func addVariableFlags(command *cobra.Command, options *engine.Options) {
	addEngineFlag(command, options)
	addPlanFlag(command, options, "var", "set an input variable, as `NAME=VALUE`; may be repeated")
	addPlanFlag(command, options, "var-file", "read input variables from this `file`; may be repeated")
}

// addWorkspaceFlags adds those that say how to read the provider block, and those of a queue, which override it.
func addWorkspaceFlags(command *cobra.Command, options *workspace.Options) {
	var s source
	addVariableFlags(command, &options.Engine)
	s.addFlags(command, keys.Provider)
	command.PreRunE = func(*cobra.Command, []string) (err error) {
		options.Operation = command.Name()
		if s != (source{}) {
			options.Queue, err = s.queue()
		}
		return err
	}
}

func addProjectFlags(command *cobra.Command, projects *workspace.Projects) {
	flags := command.Flags()
	flags.Func("project", "act on the things of the project with this `name`; may be repeated (default that of the current folder)", func(name string) error {
		if name == "" {
			return errBlank
		}
		projects.Names = append(projects.Names, name)
		return nil
	})
	flags.BoolVar(&projects.All, "all-projects", false, "act on the things of every project")
	command.MarkFlagsMutuallyExclusive("project", "all-projects")
}

func addShowPrivateFlag(command *cobra.Command, show *bool) {
	command.Flags().BoolVar(show, "show-private", false, "include the content of files that not everyone on the host may read")
}

func addTakeoverFlags(command *cobra.Command, options *takeover.Options) {
	addWorkspaceFlags(command, &options.Workspace)
	command.Flags().StringVar(&options.Files, "files", "files", "the `folder` for content that is binary or over 64 KiB")
	addShowPrivateFlag(command, &options.ShowPrivate)
}

// addSudoFlag leaves sudo nil unless the flag is given.
func addSudoFlag(command *cobra.Command, sudo **bool, usage string) {
	command.Flags().BoolFunc("sudo", usage+" (default from the provider block)", func(text string) error {
		value, err := strconv.ParseBool(text)
		*sudo = &value
		return err
	})
}

func newCompareCommand() *cobra.Command {
	var options compare.Options
	command := &cobra.Command{
		Use:   "compare",
		Short: "Show how the configuration must change to match the hosts, and change it",
		Long: "Lists each attribute whose configuration differs from the real object, for any provider, and prints the edit as a diff.\n" +
			"It changes no host and no state. It exits with 0 if nothing differs, 2 if something does, and 1 on an error.",
		Example: "  tfsystem compare\n  tfsystem compare --write --var-file prod.tfvars",
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			differs, err := options.Run(ctx, out)
			if differs {
				return exitDiffers
			}
			return err
		}),
	}
	addVariableFlags(command, &options.Engine)
	addPlanFlag(command, &options.Engine, "target", "plan only this `address` and what it depends on; may be repeated")
	addPlanFlag(command, &options.Engine, "parallelism", "let the plan work on this `number` of resources at once")
	addPlanFlag(command, &options.Engine, "lock-timeout", "wait for this `duration` if the state is locked")
	addShowPrivateFlag(command, &options.ShowPrivate)
	flags := command.Flags()
	flags.BoolVar(&options.Write, "write", false, "make the edits and plan again; undo them if an edited attribute still differs")
	flags.BoolVar(&options.Refresh, "refresh", true, "read the hosts; with --refresh=false, compare only with the state")
	flags.BoolVar(&options.JSON, "json", false, "print one JSON object for each difference, and no diff")
	return command
}

func newConfigCommand() *cobra.Command {
	var options engine.Options
	command := &cobra.Command{
		Use:   "config ADDRESS...",
		Short: "Print resources of the state as valid configuration, for any provider",
		Long: "Prints a block for each instance that an address covers, with only what can be configured. Sensitive values become\n" +
			"variables. It connects to no host, and has Terraform or OpenTofu validate what it prints.",
		Example: "  tfsystem config system_file.motd\n" +
			"  tfsystem config 'aws_instance.web[\"a\"]' module.network > found.tf",
		Args: checkArgs(1, math.MaxInt, "name a resource, such as system_file.motd; terraform state list shows them"),
		RunE: run(func(ctx context.Context, out *output.Console, addresses []string) error {
			e, err := options.Find()
			if err != nil {
				return err
			}
			return blocks.Print(ctx, e, addresses, out)
		}),
	}
	addEngineFlag(command, &options)
	return command
}

func newAdoptCommand() *cobra.Command {
	var options takeover.Options
	var sudo *bool
	command := &cobra.Command{
		Use:   "adopt HOST KIND:KEY...",
		Short: "Print resource and import blocks for what is on a host",
		Long: "Reads files, packages and other things from a host or an @group, and changes nothing there. KIND:KEY is one of:\n\n" +
			takeover.Forms() + loginHelp,
		Example: "  tfsystem adopt web1 file:/etc/motd user:app > web1.tf\n" +
			"  tfsystem adopt --sudo @web pkg:nginx service:nginx file:/etc/nginx/nginx.conf > nginx.tf",
		Args: checkArgs(2, math.MaxInt, "name a host and what to read there, as in: tfsystem adopt web1 file:/etc/motd"),
		RunE: run(func(ctx context.Context, out *output.Console, args []string) error {
			options.Out = out
			return options.Adopt(ctx, args[0], args[1:], sudo)
		}),
	}
	addTakeoverFlags(command, &options)
	addSudoFlag(command, &sudo, "read through sudo, and set sudo in the blocks")
	return command
}

func newRecoverCommand() *cobra.Command {
	var options takeover.Options
	var projects workspace.Projects
	command := &cobra.Command{
		Use:   "recover",
		Short: "Print the blocks that restore a lost state, from the history",
		Long: "Prints an import block for each resource of the configuration that the history shows was applied. For anything else\n" +
			"that should still exist, it reads the hosts and prints resource blocks too. One apply then restores the state, runs no\n" +
			"command again and restarts nothing. It leaves out the things of other projects.",
		Example: "  tfsystem recover > recovered.tf\n  tfsystem recover --var-file prod.tfvars > recovered.tf",
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			options.Out = out
			return options.Recover(ctx, projects)
		}),
	}
	addTakeoverFlags(command, &options)
	addProjectFlags(command, &projects)
	return command
}

func newManagedCommand() *cobra.Command {
	var host hostrecord.Host
	var forget string
	command := &cobra.Command{
		Use:   "managed HOST",
		Short: "List what is managed on a host, and by which project and resource",
		Long: "Prints the record that an account on a host keeps of what the provider manages there. Use --sudo for root's record.\n\n" +
			"While the record lists a resource, destroying another resource does not remove what it manages. If a resource's state\n" +
			"is lost, --forget takes it out of the record, and changes nothing else." + loginHelp,
		Example: "  tfsystem managed web1\n  tfsystem managed --sudo web1 --forget K7Q2M4XNVD3A",
		Args:    checkArgs(1, 1, "name a host, as in: tfsystem managed web1"),
	}
	command.RunE = run(func(ctx context.Context, out *output.Console, args []string) error {
		host.Name, host.Out = args[0], out
		if command.Flags().Changed("forget") {
			return host.Forget(ctx, forget)
		}
		return host.List(ctx)
	})
	addWorkspaceFlags(command, &host.Workspace)
	addSudoFlag(command, &host.Sudo, "act as root, through sudo")
	command.Flags().StringVar(&forget, "forget", "", "take the resource with this `id` out of the record")
	return command
}

func newRestoreCommand() *cobra.Command {
	var host hostrecord.Host
	var number int
	var list bool
	command := &cobra.Command{
		Use:   "restore HOST PATH",
		Short: "Restore a file that an apply overwrote",
		Long: "When an apply overwrites content that the provider did not write, the host keeps a copy for 30 days, space permitting.\n" +
			"This restores one, with its mode and owner. The next plan shows that as drift, so change the configuration too." + loginHelp,
		Example: "  tfsystem restore web1 /etc/motd\n  tfsystem restore --sudo web1 /etc/motd --list\n  tfsystem restore web1 /etc/motd --copy 2",
		Args:    checkArgs(2, 2, "name a host and a file there, as in: tfsystem restore web1 /etc/motd"),
		RunE: run(func(ctx context.Context, out *output.Console, args []string) error {
			if number < 1 {
				return errors.New("--copy must be at least 1, which is the newest copy")
			}
			host.Name, host.Out = args[0], out
			return host.Restore(ctx, kinds.Backup{Path: field.FilePath(args[1]), Copy: number}, list)
		}),
	}
	addWorkspaceFlags(command, &host.Workspace)
	addSudoFlag(command, &host.Sudo, "act as root, through sudo")
	command.Flags().BoolVar(&list, "list", false, "list the copies, and change nothing")
	command.Flags().IntVar(&number, "copy", 1, "the `number` of the copy to restore, as --list shows it")
	command.MarkFlagsMutuallyExclusive("list", "copy")
	return command
}

// addLoginFlags adds those that override the provider block's login. read takes in the files that they name.
func addLoginFlags(command *cobra.Command, login *replay.Login) (read func() error) {
	var passwordFile string
	flags := command.Flags()
	flags.StringVar(&login.Pool, "pool", "", "the `pool` of workers that reach the host (default the inventory's, or the recorded one)")
	flags.StringVar(&login.User, "user", "", "log in as this `user`")
	flags.StringVar(&login.KeyFile, "private-key-file", "", "log in with the key in this `file`")
	flags.StringVar(&login.ConfigFile, "ssh-config", "", "an SSH client configuration `file`, on the worker's machine")
	flags.StringVar(&passwordFile, "sudo-password-file", "", "a `file` that holds the password for sudo")
	return func() (err error) {
		if login.SudoPassword, err = readSecret("--sudo-password-file", passwordFile, true); err == nil {
			_, err = readSecret("--private-key-file", login.KeyFile, false)
		}
		return err
	}
}

func newReplayCommand() *cobra.Command {
	var options replay.Options
	var readLogin func() error
	login := &options.Login
	command := &cobra.Command{
		Use:   "replay --host HOST",
		Short: "Rebuild a wiped or new host from the history",
		Long: "Shows how a host differs from what tfsystem state lists, and with --apply, repairs it in the order of the original jobs.\n" +
			"It acts on the things of the project in the current folder, and removes nothing without --delete." + loginHelp,
		Example: "  tfsystem replay --host web1\n  tfsystem replay --host web1 --at 2d --onto web9 --apply",
		RunE: run(func(ctx context.Context, out *output.Console, _ []string) error {
			switch {
			case options.Host == "":
				return errors.New("name the host with --host; tfsystem state lists them")
			case options.Timeout < 0:
				return errors.New("--timeout must not be negative")
			}
			if err := readLogin(); err != nil {
				return err
			}
			return options.Run(ctx, out)
		}),
	}
	addWorkspaceFlags(command, &options.Workspace)
	addProjectFlags(command, &options.Projects)
	addJSONFlag(command, &options.JSON)
	flags := command.Flags()
	flags.StringVar(&options.Host, "host", "", "the `host` whose history to replay, as the configuration names it")
	flags.StringVar(&options.Onto, "onto", "", "replay onto this `host` instead")
	addTimeFlag(command, &options.At, "at", "replay the state at this `time` (default the latest)")
	flags.BoolVar(&options.Apply, "apply", false, "make the changes")
	flags.BoolVar(&options.Commands, "commands", false, "also run the recorded commands again")
	flags.BoolVar(&options.Delete, "delete", false, "also remove what tfsystem state lists as absent or undone, and what purge or exclusive would remove")
	flags.DurationVar(&options.Timeout, "timeout", 0, "the time limit of each job (default none)")
	flags.StringVar(&login.Address, "address", "", "connect to this `[user@]name[:port]` (default the inventory's address, or the recorded one)")
	readLogin = addLoginFlags(command, login)
	flags.BoolVar(&login.NoSudo, "no-sudo", false, "do not use sudo, even where the recorded jobs did")
	flags.StringVar(&login.HostKey, "host-key", "", "trust this host `key` or SHA256 fingerprint, and no other")
	flags.BoolVar(&login.AcceptNewKey, "accept-new-host-key", false, "trust whatever key the host shows first, for this replay only")
	return command
}
