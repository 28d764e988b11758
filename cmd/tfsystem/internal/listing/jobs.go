// Package listing lists the jobs, events, runs, workers and host state of a history.
package listing

import (
	"cmp"
	"context"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

// JobRows returns a function that adds a job to the table.
func JobRows(table *output.Table, names *address.Book) func(*summary.Job) error {
	table.Header = []string{"TIME", "JOB", "WHO", "HOST", "ACTION", "THING", "TOOK", "RESULT"}
	return func(job *summary.Job) error {
		names.NameJob(job)
		return table.Add(job, []string{
			output.Time(job.Time), job.ID, cmp.Or(job.Who(), "-"), job.Host, string(job.Action), job.Thing().String(),
			output.Duration(time.Duration(job.Duration)), job.Result(),
		})
	}
}

// Jobs lists the selected jobs.
func Jobs(ctx context.Context, log history.Reader, query summary.Query, table *output.Table) error {
	add := JobRows(table, address.Open(ctx))
	return query.Jobs(ctx, log, func(job *summary.Job) error {
		if !query.Shows(job) {
			return nil
		}
		return add(job)
	})
}

// Events lists the events that the query's filter selects.
func Events(ctx context.Context, log history.Reader, query summary.Query, table *output.Table) error {
	table.Header = []string{"TIME", "HOST", "JOB", "EVENT", "TEXT"}
	return log.Read(ctx, query.Filter, func(event *schemas.Event) error {
		var rows [][]string
		label, texts := describeEvent(event)
		for _, text := range texts {
			rows = append(rows, []string{output.Time(event.Time), event.Host, event.Job, label, text})
		}
		return table.Add(event, rows...)
	})
}

func describeEvent(event *schemas.Event) (label string, lines []string) {
	if event.Output != nil && event.Output.SealedText != nil {
		return string(event.Output.Stream), []string{"(sealed)"}
	}
	if event.Output != nil {
		for line := range strings.Lines(event.Output.Text) {
			lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		}
		return string(event.Output.Stream), lines
	}
	job := summary.OfEvent(event)
	text := job.Title()
	if event.Claim != nil {
		return string(event.Type), []string{text + " " + string(event.Claim.Spec)}
	}
	return string(event.Type), []string{text + ": " + job.Result()}
}
