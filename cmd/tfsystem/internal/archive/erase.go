package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/cmd/tfsystem/internal/listing"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	// fewJobs is how many ids a message spells out, and fewCopies how many rows a real erase prints.
	fewJobs   = 5
	fewCopies = 20
)

// PreviewErase lists the jobs that Erase would erase, and those that would still hold the same.
func PreviewErase(ctx context.Context, from queue.Queue, log *history.Log, query summary.Query, out *output.Console) error {
	var plan *history.ErasePlan
	err := out.List(false, fmt.Sprintf("No such jobs in %s", from), func(table *output.Table) (err error) {
		plan, err = planErase(ctx, log, query, listing.JobRows(table, address.Open(ctx)))
		return err
	})
	if err != nil {
		return err
	}
	out.Line("Would erase %s.", describe(plan))
	if err := leftOut(plan); err != nil {
		out.Line("%v.", err)
	}
	tellCopies(plan.Copies, len(plan.Copies), out)
	return nil
}

// Erase removes the commands, output and content of the selected jobs. It fails unless no disk holds them afterwards.
// It also clears the disks if it selects none, which finishes an earlier erase, and removes what is left of pruned jobs.
func Erase(ctx context.Context, from queue.Queue, log *history.Log, query summary.Query, out *output.Console) error {
	plan, err := planErase(ctx, log, query, func(*summary.Job) error { return nil })
	if err != nil {
		return err
	}
	cleared, err := plan.Apply(ctx)
	if err != nil && !errors.Is(err, history.ErrOwnServers) {
		return fmt.Errorf("%w\nthe erase is not complete; once that is mended, running this command again finishes it", err)
	}
	defer tellCopies(plan.Copies, fewCopies, out)
	switch {
	case err != nil:
		return errors.Join(err, leftOut(plan))
	case plan.Jobs+plan.ErasedBefore > 0:
		out.Line("Erased %s. What was erased is in no file of %s.", describe(plan), strings.Join(cleared, ", "))
	case len(plan.Unfinished) == 0:
		out.Line("No such jobs in %s. What was erased or pruned earlier is in no file of %s.", from, strings.Join(cleared, ", "))
		if query.HasNames() { // A slip of the finger must not pass for an erase.
			return errors.New("no job matches, so none was erased; tfsystem jobs lists them, and names must be given whole and in their own case")
		}
	}
	return leftOut(plan)
}

func planErase(ctx context.Context, log *history.Log, query summary.Query, each func(*summary.Job) error) (*history.ErasePlan, error) {
	var chosen []history.JobName
	err := query.Jobs(ctx, log, func(job *summary.Job) error {
		chosen = append(chosen, history.JobName{ID: job.ID, Host: job.Host, Run: job.Run.ID})
		return each(job)
	})
	if err != nil {
		return nil, err
	}
	return log.PlanErase(ctx, chosen)
}

func describe(plan *history.ErasePlan) string {
	text := output.Count(plan.Jobs, "job")
	if plan.Reads > 0 {
		text += " and " + output.Count(plan.Reads, "read") + " of the same things"
	}
	if plan.ErasedBefore > 0 {
		text += fmt.Sprintf(", besides %d erased earlier", plan.ErasedBefore)
	}
	return text
}

func leftOut(plan *history.ErasePlan) error {
	if len(plan.Unfinished) == 0 {
		return nil
	}
	ids := lists.Map(plan.Unfinished, func(job history.JobName) string { return job.ID })
	return fmt.Errorf("%s left out, as still queued or running: %s; wait for the end or use tfsystem cancel, and erase again",
		output.Count(len(ids), "job"), lists.Abbreviate(ids, ", ", fewJobs))
}

func tellCopies(copies []history.Copy, most int, out *output.Console) {
	if len(copies) == 0 {
		return
	}
	out.Line("Some of the same stays in %s. If that is the secret, erase these too:", output.Count(len(copies), "other job"))
	var rows [][]string
	for _, job := range copies[:min(most, len(copies))] {
		rows = append(rows, []string{job.ID, job.Host, summary.Thing{Kind: job.Kind, Key: job.Key}.Plain(), cmp.Or(strings.Join(job.Same, ", "), "-")})
	}
	out.Rows([]string{"JOB", "HOST", "THING", "SAME"}, rows)
	if len(copies) > most {
		out.Line("and %d more. Choose them by --key, --kind or --run; --dry-run lists all the copies of what it chooses.", len(copies)-most)
	}
}
