package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

func newWorkersCommand() *cobra.Command {
	var report report
	command := &cobra.Command{
		Use:   "workers",
		Short: "List the workers that are running, or those that did some jobs",
		Long: "Lists the workers of a shared queue, or the provider processes that use an embedded history now.\n" +
			"With flags that choose jobs, it lists the workers that had those, also ones that have gone.",
		Example: "  tfsystem workers --server tls://nats1:4222 --keys keys/auditor\n  tfsystem workers --status failed --since 1h",
	}
	report.attach(command, "workers", func(ctx context.Context, log *history.Log, out *listing) error {
		return listWorkers(ctx, log, report.choice, out)
	})
	return command
}

func listWorkers(ctx context.Context, log *history.Log, chosen choice, out *listing) error {
	workers, err := log.Workers(ctx)
	if err != nil {
		return err
	}
	if !chosen.isAll() {
		return listWorkersOfJobs(ctx, log, chosen, workers, out)
	}
	out.header = []string{"WORKER", "POOL", "STATE", "RELEASE", "STARTED", "PARTITIONS", "RUNNING", "WAITING"}
	for _, w := range workers {
		if err := out.add(w, []string{
			w.ID, w.Pool, workerState(w), cmp.Or(w.Release, "-"), clock(w.Started),
			strconv.Itoa(w.Partitions), strconv.Itoa(w.Running), strconv.Itoa(w.Waiting),
		}); err != nil {
			return err
		}
	}
	return nil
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

// workerShare is the part of the chosen jobs that one worker had.
type workerShare struct {
	ID    string `json:"id"`
	State string `json:"state"`
	Jobs  int    `json:"jobs"`
}

func listWorkersOfJobs(ctx context.Context, log *history.Log, chosen choice, alive []schemas.Worker, out *listing) error {
	counts := map[string]int{}
	err := chosen.jobs(ctx, log, func(job summary.Job) error {
		counts[job.Worker]++
		return nil
	})
	delete(counts, "")
	out.header = []string{"WORKER", "STATE", "JOBS"}
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		share := workerShare{ID: id, State: "gone", Jobs: counts[id]}
		if i := slices.IndexFunc(alive, func(w schemas.Worker) bool { return w.ID == id }); i >= 0 {
			share.State = workerState(alive[i])
		}
		if err := out.add(share, []string{id, share.State, strconv.Itoa(share.Jobs)}); err != nil {
			return err
		}
	}
	return err
}
