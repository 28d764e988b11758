package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

type cancelOptions struct {
	report
	all, dryRun bool
}

func newCancelCommand() *cobra.Command {
	options := cancelOptions{report: report{source: source{role: keys.Provider}}}
	command := &cobra.Command{
		Use:   "cancel [JOB]",
		Short: "Stop queued and running jobs",
		Long: "Stops the chosen jobs and lists how each ended: one that got done first keeps its real outcome.\n" +
			"A command is stopped with its children. What it has done stays done, and Terraform reports the job as failed.\n\n" +
			"With --status, --since or --until it stops the jobs that match now. Otherwise it also stops those that follow at once.",
		Example: "  tfsystem cancel k3vq7mzt2hd4xa-12\n  tfsystem cancel --host web1 --kind cmd --dry-run\n" +
			"  tfsystem cancel --run 5f0c1d9e77ab --status queued --server tls://nats1:4222 --keys keys/provider",
	}
	options.attach(command, "unfinished jobs", options.cancel)
	command.Args = options.check
	flags := command.Flags()
	flags.BoolVar(&options.all, "all", false, "stop every job, of every user")
	flags.BoolVar(&options.dryRun, "dry-run", false, "list the jobs, and stop none")
	flags.Lookup("run").Usage = "only the run with this `id`"
	flags.Lookup("status").Usage = "only jobs with this `status`: queued or running"
	return command
}

func (o *cancelOptions) check(command *cobra.Command, args []string) error {
	if err := o.choice.takeJob(command, args); err != nil {
		return err
	}
	switch named := o.choice.hasNames(); {
	case named && o.all:
		return errors.New("--all does not go with a job, --run, --host or --kind")
	case !named && !o.all:
		return errors.New("name a job, --run, --host or --kind; or pass --all to stop the jobs of every run")
	case o.choice.run == lastRun:
		return errors.New("the last run may be somebody else's by now; name it by its id, from tfsystem runs")
	case slices.ContainsFunc(o.choice.statuses, func(s schemas.Status) bool { return summary.Job{Status: s}.Ended() }):
		return errors.New("--status: only a queued or running job can be stopped")
	}
	return nil
}

func (o *cancelOptions) cancel(ctx context.Context, log *history.Log, out *listing) error {
	filter, stopped := o.choice.filter(), map[string]bool{}
	var picks func(*schemas.Job) bool
	if o.dryRun || o.choice.needsEvents() {
		picked := map[string]bool{}
		err := o.choice.jobs(ctx, log, func(job summary.Job) error {
			if job.Ended() {
				return nil
			}
			if picked[job.ID] = true; o.dryRun {
				return out.addJob(job)
			}
			return nil
		})
		if err != nil || o.dryRun {
			return err
		}
		picks = func(job *schemas.Job) bool { return picked[job.ID] }
	}
	// An outcome is dated by its worker's clock.
	filter.Since, filter.Until, filter.Types = time.Now().Add(-5*time.Minute), time.Time{}, []schemas.EventType{schemas.Finished}
	err := log.CancelOnly(ctx, filter, picks, func(job *schemas.Job) { stopped[job.ID] = true })
	if len(stopped) == 0 {
		return err
	}
	return errors.Join(err, log.Read(ctx, filter, func(event *schemas.Event) error {
		if !stopped[event.Job] {
			return nil
		}
		return out.addJob(summary.OfEvent(event))
	}))
}
