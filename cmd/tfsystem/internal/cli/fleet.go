package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/tfsystem/internal/diff"
	"terraform.local/tfsystem/cmd/tfsystem/internal/exec"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

func newDiffCommand() *cobra.Command {
	var options diff.Options
	command := &cobra.Command{
		Use:   "diff [HOST [KEY]]",
		Short: "Show what an apply would change, by host",
		Long: "Plans, and prints unified diffs from each host to the configuration, for resources that are still to be created too.\n" +
			"Hosts that differ alike are shown once. HOST can be a list with @groups and patterns, and KEY is a path or a name.\n" +
			"It changes no host and no state. It exits with 0 if nothing differs, 2 if something does, and 1 on an error.",
		Example: "  tfsystem diff\n  tfsystem diff web2 /etc/nginx/nginx.conf",
		Args:    checkArgs(0, 2, "name at most a host and a key, as in: tfsystem diff web1 /etc/motd"),
		RunE: run(func(ctx context.Context, out *output.Console, args []string) error {
			args = append(args, "", "")
			options.Hosts, options.Key = args[0], args[1]
			differs, err := options.Run(ctx, out)
			if differs {
				return exitDiffers
			}
			return err
		}),
	}
	addVariableFlags(command, &options.Engine)
	addPlanFlag(command, &options.Engine, "target", "plan only this `address` and what it depends on; may be repeated")
	addPlanFlag(command, &options.Engine, "lock-timeout", "wait for this `duration` if the state is locked")
	addShowPrivateFlag(command, &options.ShowPrivate)
	return command
}

func newExecCommand() *cobra.Command {
	var options exec.Options
	command := &cobra.Command{
		Use:   "exec HOSTS -- COMMAND...",
		Short: "Run a command on hosts",
		Long: "HOSTS is a list of hosts, @groups and patterns, with commas between. No shell reads the arguments; for one, run sh -c.\n" +
			"Hosts with equal output are shown together, and failures last. It exits with 3 if the command failed on any host.\n" +
			"The jobs are in the history, but a replay does not repeat them." + loginHelp,
		Example: "  tfsystem exec @web -- uptime\n  tfsystem exec --sudo --batch 2 'web*,!web4' -- sh -c 'systemctl restart app && sleep 5'",
	}
	command.Args = func(_ *cobra.Command, args []string) error {
		if command.ArgsLenAtDash() != 1 || len(args) < 2 {
			return errors.New("name the hosts, and after -- the command, as in: tfsystem exec web1,@db -- uptime")
		}
		return nil
	}
	command.RunE = run(func(ctx context.Context, out *output.Console, args []string) error {
		if options.Batch < 0 || options.Timeout < 0 {
			return errors.New("--batch and --timeout must not be negative")
		}
		options.Hosts, options.Argv = args[0], args[1:]
		failed, err := options.Run(ctx, out)
		if failed && err == nil {
			return exitFailed
		}
		return err
	})
	addWorkspaceFlags(command, &options.Workspace)
	addSudoFlag(command, &options.Sudo, "run as root, through sudo")
	addJSONFlag(command, &options.JSON)
	command.Flags().IntVar(&options.Batch, "batch", 0, "run on this `number` of hosts at a time (default all)")
	command.Flags().DurationVar(&options.Timeout, "timeout", 0, "the time limit on each host (default none)")
	return command
}
