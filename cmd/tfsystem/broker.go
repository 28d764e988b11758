package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/internal/version"
)

type brokerOptions struct {
	daemon
	config server.Config
}

func newBrokerCommand() *cobra.Command {
	var options brokerOptions
	command := &cobra.Command{
		Use:   "broker --dir FOLDER --listen HOST:PORT",
		Short: "Run a node of a shared queue",
		Long: "Runs a NATS server that keeps the jobs and the history, alone or as one of three or more nodes.\n\n" +
			"A single node makes its keys at its first start. The nodes of a cluster share one set, from tfsystem keys init.\n" +
			"SIGHUP reads the admitted keys again.",
		Example: "  tfsystem broker --dir queue --listen 127.0.0.1:4222\n" +
			"  tfsystem broker --dir queue --listen :4222 --keys keys --name nats1 \\\n" +
			"    --cluster-listen :6222 --peers nats1:6222,nats2:6222,nats3:6222",
	}
	flags, config := command.Flags(), &options.config
	flags.StringVar(&config.Dir, "dir", "", "the `folder` for the streams")
	flags.StringVar(&config.Listen, "listen", "", "the `address` for providers and workers")
	flags.StringVar((*string)(&config.Keys), "keys", "", "the `folder` that holds the broker's key folder (default keys in --dir)")
	flags.StringVar(&config.Name, "name", "", "this node's lasting `name` in a cluster (default as before, and at first the machine's name and cluster port)")
	flags.StringVar(&config.ClusterListen, "cluster-listen", "", "the `address` for the other nodes")
	flags.StringSliceVar(&config.Peers, "peers", nil, "the cluster `addresses` of the nodes, with commas between; this one's may be among them")
	flags.Int64Var(&config.MaxJobs, "max-jobs", server.DefaultMaxJobs, "refuse new jobs while this `number` are unfinished")
	flags.StringSliceVar(&config.TLSNames, "tls-name", nil, "a further `name` for the certificate, for clients other than tfsystem; may be repeated")
	flags.StringVar(&config.CertFile, "tls-cert", "", "show clients the certificate in this `file`, in place of one from the keys' authority")
	flags.StringVar(&config.KeyFile, "tls-key", "", "the `file` with that certificate's key")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	options.attach(command, options.serve)
	return command
}

func (o *brokerOptions) serve(ctx context.Context) error {
	switch {
	case o.config.Dir == "" || o.config.Listen == "":
		return errors.New("a broker needs --dir and --listen; see tfsystem broker --help")
	case o.config.MaxJobs < 1:
		return errMaxJobs
	}
	o.config.Log = o.log
	node, err := server.Start(o.config)
	if err != nil {
		return err
	}
	defer node.Close()
	o.log.Info("listening", "address", node.Addr(), "keys", node.Keys(), "version", version.Version)
	o.monitor.WatchBroker(node)

	prepared := make(chan error, 1)
	go func() { prepared <- node.Prepare(ctx) }()
	for {
		select {
		case err := <-prepared:
			if err != nil {
				return err
			}
			o.log.Info("ready")
		case <-o.hangups:
			if err := node.Reload(); err != nil {
				o.log.Error("the keys were not reloaded, and the earlier ones still hold", "cause", err)
			} else {
				o.log.Info("reloaded the keys")
			}
		case <-node.Context().Done():
			return context.Cause(node.Context())
		case <-ctx.Done():
			return nil
		}
	}
}
