package monitor

import (
	"context"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"terraform.local/tfsystem/broker/server"
)

var depthMetric = prometheus.NewDesc("tfsystem_queue_depth", "Unfinished jobs, waiting or running. Every node reports the whole queue.", []string{"pool"}, nil)

// WatchBroker reports on a node.
func (m *Monitor) WatchBroker(node *server.Server) {
	m.registry.MustRegister(&depths{node: node, seen: map[string]bool{"default": true}})
	m.setReadiness(node.Ready)
}

type depths struct {
	node *server.Server

	mu sync.Mutex
	// seen holds the pools that have had jobs, so that one which has emptied reads as 0 and not as unknown.
	seen map[string]bool
}

func (*depths) Describe(out chan<- *prometheus.Desc) { out <- depthMetric }

func (d *depths) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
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
		out <- prometheus.MustNewConstMetric(depthMetric, prometheus.GaugeValue, float64(byPool[pool]), pool)
	}
}
