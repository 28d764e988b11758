package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/tfsystem/internal/monitor"
)

// errLogged ends the program without a word more.
var errLogged = errors.New("see the log")

// daemon is what a broker and a worker have in common.
type daemon struct {
	logFormat, logLevel, http string

	log     *slog.Logger
	monitor *monitor.Monitor
	hangups chan os.Signal
}

// attach gives the command its flags, and makes it call serve until it is told to stop.
func (d *daemon) attach(command *cobra.Command, serve func(context.Context) error) {
	flags := command.Flags()
	flags.StringVar(&d.http, "http", "", "serve /healthz, /readyz and /metrics, without a login, on this `address`")
	flags.StringVar(&d.logFormat, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&d.logLevel, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if d.log, err = d.newLog(command.ErrOrStderr()); err != nil {
			return err
		}
		ctx := command.Context()
		if err := d.run(ctx, serve); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
			d.log.Error(err.Error())
			return errLogged
		}
		d.log.Info("stopped")
		return nil
	}
}

func (d *daemon) run(ctx context.Context, serve func(context.Context) error) (err error) {
	// The other commands end at these two, and SIGPIPE also comes of any socket that breaks.
	signal.Reset(syscall.SIGHUP, syscall.SIGPIPE)
	d.hangups = make(chan os.Signal, 1)
	signal.Notify(d.hangups, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// A second Ctrl-C does not wait.
	defer context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })()

	d.monitor = monitor.New(d.log)
	if d.http != "" {
		stop, err := d.monitor.Listen(d.http)
		if err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		defer stop()
	}
	// The status goes on while a worker drains.
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	defer ended()
	go d.monitor.TellSystemd(running)
	return serve(ctx)
}

func (d *daemon) newLog(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(d.logLevel)) != nil {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", d.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch d.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", d.logFormat)
}
