// Command tfsystem installs the provider, writes configuration from what hosts hold, reads the history,
// and runs the brokers and workers of a shared queue.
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
	addGroup(root, "Getting started:", newInstallCommand())
	addGroup(root, "From the hosts to the configuration:", newCompareCommand(), newAdoptCommand(), newRecoverCommand(), newConfigCommand())
	addGroup(root, "What a host keeps:", newManagedCommand(), newRestoreCommand())
	addGroup(root, "Runs and jobs:", newWatchCommand(), newUICommand(), newRunsCommand(), newJobsCommand(), newShowCommand(), newCancelCommand(), newSubmitCommand())
	addGroup(root, "The history:", newStateCommand(), newReplayCommand(), newHistoryCommand(), newServeCommand())
	addGroup(root, "A shared queue:", newBrokerCommand(), newWorkerCommand(), newWorkersCommand(), newKeysCommand(), newSetupCommand())
	completeFlags(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}
