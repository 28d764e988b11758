// Package show prints all that is known of one job.
package show

import (
	"context"
	"errors"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/address"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

// Options say how to show a job.
type Options struct{ JSON, NoFollow bool }

// Job prints a job as its events come, until it ends.
func (o Options) Job(ctx context.Context, log history.Reader, job *summary.Job, out *output.Console) error {
	address.Open(ctx).NameJob(job)
	detail := &summary.Detail{Job: *job}
	if o.JSON {
		printed := map[schemas.Stream][]byte{}
		err := o.read(ctx, log, job, func(event *schemas.Event) error {
			if text := detail.Add(event); text != "" {
				printed[event.Output.Stream] = append(printed[event.Output.Stream], text...)
			}
			return nil
		})
		if err == nil {
			out.JSON(struct {
				*summary.Detail
				Stdout string `json:"stdout,omitempty"`
				Stderr string `json:"stderr,omitempty"`
			}{detail, string(printed[schemas.Stdout]), string(printed[schemas.Stderr])})
		}
		return err
	}
	page := Page{Out: out}
	page.Heading(job)
	err := o.read(ctx, log, job, func(event *schemas.Event) error {
		switch text := detail.Add(event); {
		case event.Claim != nil:
			page.claim(detail)
		case event.Output != nil:
			page.Output(event.Output.Stream, text)
		case event.Wait != nil && event.Wait.For != schemas.Working:
			page.Field("Waited", "for the "+string(event.Wait.For)+", at "+output.Time(event.Time))
		}
		return out.Err()
	})
	if err == nil {
		page.ending(detail)
	}
	return err
}

var errEnded = errors.New("the job has ended")

// read calls each with the job's events, up to its outcome.
func (o Options) read(ctx context.Context, log history.Reader, job *summary.Job, each func(*schemas.Event) error) (err error) {
	untilEnd := func(event *schemas.Event) error {
		if event == nil { // Follow also passes on the queued job.
			return nil
		}
		if err := each(event); err != nil || event.Outcome == nil {
			return err
		}
		return errEnded
	}
	filter := history.Filter{Job: job.ID, Host: job.Host, Run: job.Run.ID}
	if o.NoFollow || job.State().Ended() {
		err = log.Read(ctx, filter, untilEnd)
	} else {
		err = log.Follow(ctx, filter, func(entry history.Entry) error { return untilEnd(entry.Event) })
	}
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}
