package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

const (
	// differs is a status only to the user: that of an unchanged read which found drift.
	differs schemas.Status = "differs"
	// lastRun stands for the id of the latest run.
	lastRun = "last"
)

// errBlank keeps a shell variable that is not set from choosing everything.
var errBlank = errors.New("it is empty")

// nameFlag is a string flag that cannot be empty.
type nameFlag string

func (*nameFlag) Type() string     { return "name" }
func (f *nameFlag) String() string { return string(*f) }

func (f *nameFlag) Set(text string) error {
	switch {
	case text == "":
		return errBlank
	case *f != "":
		return errors.New("it takes one value, and is given twice")
	}
	*f = nameFlag(text)
	return nil
}

type statusFlag []schemas.Status

func (*statusFlag) Type() string   { return "statuses" }
func (*statusFlag) String() string { return "" }

const statusNames = "queued, running, changed, unchanged, differs or failed"

func (f *statusFlag) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		switch status := schemas.Status(strings.TrimSpace(name)); status {
		case summary.Queued, summary.Running, schemas.Changed, schemas.Unchanged, differs, schemas.Failed:
			*f = append(*f, status)
		default:
			return errors.New("want " + statusNames)
		}
	}
	return nil
}

// choice holds the flags that choose jobs.
type choice struct {
	job                      string
	host, kind, run, project nameFlag
	statuses                 statusFlag
	since, until             timeFlag
}

func (c *choice) addFlags(command *cobra.Command) {
	c.addEventFlags(command)
	command.Flags().Var(&c.statuses, "status", "only jobs with one of these `statuses`, with commas between: "+statusNames)
}

func (c *choice) addEventFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(&c.host, "host", "only this `host`, as the configuration names it")
	flags.Var(&c.kind, "kind", "only this `kind`, such as file or cmd")
	flags.Var(&c.run, "run", "only the run with this `id`, or "+lastRun)
	flags.Var(&c.project, "project", "only the project with this `name`")
	flags.Var(&c.since, "since", "nothing before this time")
	flags.Var(&c.until, "until", "nothing after this time")
	command.Long += "\n\n" + timeHelp
}

// takeJob reads the arguments of a command that may name one job.
func (c *choice) takeJob(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if c.job = args[0]; c.job == "" {
		return fmt.Errorf("the job's id: %w", errBlank)
	}
	return cobra.MaximumNArgs(1)(command, args)
}

func (c choice) filter() history.Filter {
	// The kinds are named as the resources are, without the prefix.
	kind := strings.TrimPrefix(string(c.kind), "system_")
	return history.Filter{
		Job: c.job, Host: string(c.host), Kind: kind, Run: string(c.run), Project: string(c.project), Since: c.since.Time, Until: c.until.Time,
	}
}

// needsEvents reports whether the queue alone cannot tell which of its jobs are chosen.
func (c choice) needsEvents() bool {
	return len(c.statuses) > 0 || !c.since.IsZero() || !c.until.IsZero()
}

func (c choice) hasNames() bool {
	return c.job != "" || c.host != "" || c.kind != "" || c.run != "" || c.project != ""
}

func (c choice) isAll() bool { return !c.hasNames() && !c.needsEvents() }

func (c choice) has(job summary.Job) bool {
	if job.Time.Before(c.since.Time) || !c.until.IsZero() && job.Time.After(c.until.Time) {
		return false
	}
	return len(c.statuses) == 0 || slices.Contains(c.statuses, job.Status) || job.Differs() && slices.Contains(c.statuses, differs)
}

// none says that nothing was found.
func (c choice) none(things string, in source) string {
	if c.isAll() {
		return fmt.Sprintf("No %s in %s", things, in)
	}
	return fmt.Sprintf("No such %s in %s", things, in)
}

// within opens the history for use, and settles what the last run is.
func (c *choice) within(ctx context.Context, from source, use func(*history.Log) error) error {
	if !c.until.IsZero() && c.until.Before(c.since.Time) {
		return fmt.Errorf("--until (%s) is before --since (%s)", &c.until, &c.since)
	}
	log, err := from.openLog(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	if c.run == lastRun {
		job, err := choice{}.latest(ctx, log, func(job summary.Job) bool { return job.Run.ID != "" })
		if err != nil {
			return err
		}
		if job != nil {
			c.run = nameFlag(job.Run.ID)
		}
	}
	return use(log)
}

// jobs calls each with the chosen jobs: those that have ended in that order, and then the rest.
func (c choice) jobs(ctx context.Context, log *history.Log, each func(summary.Job) error) error {
	filter, fold := c.filter(), summary.NewJobs()
	// A job that ends after Until must not pass for running.
	filter.Until, filter.Types = time.Time{}, []schemas.EventType{schemas.Claimed, schemas.Waiting, schemas.Finished}
	// The queue comes first, since a job leaves it only once it has an outcome.
	err := log.Queued(ctx, filter, func(job *schemas.Job) error {
		fold.Queue(job)
		if job.Submitted.Before(filter.Since) {
			filter.Since = job.Submitted // Without its claim, a job would seem to have begun at its last wait.
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = log.Read(ctx, filter, func(event *schemas.Event) error {
		if job, ended := fold.Add(event); ended && c.has(job) {
			return each(job)
		}
		return nil
	})
	for _, job := range fold.Unfinished() {
		if err == nil && c.has(job) {
			err = each(job)
		}
	}
	return err
}

// latest returns the newest chosen job that suits, or nil. It looks at the recent past first, which a long history makes worthwhile.
func (c choice) latest(ctx context.Context, log *history.Log, suits func(summary.Job) bool) (newest *summary.Job, err error) {
	now := time.Now()
	for _, since := range []time.Time{now.Add(-time.Hour), now.AddDate(0, 0, -7), {}} {
		recent := c
		if since.After(c.since.Time) {
			recent.since.Time = since
		}
		err = recent.jobs(ctx, log, func(job summary.Job) error {
			if suits(job) && (newest == nil || !job.Time.Before(newest.Time)) {
				newest = &job
			}
			return nil
		})
		if newest != nil || err != nil {
			break
		}
	}
	return newest, err
}
