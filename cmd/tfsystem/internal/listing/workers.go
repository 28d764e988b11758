package listing

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Workers lists those that are running or, if the query selects jobs, those that had them.
func Workers(ctx context.Context, log *history.Log, query summary.Query, table *output.Table) error {
	workers, err := log.Workers(ctx)
	if err != nil {
		return err
	}
	if !query.IsAll() {
		return workersOfJobs(ctx, log, query, workers, table)
	}
	table.Header = []string{"WORKER", "POOL", "STATE", "RELEASE", "STARTED", "PARTITIONS", "RUNNING", "WAITING"}
	for _, w := range workers {
		err = cmp.Or(err, table.Add(w, []string{
			w.ID, w.Pool, workerState(w), cmp.Or(w.Release, "-"), output.Time(w.Started),
			strconv.Itoa(w.Partitions), strconv.Itoa(w.Running), strconv.Itoa(w.Waiting),
		}))
	}
	return err
}

func workerState(w schemas.Worker) string {
	switch {
	case w.Draining:
		return "draining"
	case w.InTouch:
		return "ready"
	}
	return "out of touch"
}

// workerEntry counts the selected jobs that one worker had.
type workerEntry struct {
	ID    string `json:"id"`
	State string `json:"state"`
	Jobs  int    `json:"jobs"`
}

func workersOfJobs(ctx context.Context, log *history.Log, query summary.Query, alive []schemas.Worker, table *output.Table) error {
	counts := map[string]int{}
	err := query.Jobs(ctx, log, func(job *summary.Job) error {
		counts[job.Worker]++
		return nil
	})
	delete(counts, "")
	table.Header = []string{"WORKER", "STATE", "JOBS"}
	for _, id := range lists.Keys(counts) {
		entry := workerEntry{ID: id, State: "gone", Jobs: counts[id]}
		if i := slices.IndexFunc(alive, func(w schemas.Worker) bool { return w.ID == id }); i >= 0 {
			entry.State = workerState(alive[i])
		}
		err = cmp.Or(err, table.Add(entry, []string{id, entry.State, strconv.Itoa(entry.Jobs)}))
	}
	return err
}
