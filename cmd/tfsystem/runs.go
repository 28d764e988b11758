package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

func newRunsCommand() *cobra.Command {
	var report report
	command := &cobra.Command{
		Use:   "runs",
		Short: "List each plan and apply: who, where, when, and how its jobs ended",
		Long: "Lists runs, oldest first. A run is one invocation of Terraform, or of tfsystem submit or replay.\n" +
			"--status picks the runs that have such a job. The other flags also narrow what is counted.",
		Example: "  tfsystem runs --since 7d\n  tfsystem runs --host web1 --status changed,failed",
	}
	report.attach(command, "runs", func(ctx context.Context, log *history.Log, out *listing) error {
		return listRuns(ctx, log, report.choice, out)
	})
	return command
}

func listRuns(ctx context.Context, log *history.Log, chosen choice, out *listing) error {
	runs, picked, anyStatus := summary.Runs{}, map[string]bool{}, chosen
	anyStatus.statuses = nil
	err := anyStatus.jobs(ctx, log, func(job summary.Job) error {
		runs.Add(job)
		picked[job.Run.ID] = picked[job.Run.ID] || chosen.has(job)
		return nil
	})
	out.header = []string{"STARTED", "RUN", "WHO", "FOLDER", "TOOK", "HOSTS", "JOBS"}
	for _, run := range slices.DeleteFunc(runs.Sorted(), func(run *summary.Run) bool { return !picked[run.ID] }) {
		if err := out.add(run, []string{
			clock(run.Started), cmp.Or(run.ID, "-"), cmp.Or(runner(run.Run), "-"), cmp.Or(run.Dir, "-"),
			took(run.Latest.Sub(run.Started)), strconv.Itoa(run.Hosts), runResult(run),
		}); err != nil {
			return err
		}
	}
	return err
}

// runner is user@machine.
func runner(run schemas.Run) string { return strings.Trim(run.User+"@"+run.Machine, "@") }

func runResult(run *summary.Run) string {
	var parts []string
	count := func(number int, label schemas.Status) {
		if number > 0 {
			parts = append(parts, fmt.Sprint(number, " ", label))
		}
	}
	for _, status := range []schemas.Status{summary.Running, summary.Queued, schemas.Failed, schemas.Changed} {
		count(run.Jobs[status], status)
	}
	count(run.Differing, "differing")
	count(run.Jobs[schemas.Unchanged]-run.Differing, schemas.Unchanged)
	return strings.Join(parts, ", ")
}
