package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/upkeep"
)

func newQueueCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{Use: "queue", Short: "Back up and restore a shared queue, and check and remove its nodes"},
		newQueueStatusCommand(), newQueueBackupCommand(), newQueueVerifyCommand(), newQueueRestoreCommand(), newRemoveNodeCommand())
}

// onQueue gives a command the flags of a connection, and makes it call do.
func onQueue(command *cobra.Command, role keys.Role, do func(context.Context, *output.Console, broker.Remote, []string) error) *cobra.Command {
	var connection connection
	connection.addFlags(command, role)
	command.RunE = run(func(ctx context.Context, out *output.Console, args []string) error {
		remote, err := connection.remote()
		if err != nil {
			return err
		}
		return do(ctx, out, remote, args)
	})
	return command
}

func newQueueStatusCommand() *cobra.Command {
	var within time.Duration
	var asJSON bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show whether each node is up and has a current copy of every stream",
		Long: "Lists the nodes as current, behind, offline, or spare if they hold no stream. It takes the broker's keys.\n" +
			"The exit status is 0 if every node is up and every stream has all its copies, 2 if not, and 1 after an error.",
		Example: "  tfsystem queue status --server tls://nats1:4222,tls://nats2:4222 --keys keys/broker\n  tfsystem queue status --wait 10m",
	}
	command.Flags().DurationVar(&within, "wait", 0, "wait up to this `time` for every stream to have all its copies")
	addJSONFlag(command, &asJSON)
	return onQueue(command, keys.Broker, func(ctx context.Context, out *output.Console, remote broker.Remote, _ []string) error {
		status, err := server.Inspect(ctx, remote, within)
		if err == nil {
			err = upkeep.PrintStatus(status, asJSON, out)
		}
		if err == nil && len(status.Faults) > 0 {
			return exitDiffers
		}
		return err
	})
}

func newQueueBackupCommand() *cobra.Command {
	return onQueue(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save the history, the list of logins and the accepted host keys",
		Long: "Writes the history with its encrypted content, who may log in and who is revoked, and the host keys that the pools have accepted,\n" +
			"to a new zip file that only you can read. FILE may be - for standard output. The queue may be in use, and an auditor's keys are enough.\n\n" +
			"A backup holds no job and no private key. Keep a copy of the keys too, in another place.",
		Example: "  tfsystem queue backup queue.zip --server tls://nats1:4222 --keys keys/auditor",
		Args:    checkArgs(1, 1, "name one new file, or - for standard output"),
	}, keys.Auditor, func(ctx context.Context, out *output.Console, remote broker.Remote, args []string) error {
		return upkeep.Backup(ctx, remote, args[0], out)
	})
}

const nameBackup = "name one file from tfsystem queue backup"

func newQueueVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check that a backup is whole",
		Long:    "Reads all of a backup, and fails if it is damaged or cut short. It needs no queue and no key.",
		Example: "  tfsystem queue verify queue.zip",
		Args:    checkArgs(1, 1, nameBackup),
		RunE:    run(func(_ context.Context, out *output.Console, args []string) error { return upkeep.Verify(args[0], out) }),
	}
}

func newQueueRestoreCommand() *cobra.Command {
	return onQueue(&cobra.Command{
		Use:   "restore FILE",
		Short: "Add a backup's history, logins and host keys to a queue",
		Long: "Checks the whole backup, creates the streams that the queue lacks, and adds the logins, host keys and events that it lacks. It is\n" +
			"safe to repeat, and runs no job. Start empty brokers with --await-restore, so that no host is dialled before its key is back.\n\n" +
			"If the queue has accepted another key for a host, the backup's replaces it, and the exit status is 2.",
		Example: "  tfsystem queue restore queue.zip --server tls://nats1:4222 --keys keys/broker",
		Args:    checkArgs(1, 1, nameBackup),
	}, keys.Broker, func(ctx context.Context, out *output.Console, remote broker.Remote, args []string) error {
		replaced, err := upkeep.Restore(ctx, remote, args[0], out)
		if replaced {
			return exitDiffers
		}
		return err
	})
}

func newRemoveNodeCommand() *cobra.Command {
	return onQueue(&cobra.Command{
		Use:   "remove-node NAME",
		Short: "Forget a lost node, and copy its streams to a new one",
		Long: "Takes a node that is offline out of the cluster, once three others are up. NAME is as tfsystem queue status shows it.\n" +
			"A new node that has taken the lost one's --name needs none of this.",
		Example: "  tfsystem queue remove-node nats3-6222 --server tls://nats1:4222 --keys keys/broker",
		Args:    checkArgs(1, 1, "name one node, as tfsystem queue status shows it"),
	}, keys.Broker, func(ctx context.Context, out *output.Console, remote broker.Remote, args []string) error {
		if err := server.RemoveNode(ctx, remote, args[0]); err != nil {
			return err
		}
		out.Line("Removed %s. tfsystem queue status --wait 1h returns once its streams are copied.", args[0])
		return nil
	})
}
