package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
	"terraform.local/tfsystem/cmd/tfsystem/internal/web"
)

type uiOptions struct {
	source source
	listen string
}

func newUICommand() *cobra.Command {
	var options uiOptions
	command := &cobra.Command{
		Use:     "ui",
		Short:   "Show runs, hosts and jobs on a read-only web page",
		Long:    "Serves a page on loopback until Ctrl-C, and prints its address. Whoever has the token in it can read the history.",
		Example: "  tfsystem ui\n  tfsystem ui --listen 127.0.0.1:8080 --server tls://nats1:4222 --keys keys/auditor",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	options.source.addFlags(command)
	command.Flags().StringVar(&options.listen, "listen", "127.0.0.1:0", "the loopback `address` and port; 0 picks a free one")
	return command
}

func (o uiOptions) run(command *cobra.Command) error {
	// Wrong flags or keys are told before there is an address to open.
	switch log, err := o.source.openLog(command.Context()); {
	case errors.Is(err, history.ErrNoHistory):
		fmt.Fprintf(command.ErrOrStderr(), "There is no history in %s yet; the page will show the first run.\n", o.source)
	case err != nil:
		return err
	default:
		log.Close()
	}
	site, err := web.Listen(o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	fmt.Fprintln(command.OutOrStdout(), site.URL())

	monitor := progress.NewMonitor()
	serving, ctx := errgroup.WithContext(command.Context())
	serving.Go(func() error { return monitor.Run(ctx, o.source.openLog, time.Time{}) })
	serving.Go(func() error { return site.Serve(ctx, monitor) })
	return serving.Wait()
}
