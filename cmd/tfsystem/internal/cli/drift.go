package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/tfsystem/internal/daemon"
	"terraform.local/tfsystem/cmd/tfsystem/internal/drift"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

// driftFlags are those of tfsystem drift.
type driftFlags struct {
	drift.Options
	every          time.Duration
	asJSON, forget bool
	readLogin      func() error
}

func newDriftCommand() *cobra.Command {
	var f driftFlags
	command := &cobra.Command{
		Use:   "drift [HOSTS]",
		Short: "Check hosts against the history, once or on a schedule",
		Long: "Checks that hosts still hold what the last applies set. It needs no Terraform, no state and no module, and changes no host.\n" +
			"HOSTS is a list of hosts, @groups and patterns, with commas between. In a module's folder it checks that project, and\n" +
			"elsewhere all of them. It exits with 0 if nothing differs, 2 if something does, and 1 if a host or a thing cannot be read.\n\n" +
			"With --every it goes on as a service, logs what it finds and serves it as metrics." + loginHelp,
		Example: "  tfsystem drift\n  tfsystem drift 'web*' --kind file\n" +
			"  tfsystem drift --every 5m --server tls://nats1:4222 --keys keys/provider --http 127.0.0.1:9312\n  tfsystem drift web9 --forget",
		Args: checkArgs(0, 1, "name the hosts in one list, as in: tfsystem drift web1,web2"),
	}
	serve := daemonCommand(command, func(ctx context.Context, d *daemon.Daemon) error { return d.Drift(ctx, f.Options, f.every) }).RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := f.complete(command, args); err != nil {
			return err
		}
		if f.every > 0 {
			return serve(command, args)
		}
		return run(f.once)(command, args)
	}
	addWorkspaceFlags(command, &f.Workspace)
	addProjectFlags(command, &f.Projects)
	addJSONFlag(command, &f.asJSON)
	f.readLogin = addLoginFlags(command, &f.Login)
	addNameFlag(command, &f.Hosts, "host", "only this `host`, in place of HOSTS")
	addNameFlag(command, &f.Kind, "kind", "only this `kind`, such as file or service")
	addNameFlag(command, &f.Key, "key", "only the thing with this `key`, such as a file's path or a user's name")
	flags := command.Flags()
	flags.DurationVar(&f.every, "every", 0, "keep running, and check at this `interval`")
	flags.DurationVar(&f.Timeout, "timeout", time.Minute, "the time limit of each job, or 0 for none")
	flags.BoolVar(&f.forget, "forget", false, "check nothing, and note in the history that the chosen things are no longer managed")
	command.MarkFlagsMutuallyExclusive("every", "json", "forget")
	return command
}

// complete takes in the arguments, and refuses what makes no sense.
func (f *driftFlags) complete(command *cobra.Command, args []string) error {
	given := command.Flags().Changed
	switch {
	case len(args) > 0 && f.Hosts != "":
		return errors.New("name the hosts either as an argument or with --host")
	case len(args) > 0:
		f.Hosts = args[0]
	}
	f.Kind = strings.TrimPrefix(f.Kind, "system_")
	switch {
	case (len(args) > 0 || given("host")) && strings.Trim(f.Hosts, ", \t\r\n") == "":
		return errors.New("the list of hosts is empty; leave it out to check them all")
	case given("every") && f.every < time.Second:
		return errors.New("--every must be at least 1s")
	case !given("every") && slices.ContainsFunc([]string{"http", "log-format", "log-level"}, given):
		return errors.New("--http, --log-format and --log-level need --every")
	case f.Timeout < 0:
		return errors.New("--timeout must not be negative")
	case f.forget && f.Hosts == "" && f.Key == "" && f.Projects.Names == nil:
		return errors.New("--forget needs hosts, --key or --project, to say what is no longer managed")
	}
	return f.readLogin()
}

func (f *driftFlags) once(ctx context.Context, out *output.Console, _ []string) error {
	checker, err := f.NewChecker(ctx, out.Note)
	if err != nil {
		return err
	}
	if f.forget {
		return checker.Forget(ctx, out)
	}
	differs, err := checker.Once(ctx, out, f.asJSON)
	if differs {
		return exitDiffers
	}
	return err
}
