// Command tfsystem installs the provider, reads the history that it keeps, and runs the brokers and workers of a shared queue.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/internal/version"
)

func main() {
	// Dying of a signal would leave temporary files behind.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Any socket that breaks raises this one. A closed standard output shows as an error instead.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := newRootCommand().ExecuteContext(ctx)
	interrupted := ctx.Err() != nil || errors.Is(err, syscall.EPIPE)
	stop()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		if !interrupted && !errors.Is(err, errLogged) {
			fmt.Fprintln(os.Stderr, "tfsystem:", err)
		}
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tfsystem",
		Short:         "The companion of the system provider for Terraform and OpenTofu",
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tfsystem {{.Version}}\n")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(newJobsCommand(), newInstallCommand(), newBrokerCommand(), newWorkerCommand(), newKeysCommand(), newSetupCommand())
	root.AddCommand(newStateCommand(), newReplayCommand())
	root.AddCommand(newWatchCommand(), newUICommand())
	root.AddCommand(newRunsCommand(), newShowCommand(), newWorkersCommand(), newCancelCommand(), newSubmitCommand(), newServeCommand(), newHistoryCommand())
	completeFlags(root)
	return root
}
