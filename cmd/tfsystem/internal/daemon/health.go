package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// checkTimeout bounds a request to JetStream, within the time that probes and scrapes commonly allow.
const checkTimeout = 3 * time.Second

// readiness returns why the process is not ready, or nil.
type readiness func(context.Context) error

func (d *Daemon) setReadiness(ready readiness) { d.ready.Store(&ready) }

// notReady gives the reason, until the next setReadiness.
func (d *Daemon) notReady(reason error) {
	d.setReadiness(func(context.Context) error { return reason })
}

func (d *Daemon) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return (*d.ready.Load())(ctx)
}

// listen serves HTTP until stop is called.
func (d *Daemon) listen(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	errorLog := slog.NewLogLogger(d.log.Handler(), slog.LevelWarn)
	routes := http.NewServeMux()
	// Health asks nothing of the other nodes: a restart would not bring them back.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", d.serveReadiness)
	routes.Handle("GET /metrics", promhttp.HandlerFor(d.registry, promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, ErrorLog: errorLog}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.log.Error("no longer serving health and metrics", "cause", err)
		}
	}()
	d.log.Info("serving health and metrics", "http", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}

func (d *Daemon) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if err := d.check(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ready")
	}
}
