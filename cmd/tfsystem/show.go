package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

type showOptions struct {
	source         source
	choice         choice
	json, noFollow bool
}

func newShowCommand() *cobra.Command {
	var options showOptions
	command := &cobra.Command{
		Use:   "show [JOB]",
		Short: "Show one job: its spec, its output, and the state before and after",
		Long: "Shows a job, and follows it until it ends. Ctrl-C leaves the job running.\n" +
			"Without an id it shows the latest job that the flags choose. Content appears as a keyed digest, hmac:...",
		Example: "  tfsystem show k3vq7mzt2hd4xa-12\n  tfsystem show --host db1 --kind cmd --status running\n  tfsystem show --status failed --json",
		Args:    options.choice.takeJob,
		RunE: func(command *cobra.Command, _ []string) error {
			return options.choice.within(command.Context(), options.source, func(log *history.Log) error { return options.show(command, log) })
		},
	}
	options.source.addFlags(command)
	options.choice.addFlags(command)
	command.Flags().BoolVar(&options.json, "json", false, "print one JSON object, once the job has ended")
	command.Flags().BoolVar(&options.noFollow, "no-follow", false, "show what there is now, and do not wait")
	return command
}

func (o *showOptions) show(command *cobra.Command, log *history.Log) error {
	ctx := command.Context()
	job, err := o.choice.latest(ctx, log, func(summary.Job) bool { return true })
	if job == nil {
		return cmp.Or(err, fmt.Errorf("no such job in %s; tfsystem jobs lists them, and a read that found nothing is kept for an hour", o.source))
	}
	detail, page := &jobDetail{Job: *job, transcript: summary.Transcript{}}, newJobPage(command.OutOrStdout())
	if !o.json {
		detail.page = page
		page.heading(*job)
	}
	if err := detail.gather(ctx, log, !job.Ended() && !o.noFollow); err != nil {
		return err
	}
	if o.json {
		detail.Stdout, detail.Stderr = string(detail.output[schemas.Stdout]), string(detail.output[schemas.Stderr])
		out := newListing(command.OutOrStdout(), true)
		return cmp.Or(out.add(detail), out.flush())
	}
	page.ending(detail)
	return page.err
}

// jobDetail is all that the log holds of a job for this reader.
type jobDetail struct {
	summary.Job
	Claimed   time.Time `json:"claimed,omitzero"`
	Sudo      bool      `json:"sudo,omitempty"`
	Sensitive *bool     `json:"sensitive,omitempty"`
	// Sealed says that there are commands or output which the reader has no key to.
	Sealed  bool            `json:"sealed,omitempty"`
	Machine schemas.Machine `json:"machine,omitzero"`
	Spec    json.RawMessage `json:"spec,omitempty"`
	Before  json.RawMessage `json:"before,omitempty"`
	After   json.RawMessage `json:"after,omitempty"`
	Stdout  string          `json:"stdout,omitempty"`
	Stderr  string          `json:"stderr,omitempty"`

	transcript summary.Transcript
	// Without a page to print on as it comes, the output is kept.
	page   *jobPage
	output map[schemas.Stream][]byte
}

var errShown = errors.New("the job has ended")

func (d *jobDetail) gather(ctx context.Context, log *history.Log, follow bool) (err error) {
	filter := history.Filter{Job: d.ID, Host: d.Host, Run: d.Run.ID}
	d.output = map[schemas.Stream][]byte{}
	if follow {
		err = log.Follow(ctx, filter, func(entry history.Entry) error {
			if entry.Event == nil {
				return nil
			}
			return d.add(entry.Event)
		})
	} else {
		err = log.Read(ctx, filter, d.add)
	}
	if errors.Is(err, errShown) {
		return nil
	}
	return err
}

func (d *jobDetail) add(event *schemas.Event) error {
	d.Sealed = d.Sealed || event.HoldsSealedCommands()
	switch {
	case event.Claim != nil:
		d.Claimed, d.Spec, d.Sudo, d.Sensitive = event.Time, event.Claim.Spec, event.Claim.Sudo, event.Claim.Sensitive
	case event.Outcome != nil:
		d.Job, d.Machine, d.Before, d.After = summary.OfEvent(event), event.Outcome.Machine, event.Outcome.Before, event.Outcome.After
		return errShown
	case event.Output != nil && d.page == nil:
		d.output[event.Output.Stream] = append(d.output[event.Output.Stream], d.transcript.Add(event.Output)...)
	}
	if d.page == nil {
		return nil
	}
	switch {
	case event.Claim != nil:
		d.page.claim(d)
	case event.Output != nil:
		d.page.output(event.Output.Stream, d.transcript.Add(event.Output))
	case event.Wait != nil && event.Wait.For != schemas.Working:
		d.page.field("Waited", "for the "+string(event.Wait.For)+", at "+clock(event.Time))
	}
	return d.page.err
}
