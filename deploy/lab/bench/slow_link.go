package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/worker"
)

// slowLink times whole jobs, from submission to outcome, on a host behind a delaying relay.
// It runs the broker and the worker itself, as Terraform's own time would hide the round trips.
type slowLink struct{ roundTrip time.Duration }

func (l slowLink) measure(ctx context.Context, r *rig) error {
	return withFleet(ctx, 1, lab.Options{}, func(hosts fleet) error {
		return r.withWorker(ctx, func(ctx context.Context, client *broker.Client) error {
			return l.runJobs(ctx, r, client, hosts)
		})
	})
}

func (l slowLink) runJobs(ctx context.Context, r *rig, client *broker.Client, hosts fleet) error {
	host := hosts[0]
	endpoint, err := host.SlowLink(ctx, l.roundTrip)
	if err != nil {
		return err
	}
	to := broker.Recipient{
		Target: schemas.Target{Host: host.User + "@" + endpoint, Sudo: true},
		Access: &schemas.Access{SSH: schemas.SSH{
			Login:      schemas.Login{PrivateKeyFile: host.KeyFile, Agent: new(false)},
			ConfigFile: os.DevNull, KnownHostsFile: os.DevNull, HostKey: host.HostKey,
		}},
	}
	// do fails unless the file then holds the text.
	do := func(action schemas.Action, path, text string, want schemas.Status) (trips float64, err error) {
		spec := kinds.File{Path: field.FilePath(path), Content: new(field.Content(fmt.Sprintf("%*s", fileSize, text)))}
		spec.Mode = schemas.Mode(fileMode).Exactly()
		var result broker.Result
		started := time.Now()
		err = client.Do(ctx, []broker.Request{{Action: action, Spec: spec, Recipients: []broker.Recipient{to}}}, func(got broker.Result) { result = got })
		trips = float64(time.Since(started)) / float64(l.roundTrip)
		switch {
		case err != nil:
			return 0, err
		case result.Failure != nil:
			return 0, result.Failure
		case result.Status != want:
			return 0, fmt.Errorf("%s %s: %s, not %s", action, path, result.Status, want)
		}
		return trips, hosts.expect("cat "+path, func(int) string { return string(*spec.Content) })
	}
	if _, err := do(schemas.Converge, "/srv/connected", "", schemas.Changed); err != nil {
		return err
	}
	for run := range r.runs {
		for _, job := range []struct {
			step   step
			action schemas.Action
			text   string
			want   schemas.Status
		}{
			{createFile, schemas.Converge, "old", schemas.Changed},
			{replaceFile, schemas.Converge, "new", schemas.Changed},
			{readFile, schemas.Observe, "new", schemas.Unchanged},
		} {
			trips, err := do(job.action, fmt.Sprint("/srv/", run), job.text, job.want)
			if err != nil {
				return err
			}
			r.record(job.step, product, trips)
		}
	}
	return nil
}

// withWorker runs an embedded broker and its worker for the time of use.
func (r *rig) withWorker(ctx context.Context, use func(context.Context, *broker.Client) error) error {
	embedded, err := embedded.Open(ctx, filepath.Join(r.dir, "history-"+r.caseName))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- worker.Run(ctx, embedded.Queue(), all.Kinds()) }()
	err = use(ctx, embedded.Client())
	stop()
	return errors.Join(err, <-ended, embedded.Close())
}
