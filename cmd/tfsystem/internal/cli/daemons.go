package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/cmd/tfsystem/internal/daemon"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/worker"
)

// daemonCommand gives a command the flags of a daemon, and makes it call serve. Its errors go to the log.
func daemonCommand(command *cobra.Command, serve func(context.Context, *daemon.Daemon) error) *cobra.Command {
	var address, format, level string
	flags := command.Flags()
	flags.StringVar(&address, "http", "", "serve /healthz, /readyz and /metrics, without a login, on this `address`")
	flags.StringVar(&format, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&level, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	command.RunE = run(func(ctx context.Context, out *output.Console, _ []string) error {
		log, err := newLog(out.Stderr, format, level)
		if err != nil {
			return err
		}
		if err := daemon.Run(ctx, log, address, serve); err != nil {
			log.Error(err.Error())
			return exitError
		}
		log.Info("stopped")
		return nil
	})
	return command
}

func newLog(out io.Writer, format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", format)
}

var errMaxJobs = errors.New("--max-jobs must be at least 1")

func newBrokerCommand() *cobra.Command {
	var config server.Config
	command := &cobra.Command{
		Use:   "broker --dir FOLDER --listen HOST:PORT",
		Short: "Run a broker of a shared queue",
		Long: "Runs a NATS server that keeps the jobs and the history, alone or as a node in a cluster of three or more.\n\n" +
			"A single broker makes its keys at its first start. The nodes of a cluster share one set, from tfsystem keys init.\n" +
			"It takes up new and revoked logins by itself, from its folder and from the other nodes.",
		Example: "  tfsystem broker --dir queue --listen 127.0.0.1:4222\n" +
			"  tfsystem broker --dir queue --listen :4222 --keys keys --name nats1 \\\n" +
			"    --cluster-listen :6222 --peers nats1:6222,nats2:6222,nats3:6222",
	}
	flags := command.Flags()
	flags.StringVar(&config.Dir, "dir", "", "the `folder` that stores the jobs and the history")
	flags.StringVar(&config.Listen, "listen", "", "the `address` that providers and workers connect to")
	flags.StringVar((*string)(&config.Keys), "keys", "", "the `folder` that holds the broker's key folder (default keys in --dir)")
	flags.StringVar(&config.Name, "name", "", "this node's permanent `name` in a cluster (default its last one, or else the machine's name and cluster port)")
	flags.StringVar(&config.ClusterListen, "cluster-listen", "", "the `address` that the other nodes connect to")
	flags.StringSliceVar(&config.Peers, "peers", nil, "the comma-separated --cluster-listen `addresses` of the nodes, which may include this one's")
	flags.Int64Var(&config.MaxJobs, "max-jobs", server.DefaultMaxJobs, "refuse new jobs while this `number` of jobs is unfinished")
	flags.BoolVar(&config.AwaitRestore, "await-restore", false, "if the queue is empty, take no job until tfsystem queue restore has ended")
	flags.StringSliceVar(&config.TLSNames, "tls-name", nil, "an extra `name` for the certificate, for clients other than tfsystem; may be repeated")
	flags.StringVar(&config.CertFile, "tls-cert", "", "show clients the certificate in this `file`, instead of one signed by the CA in --keys")
	flags.StringVar(&config.KeyFile, "tls-key", "", "the `file` with that certificate's key")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return daemonCommand(command, func(ctx context.Context, d *daemon.Daemon) error {
		switch {
		case config.Dir == "" || config.Listen == "":
			return errors.New("a broker needs --dir and --listen; see tfsystem broker --help")
		case config.MaxJobs < 1:
			return errMaxJobs
		}
		return d.Broker(ctx, config)
	})
}

func newWorkerCommand() *cobra.Command {
	var connection connection
	var config worker.Config
	var sudoPasswordFile string
	membership := broker.Membership{Release: version.Version}
	command := &cobra.Command{
		Use:   "worker --server URL --keys FOLDER",
		Short: "Run the jobs of a shared queue",
		Long: "Joins a pool, which is a named group of workers that divide the hosts among them, and runs its hosts' jobs over SSH.\n\n" +
			"Jobs may bring their own credentials. The worker uses its own only for the hosts that --allow names.\n" +
			"It waits for brokers that are unreachable, but exits if they refuse its key.\n" +
			"SIGTERM drains it: it starts no more jobs, and hands its hosts to the other workers.",
		Example: "  tfsystem worker --server tls://127.0.0.1:4222 --keys queue/keys/worker\n" +
			"  tfsystem worker --server tls://nats1:4222,tls://nats2:4222 --keys keys/worker \\\n" +
			"    --pool dc2 --allow '*.dc2.internal' --allow 10.2.0.0/16 --ssh-config ssh_config",
	}
	connection.addFlags(command, keys.Worker)
	flags := command.Flags()
	flags.StringVar(&membership.Pool, "pool", "default", "the `name` of the pool to serve")
	flags.DurationVar(&membership.Drain, "drain", 20*time.Second, "the `time` that running jobs get to finish, once the worker is told to stop")
	flags.StringArrayVar(&config.Allow, "allow", nil, "hosts for which the worker may use its own credentials: a `pattern` with * and ?, or a CIDR; may be repeated")
	flags.StringVar(&config.SSHConfig, "ssh-config", "", "the worker's SSH client configuration `file` (default as for ssh)")
	flags.StringVar(&sudoPasswordFile, "sudo-password-file", "", "a `file` with the worker's own sudo password")
	flags.BoolVar(&membership.RequireSubmitter, "require-submitter", false, "refuse the jobs that no known key has signed, which only a NATS cluster of your own lets in")
	flags.IntVar(&config.MaxJobs, "max-jobs", 0, "run at most this `number` of jobs at once (default: limited only by each host's SSH sessions)")
	return daemonCommand(command, func(ctx context.Context, d *daemon.Daemon) error {
		remote, err := connection.remote()
		switch {
		case err != nil:
			return err
		case remote.Keys == "":
			return errors.New("a worker needs --keys as well as --credentials, for the pool key that decrypts jobs")
		case membership.Drain < 0:
			return errors.New("--drain cannot be negative")
		}
		config.SudoPassword, err = readSecret("--sudo-password-file", sudoPasswordFile, true)
		if err := cmp.Or(err, config.Validate()); err != nil {
			return err
		}
		return d.Worker(ctx, remote, membership, config)
	})
}

// maxReplicas is JetStream's limit.
const maxReplicas = 5

func newSetupCommand() *cobra.Command {
	var connection connection
	var layout server.Layout
	command := &cobra.Command{
		Use:   "setup --server URL --keys FOLDER",
		Short: "Create the streams on a NATS cluster of your own",
		Long: "Creates the streams that are missing, and tells the queue whose each login is. It also sets --max-jobs, and is safe to repeat.\n\n" +
			"tfsystem broker does this by itself. tfsystem keys users prints the users for the cluster's configuration.",
		Example: "  tfsystem setup --server tls://nats.internal:4222 --keys keys/broker",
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
	command.Flags().Int64Var(&layout.MaxJobs, "max-jobs", server.DefaultMaxJobs, "refuse new jobs while this `number` of jobs is unfinished")
	return command
}
