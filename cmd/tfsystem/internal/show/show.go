// Package show prints all that is known of one job.
package show

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

// Options say how to show a job.
type Options struct{ JSON, NoFollow bool }

// Job prints a job as its events come, until it ends.
func (o Options) Job(ctx context.Context, log *history.Log, job *summary.Job, out *output.Console) error {
	d := &detail{Job: *job, transcript: summary.Transcript{}, output: map[schemas.Stream][]byte{}}
	if !o.JSON {
		d.page = &Page{Out: out}
		d.page.Heading(job)
	}
	if err := d.read(ctx, log, !job.State().Ended() && !o.NoFollow); !errors.Is(err, errEnded) && err != nil {
		return err
	}
	if o.JSON {
		d.Stdout, d.Stderr = string(d.output[schemas.Stdout]), string(d.output[schemas.Stderr])
		out.JSON(d)
	} else {
		d.page.ending(d)
	}
	return nil
}

// detail is all that the history holds of a job for this reader.
type detail struct {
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
	page   *Page
	output map[schemas.Stream][]byte
}

var errEnded = errors.New("the job has ended")

func (d *detail) read(ctx context.Context, log *history.Log, follow bool) error {
	filter := history.Filter{Job: d.ID, Host: d.Host, Run: d.Run.ID}
	if !follow {
		return log.Read(ctx, filter, d.add)
	}
	return log.Follow(ctx, filter, func(entry history.Entry) error {
		if entry.Event == nil {
			return nil
		}
		return d.add(entry.Event)
	})
}

func (d *detail) add(event *schemas.Event) error {
	d.Sealed = d.Sealed || event.HoldsSealedCommands()
	switch {
	case event.Claim != nil:
		d.Claimed, d.Spec, d.Sudo, d.Sensitive = event.Time, event.Claim.Spec, event.Claim.Sudo, event.Claim.Sensitive
	case event.Outcome != nil:
		d.Job, d.Machine, d.Before, d.After = summary.OfEvent(event), event.Outcome.Machine, event.Outcome.Before, event.Outcome.After
		return errEnded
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
		d.page.Output(event.Output.Stream, d.transcript.Add(event.Output))
	case event.Wait != nil && event.Wait.For != schemas.Working:
		d.page.Field("Waited", "for the "+string(event.Wait.For)+", at "+output.Time(event.Time))
	}
	return d.page.Out.Err()
}
