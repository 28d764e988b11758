package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker"
)

// Worker joins a shared queue and runs its jobs. When ctx ends, it drains.
func (d *Daemon) Worker(ctx context.Context, remote broker.Remote, membership broker.Membership, config worker.Config) error {
	remote.Log, config.Log = d.log, d.log
	reminder := rate.Sometimes{Interval: time.Minute}
	membership.Waiting = func(cause error) {
		d.notReady(fmt.Errorf("waiting for the brokers: %w", cause))
		reminder.Do(func() { d.log.Warn("waiting for the brokers", "cause", cause) })
	}
	queue, err := remote.Join(ctx, membership)
	if err != nil {
		return err
	}
	defer queue.Close()
	status := queue.Status()
	d.log.Info("joined", "worker", status.ID, "pool", status.Pool, "server", remote.String(), "version", version.Version)
	defer context.AfterFunc(ctx, func() {
		d.log.Info("draining", "running", queue.Status().Running, "within", membership.Drain.String())
	})()
	config.Observer = d.watchWorker(queue.Status)
	return config.Run(ctx, queue, all.SharedKinds())
}

// buckets reach from a read of a file to a long upgrade of packages.
var buckets = []float64{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000}

type observer struct {
	metrics             promauto.Factory
	ended               *prometheus.CounterVec
	failedChanges       prometheus.Counter
	took                *prometheus.HistogramVec
	queueWait, lockWait prometheus.Histogram
}

// watchWorker reports on a worker, which must be given the result.
func (d *Daemon) watchWorker(status func() schemas.Worker) worker.Observer {
	metrics := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"pool": status().Pool}, d.registry))
	o := &observer{
		metrics: metrics,
		ended: metrics.NewCounterVec(prometheus.CounterOpts{Name: "tfsystem_jobs_total", Help: "Jobs that have ended. Only those that failed have a code."},
			[]string{"kind", "action", "status", "code"}),
		// It starts at 0, unlike a series with labels, so that Prometheus sees the first failure as an increase.
		failedChanges: metrics.NewCounter(prometheus.CounterOpts{Name: "tfsystem_failed_changes_total", Help: "Jobs that were to change a host, and failed without being canceled."}),
		took:          metrics.NewHistogramVec(seconds("tfsystem_job_seconds", "Time from the start of a job to its outcome."), []string{"kind", "action"}),
		queueWait:     metrics.NewHistogram(seconds("tfsystem_queue_wait_seconds", "Time from when a job was stored to its start.")),
		lockWait:      metrics.NewHistogram(seconds("tfsystem_lock_wait_seconds", "Time that a job took to get its locks on the host.")),
	}
	o.gauge("tfsystem_partitions", "Partitions that this worker owns, of the 64 that a pool's hosts are hashed to.", func() int { return status().Partitions })
	o.gauge("tfsystem_jobs_running", "Jobs that this worker has started and not ended.", func() int { return status().Running })
	o.gauge("tfsystem_jobs_waiting", "Jobs that this worker holds and has not started.", func() int { return status().Waiting })
	d.setReadiness(func(context.Context) error {
		switch now := status(); {
		case now.Draining:
			return errors.New("draining")
		case !now.InTouch:
			return errors.New("not in contact with the broker")
		}
		return nil
	})
	return o
}

func seconds(name, help string) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
}

func (o *observer) gauge(name, help string, read func() int) {
	o.metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

func (o *observer) Started(load func() worker.Load) {
	o.gauge("tfsystem_ssh_connections", "Open SSH connections.", func() int { return load().Connections })
	o.gauge("tfsystem_ssh_sessions", "Open SSH sessions.", func() int { return load().Sessions })
}

func (o *observer) JobEnded(job worker.Summary) {
	o.ended.WithLabelValues(job.Kind, string(job.Action), string(job.Status), string(job.Code)).Inc()
	if job.Action == schemas.Converge && job.Status == schemas.Failed && job.Code != schemas.CodeCanceled {
		o.failedChanges.Inc()
	}
	o.took.WithLabelValues(job.Kind, string(job.Action)).Observe(job.Took.Seconds())
	o.queueWait.Observe(job.Waited.Seconds())
}

func (o *observer) LockWaited(waited time.Duration) { o.lockWait.Observe(waited.Seconds()) }
