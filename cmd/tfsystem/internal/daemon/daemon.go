// Package daemon runs a broker or a worker as a service: with a log, signals, health checks and metrics.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// Daemon is the process around a broker or a worker.
type Daemon struct {
	log     *slog.Logger
	monitor *monitor
	hangups chan os.Signal
}

// Run calls serve, which returns once ctx ends. If the address is set, it serves health and metrics there.
func Run(ctx context.Context, log *slog.Logger, address string, serve func(context.Context, *Daemon) error) error {
	d := &Daemon{log: log, monitor: newMonitor(log), hangups: make(chan os.Signal, 1)}
	signal.Reset(syscall.SIGHUP) // It ends the other commands.
	signal.Notify(d.hangups, syscall.SIGHUP)
	// A second Ctrl-C does not wait.
	defer context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })()

	if address != "" {
		stop, err := d.monitor.listen(address)
		if err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		defer stop()
	}
	// The status goes on while a worker drains.
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	defer ended()
	go d.monitor.notifySystemd(running)
	if err := serve(ctx, d); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
