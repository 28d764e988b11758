package worker

import (
	"log/slog"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// Observer hears what a worker does, for metrics. Calls come from many goroutines, and must not block.
type Observer interface {
	// Started is called once. load may be called at any time after.
	Started(load func() Load)
	// JobEnded is called for each job that has its outcome, so not for one that went to another worker.
	JobEnded(Summary)
	// LockWaited says how long a job took to get its locks.
	LockWaited(time.Duration)
}

// Load is what a worker has open on its hosts.
type Load struct{ Connections, Sessions int }

// Summary is how a job ended. Whatever the job held, its texts come from small sets.
type Summary struct {
	Kind   string
	Action schemas.Action
	Status schemas.Status
	// Code is set if the job failed.
	Code schemas.Code
	// Waited is the time in the queue, partly by the broker's clock; Took is the time after that.
	Waited, Took time.Duration
}

type noObserver struct{}

func (noObserver) Started(func() Load)      {}
func (noObserver) JobEnded(Summary)         {}
func (noObserver) LockWaited(time.Duration) {}

// reportJob tells the log and the observer of a job. Like an event, it holds no spec, no output and no Detail.
func (w *worker) reportJob(delivery *broker.Delivery, ending broker.Ending, started time.Time, ended bool) {
	job := &delivery.Job
	summary := Summary{
		Kind: "unknown", Action: job.Action, Status: schemas.Unchanged,
		Waited: max(0, started.Sub(delivery.Queued)), Took: ending.Duration,
	}
	if _, known := w.kinds[job.Kind]; known {
		summary.Kind = job.Kind
	}
	failure := schemas.AsFailure(ending.Err)
	if failure != nil {
		summary.Status, summary.Code = schemas.Failed, failure.Code
	} else if ending.Changed {
		summary.Status = schemas.Changed
	}
	if ended {
		w.observer.JobEnded(summary)
	}
	if w.log == nil {
		return
	}
	facts := []any{
		"job", job.ID, "run", job.Run.ID, "host", job.Target.Host, "kind", job.Kind, "action", job.Action, "key", job.Key,
		"waited", summary.Waited.Round(time.Microsecond), "took", summary.Took.Round(time.Microsecond),
	}
	if delivery.Inherited() != nil {
		facts = append(facts, slog.Bool("taken_over", true))
	}
	switch {
	case !ended:
		w.log.Info("job left to another worker", facts...)
	case failure != nil:
		w.log.Warn("job ended", append(facts, "status", summary.Status, "code", failure.Code, "cause", failure.Message)...)
	default:
		w.log.Info("job ended", append(facts, "status", summary.Status)...)
	}
}
