package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

func newJobsCommand() *cobra.Command {
	var (
		report report
		events bool
	)
	command := &cobra.Command{
		Use:   "jobs",
		Short: "List finished, running and queued jobs",
		Long: "Lists jobs in the order they ended, then those that run, then those that are queued.\n" +
			"A read is listed as queued until it ends or is seen to be slow.",
		Example: "  tfsystem jobs --host web1 --since 2h\n" +
			"  tfsystem jobs --run last --status failed,differs\n" +
			"  tfsystem jobs --status queued,running --server tls://nats1:4222 --keys keys/auditor",
	}
	report.attach(command, "jobs", func(ctx context.Context, log *history.Log, out *listing) error {
		if events {
			return listEvents(ctx, log, report.choice.filter(), out)
		}
		return report.choice.jobs(ctx, log, out.addJob)
	})
	command.Flags().BoolVar(&events, "events", false, "list each claim, wait, piece of output and outcome")
	command.MarkFlagsMutuallyExclusive("events", "status")
	return command
}

func (l *listing) addJob(job summary.Job) error {
	l.header = []string{"TIME", "JOB", "HOST", "ACTION", "THING", "TOOK", "RESULT"}
	return l.add(job, []string{
		clock(job.Time), job.ID, job.Host, string(job.Action), jobThing(job), took(time.Duration(job.Duration)), jobResult(job),
	})
}

func jobThing(job summary.Job) string {
	if job.Key == "" {
		return job.Kind
	}
	return job.Kind + " " + job.Key
}

func jobResult(job summary.Job) string {
	status := job.Status
	switch {
	case job.Failure != nil:
		return string(status) + " (" + string(job.Failure.Code) + "): " + job.Failure.Message
	case job.WaitsFor != "":
		return string(status) + " (waits for the " + string(job.WaitsFor) + ")"
	case len(job.Drift) == 0:
		return string(status)
	case job.Differs():
		status = differs
	case slices.Equal(job.Drift, []string{"present"}):
		return "removed"
	}
	return string(status) + " (" + strings.Join(job.Drift, ", ") + ")"
}

func listEvents(ctx context.Context, log *history.Log, filter history.Filter, out *listing) error {
	out.header = []string{"TIME", "HOST", "JOB", "EVENT", "TEXT"}
	return log.Read(ctx, filter, func(event *schemas.Event) error {
		var rows [][]string
		label, texts := describeEvent(event)
		for _, text := range texts {
			rows = append(rows, []string{clock(event.Time), event.Host, event.Job, label, text})
		}
		return out.add(event, rows...)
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
	text := string(job.Action) + " " + jobThing(job)
	if event.Claim != nil {
		return string(event.Type), []string{text + " " + string(event.Claim.Spec)}
	}
	return string(event.Type), []string{text + ": " + jobResult(job)}
}
