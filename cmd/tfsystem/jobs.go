package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// running is the status of a job that has a claim and no outcome yet.
const running schemas.Status = "running"

type jobsOptions struct {
	dataDir, host string
	events, json  bool
}

func newJobsCommand() *cobra.Command {
	var options jobsOptions
	command := &cobra.Command{
		Use:   "jobs",
		Short: "List the jobs that were run from this folder",
		Long:  "Lists jobs in the order they ended, and then the changes that are under way.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return options.run(command) },
	}
	flags := command.Flags()
	flags.StringVar(&options.dataDir, "data-dir", ".tfsystem", "the provider's data_dir `folder`")
	flags.StringVar(&options.host, "host", "", "only the jobs of this `host`, as the configuration names it")
	flags.BoolVar(&options.events, "events", false, "list each claim, piece of output and outcome")
	flags.BoolVar(&options.json, "json", false, "print one JSON object a line")
	return command
}

func (o jobsOptions) run(command *cobra.Command) error {
	out := newListing(command.OutOrStdout(), o.json)
	list := o.listJobs
	if o.events {
		list = o.listEvents
	}
	err := cmp.Or(list(command.Context(), out), out.flush())
	if errors.Is(err, broker.ErrNoHistory) {
		return fmt.Errorf("%w; run this where you ran terraform, or pass --data-dir", err)
	}
	if err == nil && out.entries == 0 && !o.json {
		subject := "No jobs"
		if o.host != "" {
			subject += fmt.Sprintf(" for the host %q", o.host)
		}
		fmt.Fprintln(command.ErrOrStderr(), subject, "in", o.dataDir)
	}
	return err
}

// job is one entry of the listing. Time is when it ended, or if it is running, when it was claimed.
type job struct {
	ID       string           `json:"id"`
	Time     time.Time        `json:"time"`
	Run      schemas.Run      `json:"run,omitzero"`
	Host     string           `json:"host"`
	Action   schemas.Action   `json:"action"`
	Kind     string           `json:"kind"`
	Key      string           `json:"key,omitempty"`
	Status   schemas.Status   `json:"status"`
	Duration schemas.Duration `json:"duration,omitzero"`
	Drift    []string         `json:"drift,omitempty"`
	Failure  *schemas.Failure `json:"failure,omitempty"`
}

func jobAt(event *schemas.Event) job {
	j := job{
		ID: event.Job, Time: event.Time, Run: event.Run, Host: event.Host,
		Action: event.Action, Kind: event.Kind, Key: event.Key, Status: running,
	}
	if outcome := event.Outcome; outcome != nil {
		j.Status, j.Duration, j.Drift, j.Failure = outcome.Status, outcome.Duration, outcome.Drift, outcome.Failure
	}
	return j
}

func (j job) thing() string {
	if j.Key == "" {
		return j.Kind
	}
	return j.Kind + " " + j.Key
}

func (j job) result() string {
	result := string(j.Status)
	switch {
	case j.Failure != nil:
		return fmt.Sprintf("%s (%s): %s", result, j.Failure.Code, j.Failure.Message)
	case len(j.Drift) == 0:
		return result
	case j.Action == schemas.Observe:
		result = "differs"
	case slices.Equal(j.Drift, []string{"present"}):
		return "removed"
	}
	return result + " (" + strings.Join(j.Drift, ", ") + ")"
}

func (j job) took() string {
	if j.Duration == 0 {
		return "-"
	}
	return max(time.Duration(j.Duration).Round(time.Millisecond), time.Millisecond).String()
}

func (o jobsOptions) listJobs(ctx context.Context, out *listing) error {
	out.header = []string{"TIME", "HOST", "ACTION", "THING", "TOOK", "RESULT"}
	show := func(j job) error {
		return out.add(j, []string{clock(j.Time), j.Host, string(j.Action), j.thing(), j.took(), j.result()})
	}
	claimed := map[string]job{}
	filter := broker.Filter{Host: o.host, Types: []schemas.EventType{schemas.Claimed, schemas.Finished}}
	err := broker.History(ctx, o.dataDir, filter, func(event *schemas.Event) error {
		if event.Type == schemas.Claimed {
			claimed[event.Job] = jobAt(event)
			return nil
		}
		delete(claimed, event.Job)
		return show(jobAt(event))
	})
	for _, j := range slices.SortedFunc(maps.Values(claimed), func(a, b job) int { return a.Time.Compare(b.Time) }) {
		if err == nil {
			err = show(j)
		}
	}
	return err
}

func (o jobsOptions) listEvents(ctx context.Context, out *listing) error {
	out.header = []string{"TIME", "HOST", "JOB", "EVENT", "TEXT"}
	return broker.History(ctx, o.dataDir, broker.Filter{Host: o.host}, func(event *schemas.Event) error {
		var rows [][]string
		label, texts := describe(event)
		for _, text := range texts {
			rows = append(rows, []string{clock(event.Time), event.Host, event.Job, label, text})
		}
		return out.add(event, rows...)
	})
}

func describe(event *schemas.Event) (label string, lines []string) {
	j := jobAt(event)
	text := string(j.Action) + " " + j.thing()
	switch {
	case event.Output != nil:
		for line := range strings.Lines(event.Output.Text) {
			lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		}
		return string(event.Output.Stream), lines
	case event.Claim != nil:
		text += " " + string(event.Claim.Spec)
	case event.Outcome != nil:
		text += ": " + j.result()
	}
	return string(event.Type), []string{text}
}

func clock(moment time.Time) string { return moment.Local().Format(time.DateTime) }
