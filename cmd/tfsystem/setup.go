package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
)

// maxReplicas is JetStream's bound.
const maxReplicas = 5

var errMaxJobs = errors.New("--max-jobs must be at least 1")

func newSetupCommand() *cobra.Command {
	var (
		connection connection
		layout     server.Layout
	)
	command := &cobra.Command{
		Use:   "setup --server URL --keys FOLDER",
		Short: "Create the streams on a NATS cluster of your own",
		Long: "Creates the streams that are missing. Of those that exist it changes only the bound on jobs, so it is safe to repeat.\n\n" +
			"tfsystem broker needs none of this. tfsystem keys users prints the users for the cluster's configuration.",
		Example: "  tfsystem setup --server tls://nats.internal:4222 --keys keys/broker",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			remote, err := connection.remote()
			switch {
			case err != nil:
				return err
			case layout.MaxJobs < 1:
				return errMaxJobs
			case layout.Replicas < 0 || layout.Replicas > maxReplicas:
				return fmt.Errorf("--replicas must be from 1 to %d", maxReplicas)
			}
			if err := server.SetUp(command.Context(), remote, layout); err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "The queue at %s has its streams:\n", remote)
			for _, stream := range layout.Streams() {
				fmt.Fprintln(command.OutOrStdout(), " ", stream.Name)
			}
			return nil
		},
	}
	connection.addFlags(command, keys.Broker)
	command.Flags().IntVar(&layout.Replicas, "replicas", 0, "the `number` of copies of each new stream (default 3 in a cluster, or else 1)")
	command.Flags().Int64Var(&layout.MaxJobs, "max-jobs", server.DefaultMaxJobs, "refuse new jobs while this `number` are unfinished")
	return command
}
