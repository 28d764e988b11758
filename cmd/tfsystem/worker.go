package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/worker"
)

type workerOptions struct {
	daemon
	connection       connection
	membership       broker.Membership
	config           worker.Config
	sudoPasswordFile string
}

func newWorkerCommand() *cobra.Command {
	options := workerOptions{membership: broker.Membership{Release: version.Version}}
	command := &cobra.Command{
		Use:   "worker --server URL --keys FOLDER",
		Short: "Carry out the jobs of a shared queue",
		Long: "Takes its share of a pool's hosts, and runs their jobs over SSH.\n\n" +
			"Jobs may bring their own credentials. The worker's serve only the hosts that --allow names.\n" +
			"It waits for brokers that are away, but ends if they refuse its key.\n" +
			"SIGTERM drains it: it starts no more jobs, and hands its hosts to the other workers.",
		Example: "  tfsystem worker --server tls://127.0.0.1:4222 --keys queue/keys/worker\n" +
			"  tfsystem worker --server tls://nats1:4222,tls://nats2:4222 --keys keys/worker \\\n" +
			"    --pool dc2 --allow '*.dc2.internal' --allow 10.2.0.0/16 --ssh-config ssh_config",
	}
	options.connection.addFlags(command, keys.Worker)
	flags := command.Flags()
	flags.StringVar(&options.membership.Pool, "pool", "default", "the `name` of the pool to serve")
	flags.DurationVar(&options.membership.Drain, "drain", 20*time.Second, "the `time` that running jobs get to end, once the worker is told to stop")
	flags.StringArrayVar(&options.config.Allow, "allow", nil, "hosts that the worker's own credentials serve: a `pattern` with * and ?, or a CIDR; may be repeated")
	flags.StringVar(&options.config.SSHConfig, "ssh-config", "", "the worker's SSH client configuration `file` (default as for ssh)")
	flags.StringVar(&options.sudoPasswordFile, "sudo-password-file", "", "a `file` with the worker's own sudo password")
	flags.IntVar(&options.config.MaxJobs, "max-jobs", 0, "run at most this `number` of jobs at once (default as many as the hosts bear)")
	options.attach(command, options.serve)
	return command
}

func (o *workerOptions) serve(ctx context.Context) error {
	remote, err := o.connection.remote()
	if err != nil {
		return err
	}
	if err := o.complete(remote); err != nil {
		return err
	}
	remote.Log, o.config.Log = o.log, o.log
	reminder := rate.Sometimes{Interval: time.Minute}
	o.membership.Waiting = func(cause error) {
		o.monitor.NotReady(fmt.Errorf("waiting for the brokers: %w", cause))
		reminder.Do(func() { o.log.Warn("waiting for the brokers", "cause", cause) })
	}
	queue, err := remote.Join(ctx, o.membership)
	if err != nil {
		return err
	}
	defer queue.Close()
	status := queue.Status()
	o.log.Info("joined", "worker", status.ID, "pool", status.Pool, "server", remote.String(), "version", version.Version)
	defer context.AfterFunc(ctx, func() {
		o.log.Info("draining", "running", queue.Status().Running, "within", o.membership.Drain.String())
	})()
	o.config.Observer = o.monitor.WatchWorker(queue.Status)
	return o.config.Run(ctx, queue, all.Kinds())
}

// complete finds the mistakes that need no broker to tell.
func (o *workerOptions) complete(remote broker.Remote) error {
	switch {
	case remote.Keys == "":
		return errors.New("a worker needs --keys beside --credentials, for the pool key that opens jobs")
	case o.membership.Drain < 0:
		return errors.New("--drain cannot be negative")
	}
	if o.sudoPasswordFile != "" {
		content, err := os.ReadFile(o.sudoPasswordFile)
		if err != nil {
			return fmt.Errorf("--sudo-password-file: %w", err)
		}
		password := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
		if password == "" || strings.Contains(password, "\n") {
			return fmt.Errorf("--sudo-password-file: %s must hold one line, the password", o.sudoPasswordFile)
		}
		o.config.SudoPassword = password
	}
	return o.config.Validate()
}
