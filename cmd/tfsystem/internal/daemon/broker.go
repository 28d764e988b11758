package daemon

import (
	"context"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/internal/version"
)

// Broker runs a node of a shared queue. SIGHUP reloads its keys.
func (d *Daemon) Broker(ctx context.Context, config server.Config) error {
	config.Log = d.log
	node, err := server.Start(config)
	if err != nil {
		return err
	}
	defer node.Close()
	d.log.Info("listening", "address", node.Addr(), "keys", node.Keys(), "version", version.Version)
	d.registry.MustRegister(&depths{node: node, seen: map[string]bool{"default": true}}, storeMetrics{node})
	d.setReadiness(node.Ready)

	prepared := make(chan error, 1)
	go func() { prepared <- node.Prepare(ctx) }()
	for {
		select {
		case err := <-prepared:
			if err != nil {
				return err
			}
			d.log.Info("ready")
		case <-d.hangups:
			if err := node.Reload(); err != nil {
				d.log.Error("the keys were not reloaded, and the earlier ones stay in use", "cause", err)
			} else {
				d.log.Info("reloaded the keys")
			}
		case <-node.Context().Done():
			return context.Cause(node.Context())
		case <-ctx.Done():
			return nil
		}
	}
}

var depthMetric = prometheus.NewDesc("tfsystem_queue_depth", "Unfinished jobs, waiting or running. Every node reports the whole queue.", []string{"pool"}, nil)

type depths struct {
	node *server.Server

	mu sync.Mutex
	// seen holds the pools that have had jobs, so that one which has emptied reads as 0 and not as unknown.
	seen map[string]bool
}

func (*depths) Describe(out chan<- *prometheus.Desc) { out <- depthMetric }

func (d *depths) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	byPool, err := d.node.Depths(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(depthMetric, fmt.Errorf("counting the jobs: %w", err))
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for pool := range byPool {
		d.seen[pool] = true
	}
	for pool := range d.seen {
		out <- gauge(depthMetric, float64(byPool[pool]), pool)
	}
}
