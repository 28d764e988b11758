// Package cli has the commands of tfsystem: their help, flags and exit statuses. Other packages do their work.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/cmd/tfsystem/internal/install"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas/lists"
)

// exitStatus ends the program with that status, and prints nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

const (
	exitError exitStatus = 1
	// exitDiffers is also the status of a plan with -detailed-exitcode that has changes.
	exitDiffers exitStatus = 2
	exitFailed  exitStatus = 3
)

// Main runs the command line of this process, and returns its exit status.
func Main() int {
	// Dying of a signal would leave temporary files behind.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Any socket that breaks raises this one. A closed standard output shows as an error instead.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	log.SetFlags(0)
	log.SetPrefix("tfsystem: ")
	err := newRootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if ctx.Err() == nil && !errors.Is(err, syscall.EPIPE) {
		// An error may quote a host, a state or a file name.
		log.Print(output.EscapeText(err.Error()))
	}
	return int(exitError)
}

const rootHelp = `The command-line tool of the system provider for Terraform and OpenTofu.

The provider sends each read or change of a host as a job to a queue. A broker (a NATS server) holds the queue, and a
worker runs the jobs over SSH. Both are embedded in the provider, unless you set up a shared queue. The history is the
log of all jobs, and a run is the jobs of one plan or apply. A thing is what a resource manages on a host, such as a file
or a package, and its kind is the resource's type without "system_". A project is one root module with its state.`

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tfsystem",
		Short:         "The command-line tool of the system provider for Terraform and OpenTofu",
		Long:          rootHelp,
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tfsystem {{.Version}}\n")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	addGroup(root, "Getting started:", newInstallCommand())
	addGroup(root, "Work on a fleet:", newDiffCommand(), newDriftCommand(), newExecCommand())
	addGroup(root, "Write configuration from what exists:", newCompareCommand(), newAdoptCommand(), newRecoverCommand(), newConfigCommand())
	addGroup(root, "Records and backups on a host:", newManagedCommand(), newRestoreCommand())
	addGroup(root, "Runs and jobs:", newWatchCommand(), newUICommand(), newRunsCommand(), newJobsCommand(), newShowCommand(), newCancelCommand(), newSubmitCommand())
	addGroup(root, "The history:", newStateCommand(), newReplayCommand(), newHistoryCommand(), newServeCommand())
	addGroup(root, "A shared queue:", newBrokerCommand(), newWorkerCommand(), newWorkersCommand(), newKeysCommand(), newSetupCommand(), newQueueCommand())
	completeFlags(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	addCommands(root, commands)
}

// addCommands makes each command refuse arguments, unless it says which it takes.
func addCommands(parent *cobra.Command, commands []*cobra.Command) {
	for _, command := range commands {
		if command.Args == nil {
			command.Args = cobra.NoArgs
		}
		parent.AddCommand(command)
	}
}

// An action is what a command does.
type action func(ctx context.Context, out *output.Console, args []string) error

// run makes a RunE of an action, which also fails if the output could not be written.
func run(do action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		out := &output.Console{Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr()}
		err := do(command.Context(), out, args)
		return cmp.Or(out.Err(), err)
	}
}

// withSubcommands makes a misspelt subcommand an error. By default it would print the help and succeed.
func withSubcommands(command *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	addCommands(command, subcommands)
	return command
}

// checkArgs fails with the advice unless there are from least to most arguments.
func checkArgs(least, most int, advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return errors.New(advice)
		}
		return nil
	}
}

// An inputAction is what a command does with the file that is its argument. Messages call that by the name.
type inputAction func(ctx context.Context, out *output.Console, input io.Reader, name string) error

// readingFile makes a command that takes one file or, for "-", standard input.
func readingFile(command *cobra.Command, do inputAction) *cobra.Command {
	command.Args = checkArgs(1, 1, "name one file, or - for standard input; --help has examples")
	command.RunE = run(func(ctx context.Context, out *output.Console, args []string) error {
		if args[0] == "-" {
			return do(ctx, out, interruptible(ctx, command.InOrStdin()), "standard input")
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		return do(ctx, out, file, args[0])
	})
	return command
}

// interruptible reads through a pipe, so that Ctrl-C ends a read from the terminal.
func interruptible(ctx context.Context, input io.Reader) io.Reader {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	return reader
}

// completeFlags tells the shell what each flag of the command and its subcommands takes.
// A flag's help already names that, as in "--keys folder".
func completeFlags(command *cobra.Command) {
	words := map[string][]string{
		"kind":       lists.Map(all.Kinds(), func(kind jobs.Kind) string { return kind.Name }),
		"status":     summary.StateNames[:],
		"run":        {lastRun},
		"log-format": {"text", "json"},
		"log-level":  {"debug", "info", "warn", "error"},
		"engine":     {"terraform", "tofu"},
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		complete := cobra.FixedCompletions(words[flag.Name], cobra.ShellCompDirectiveNoFileComp)
		switch takes, _ := pflag.UnquoteUsage(flag); takes {
		case "file":
			return
		case "folder":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // It fails if the flag has a better one.
	})
	for _, subcommand := range command.Commands() {
		completeFlags(subcommand)
	}
}

func newInstallCommand() *cobra.Command {
	var mirror string
	command := &cobra.Command{
		Use:   "install",
		Short: "Install the provider where Terraform and OpenTofu look for it",
		Long: "Copies " + install.Program + " from the folder of this program to ~/.terraform.d/plugins.\n\n" +
			"A provider_installation block in the CLI configuration makes Terraform ignore that folder.\n" +
			"In that case, pass the path of its filesystem_mirror as --dir.",
		Example: "  tfsystem install\n  tfsystem install --dir /usr/share/terraform/plugins",
		RunE:    func(command *cobra.Command, _ []string) error { return install.Provider(command.OutOrStdout(), mirror) },
	}
	command.Flags().StringVar(&mirror, "dir", "", "install into this `folder`, for a filesystem_mirror or init -plugin-dir")
	return command
}
