package daemon

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"terraform.local/tfsystem/broker/server"
)

var (
	storedMetric  = prometheus.NewDesc("tfsystem_store_bytes", "What this node's streams hold.", nil, nil)
	freeMetric    = prometheus.NewDesc("tfsystem_store_disk_free_bytes", "The room that is left on the file system of this node's store.", nil, nil)
	diskMetric    = prometheus.NewDesc("tfsystem_store_disk_size_bytes", "The size of that file system.", nil, nil)
	maxJobsMetric = prometheus.NewDesc("tfsystem_queue_max_jobs", "The number of unfinished jobs, of all pools, at which new ones are refused.", nil, nil)
)

// storeMetrics says how full a node is.
type storeMetrics struct{ node *server.Server }

func (storeMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{storedMetric, freeMetric, diskMetric, maxJobsMetric} {
		out <- metric
	}
}

// Collect reports the disk even when JetStream does not answer, which a full one can be the cause of.
func (m storeMetrics) Collect(out chan<- prometheus.Metric) {
	if usage, err := m.node.Usage(); err != nil {
		out <- prometheus.NewInvalidMetric(freeMetric, fmt.Errorf("measuring the store: %w", err))
	} else {
		out <- gauge(storedMetric, float64(usage.Stored))
		out <- gauge(freeMetric, float64(usage.DiskFree))
		out <- gauge(diskMetric, float64(usage.DiskSize))
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	if limit, err := m.node.MaxJobs(ctx); err != nil {
		out <- prometheus.NewInvalidMetric(maxJobsMetric, fmt.Errorf("reading the queue's limit: %w", err))
	} else {
		out <- gauge(maxJobsMetric, float64(limit))
	}
}

// gauge is a reading that a collector has just taken.
func gauge(metric *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	reading, err := prometheus.NewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(metric, err)
	}
	return reading
}
