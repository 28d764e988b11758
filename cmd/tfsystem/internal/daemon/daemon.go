// Package daemon runs a broker, a worker or the checks for drift as a service: with a log, signals, health checks and metrics.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// Daemon is the process around one of them. It is healthy from the start, and not ready until that says so.
type Daemon struct {
	log      *slog.Logger
	registry *prometheus.Registry
	ready    atomic.Pointer[readiness]
	hangups  chan os.Signal
}

// Run calls serve, which returns once ctx ends. If the address is set, it serves health and metrics there.
func Run(ctx context.Context, log *slog.Logger, address string, serve func(context.Context, *Daemon) error) error {
	d := &Daemon{log: log, registry: prometheus.NewRegistry(), hangups: make(chan os.Signal, 1)}
	d.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	d.notReady(errors.New("starting"))
	signal.Reset(syscall.SIGHUP) // It ends the other commands.
	signal.Notify(d.hangups, syscall.SIGHUP)
	// A second Ctrl-C does not wait.
	defer context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })()

	if address != "" {
		stop, err := d.listen(address)
		if err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		defer stop()
	}
	// The status goes on while a worker drains.
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	defer ended()
	go d.notifySystemd(running)
	if err := serve(ctx, d); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
