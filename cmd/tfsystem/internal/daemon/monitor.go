package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// checkTimeout bounds a request to JetStream, within the time that probes and scrapes commonly allow.
const checkTimeout = 3 * time.Second

// monitor serves health, readiness and Prometheus metrics. It is healthy from the start, and not ready until it has something to watch.
type monitor struct {
	log      *slog.Logger
	registry *prometheus.Registry
	ready    atomic.Pointer[readiness]
}

// readiness returns why the process is of no use just now, or nil.
type readiness func(context.Context) error

// newMonitor returns a monitor with the metrics of the process itself.
func newMonitor(log *slog.Logger) *monitor {
	m := &monitor{log: log, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.notReady(errors.New("starting"))
	return m
}

func (m *monitor) setReadiness(ready readiness) { m.ready.Store(&ready) }

// notReady gives the reason, until there is something to watch.
func (m *monitor) notReady(reason error) {
	m.setReadiness(func(context.Context) error { return reason })
}

func (m *monitor) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return (*m.ready.Load())(ctx)
}

// listen serves HTTP until stop is called.
func (m *monitor) listen(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	errorLog := slog.NewLogLogger(m.log.Handler(), slog.LevelWarn)
	routes := http.NewServeMux()
	// Health asks nothing of the other nodes: a restart would not bring them back.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", m.serveReadiness)
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, ErrorLog: errorLog}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			m.log.Error("no longer serving health and metrics", "cause", err)
		}
	}()
	m.log.Info("serving health and metrics", "http", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}

func (m *monitor) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if err := m.check(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ready")
	}
}
