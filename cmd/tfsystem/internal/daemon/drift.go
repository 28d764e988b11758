package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"terraform.local/tfsystem/cmd/internal/version"
	"terraform.local/tfsystem/cmd/tfsystem/internal/drift"
	"terraform.local/tfsystem/schemas/wait"
)

// retryRound is how soon a round that could not read the history is tried again.
const retryRound = 5 * time.Second

// Drift begins a round of checks at each interval, or when the last has ended if that takes longer. It waits for brokers that are away.
func (d *Daemon) Drift(ctx context.Context, options drift.Options, every time.Duration) error {
	checker, err := options.NewChecker(ctx, func(lines ...string) { d.log.Warn(strings.Join(lines, " ")) })
	if err != nil {
		return err
	}
	metrics := &driftMetrics{every: every}
	metrics.last.Store(&driftRound{})
	d.registry.MustRegister(metrics)
	d.notReady(errors.New("in its first round"))
	d.log.Info("checking for drift", "every", every.String(), "version", version.Version)
	news := &driftNews{log: d.log}
	for {
		began, pause := time.Now(), min(every, retryRound)
		report, err := checker.Round(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			d.notReady(fmt.Errorf("the last round failed: %w", err))
			news.roundFailed(err)
		default:
			metrics.last.Store(newDriftRound(report, began))
			d.setReadiness(func(context.Context) error { return nil })
			news.roundEnded(report, time.Since(began))
			pause = every - time.Since(began)
		}
		if !wait.Sleep(ctx, pause) {
			return nil
		}
	}
}

// driftNews logs each problem when it is first found, and not again in every round.
type driftNews struct {
	log  *slog.Logger
	told map[driftProblem]bool
	// cause is that of the last round's failure.
	cause string
}

type driftProblem struct{ message, host, thing, detail string }

func (n *driftNews) roundFailed(err error) {
	if err.Error() != n.cause {
		n.cause = err.Error()
		n.log.Warn("the round failed, and is tried again", "cause", n.cause)
	}
}

func (n *driftNews) roundEnded(report *drift.Report, took time.Duration) {
	now := map[driftProblem]bool{}
	tell := func(p driftProblem) {
		if now[p] = true; !n.told[p] {
			n.log.Warn(p.message, "host", p.host, "thing", p.thing, "detail", p.detail)
		}
	}
	for _, host := range report.Hosts {
		if host.Failure != "" {
			tell(driftProblem{"the check failed", host.Name, "", host.Failure})
		}
		for _, finding := range host.Findings {
			if finding.Result == drift.Differs {
				tell(driftProblem{"drift", host.Name, finding.String(), finding.Detail})
			} else if finding.Result == drift.Failed && finding.Detail != host.Failure {
				tell(driftProblem{"the check failed", host.Name, finding.String(), finding.Detail})
			}
		}
	}
	counts := report.Counts()
	n.told, n.cause = now, ""
	n.log.Info("round ended", "took", took.Round(time.Millisecond).String(), "hosts", len(report.Hosts),
		"differs", counts[drift.Differs], "same", counts[drift.Same], "unchecked", counts[drift.Unchecked], "failed", counts[drift.Failed])
}

var (
	byHost          = []string{"host", "pool"}
	driftedMetric   = prometheus.NewDesc("tfsystem_drift_things", "Things that differed from the history when they were last seen.", byHost, nil)
	uncheckedMetric = prometheus.NewDesc("tfsystem_drift_unchecked_things", "Things that the last round did not check, wholly or in part.", byHost, nil)
	failedMetric    = prometheus.NewDesc("tfsystem_drift_failed_things", "Those of the unchecked things whose check failed.", byHost, nil)
	contactMetric   = prometheus.NewDesc("tfsystem_drift_last_contact_timestamp_seconds", "When a job last reached the host.", byHost, nil)
	roundMetric     = prometheus.NewDesc("tfsystem_drift_last_round_timestamp_seconds", "When the last round ended, or 0 before the first has.", nil, nil)
	tookMetric      = prometheus.NewDesc("tfsystem_drift_last_round_duration_seconds", "How long the last round took.", nil, nil)
	intervalMetric  = prometheus.NewDesc("tfsystem_drift_interval_seconds", "The time between the starts of two rounds, as --every sets it.", nil, nil)
)

// driftMetrics shows the last round alone, so that a host which is no longer managed has no series.
type driftMetrics struct {
	every time.Duration
	last  atomic.Pointer[driftRound]
}

type driftRound struct {
	// ended is in seconds since 1970.
	ended  int64
	took   time.Duration
	byHost map[hostInPool]hostDrift
}

type hostInPool struct{ host, pool string }

type hostDrift struct {
	drifted, unchecked, failed float64
	contact                    time.Time
}

func newDriftRound(report *drift.Report, began time.Time) *driftRound {
	round := &driftRound{ended: time.Now().Unix(), took: time.Since(began), byHost: map[hostInPool]hostDrift{}}
	for _, host := range report.Hosts {
		sum, known := round.byHost[hostInPool{host.Name, host.Pool}]
		if !known || host.Contact.Before(sum.contact) {
			sum.contact = host.Contact
		}
		for _, finding := range host.Findings {
			if finding.Drifted {
				sum.drifted++
			}
			if finding.Result == drift.Unchecked || finding.Result == drift.Failed {
				sum.unchecked++
			}
			if finding.Result == drift.Failed {
				sum.failed++
			}
		}
		round.byHost[hostInPool{host.Name, host.Pool}] = sum
	}
	return round
}

func (*driftMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{driftedMetric, uncheckedMetric, failedMetric, contactMetric, roundMetric, tookMetric, intervalMetric} {
		out <- metric
	}
}

func (m *driftMetrics) Collect(out chan<- prometheus.Metric) {
	round := m.last.Load()
	out <- gauge(intervalMetric, m.every.Seconds())
	out <- gauge(roundMetric, float64(round.ended))
	out <- gauge(tookMetric, round.took.Seconds())
	for at, host := range round.byHost {
		out <- gauge(driftedMetric, host.drifted, at.host, at.pool)
		out <- gauge(uncheckedMetric, host.unchecked, at.host, at.pool)
		out <- gauge(failedMetric, host.failed, at.host, at.pool)
		out <- gauge(contactMetric, float64(host.contact.Unix()), at.host, at.pool)
	}
}
