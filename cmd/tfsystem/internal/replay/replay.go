// Package replay brings a host to the state that the history records, by sending the recorded specs again.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/listing"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/schemas"
)

// Options are the command's flags.
type Options struct {
	Workspace workspace.Options
	Projects  workspace.Projects
	Login     Login
	// Host is the one whose history is replayed, and Onto, if set, the one that is changed.
	Host, Onto                    string
	At                            time.Time
	Timeout                       time.Duration
	Apply, Commands, Delete, JSON bool
}

// replayer takes one host through the steps of a replay, a job at a time.
type replayer struct {
	Options
	log       *history.Log
	session   *workspace.Session
	recipient broker.Recipient
	report    *report
}

// Run prints each step as it ends. It fails if any step does.
func (o Options) Run(ctx context.Context, out *output.Console) error {
	w, err := Load(ctx, o.Workspace, out.Note)
	if err != nil {
		return err
	}
	r := &replayer{Options: o, report: &report{out: out, asJSON: o.JSON, counts: map[stepResult]int{}}}
	if r.session, err = w.Open(ctx); err != nil {
		return err
	}
	defer r.session.Close()
	if r.log, err = r.session.OpenHistory(ctx); err != nil {
		return err
	}
	defer r.log.Close()
	steps, err := r.readSteps(ctx, out)
	if err != nil {
		return err
	}
	if err := o.Login.Amend(&r.recipient); err != nil {
		return err
	}
	if err := r.connect(ctx); err != nil {
		return err
	}
	if target := r.recipient.Target; target.Known.HostKey != "" {
		out.Note(fmt.Sprintf("%s is %s, with the host key %s", target.Host, target.Known.Address, target.Known.HostKey))
	}
	if err := r.replay(ctx, steps); err != nil {
		return err
	}
	return r.report.finish(o.Apply)
}

// readSteps returns what to replay, and finds the way to the host to replay it on.
func (r *replayer) readSteps(ctx context.Context, out *output.Console) ([]state.Step, error) {
	name, chosen := cmp.Or(r.Onto, r.Host), r.Projects.Choice(r.session)
	query := listing.StateQuery{Host: r.Host, At: r.At}
	fold, err := query.Fold(ctx, r.log)
	if err != nil {
		return nil, err
	}
	held, others := fold.Of(r.Host, r.At, chosen)
	out.Note(workspace.LeftOut(others)...)
	steps := held.Steps()
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s for this project; tfsystem state lists the hosts", query.NothingIn("the history"))
	}
	if name != r.Host {
		if fold, err = (listing.StateQuery{Host: name}).Fold(ctx, r.log); err != nil {
			return nil, err
		}
	}
	now, _ := fold.Of(name, time.Time{}, chosen)
	r.recipient = r.session.Recipient(name)
	listed := r.session.Lists(name)
	if now.Latest != nil {
		r.recipient.Target = Route(r.recipient.Target, listed, now.Latest)
	} else if !listed {
		r.recipient.Target.Pool = held.Latest.Claim.Pool
	}
	return steps, nil
}

// restates reports whether the replay leads to the state that the history has already. Its jobs must then not count
// toward that state: to write a file drops its lines from the state, and a replay that was cut short would lose them.
func (o Options) restates() bool {
	return cmp.Or(o.Onto, o.Host) == o.Host && o.At.IsZero()
}

// replay looks for what is extra last, since an earlier step may bring it.
func (r *replayer) replay(ctx context.Context, steps []state.Step) error {
	steps = r.replayable(steps)
	carryOut := r.compare
	if r.Apply {
		carryOut = r.converge
	}
	if r.Delete {
		return carryOut(ctx, steps)
	}
	if err := carryOut(ctx, withoutRemovals(steps)); err != nil {
		return err
	}
	return r.listExtras(ctx, steps)
}

// replayable reports what cannot be replayed, and returns the steps that can.
func (r *replayer) replayable(steps []state.Step) (possible []state.Step) {
	for _, step := range steps {
		switch {
		case step.Verb == schemas.Runs && !r.Commands:
			r.report.add(stepSkipped, step, listing.SummarizeSpec(step.Spec, ""))
			continue
		case step.Erased():
			r.report.add(stepMissing, step, "left out: it was erased from the history")
			continue
		case len(step.Blockers) > 0:
			r.report.add(stepMissing, step, "left out: the history does not keep "+strings.Join(step.Blockers, ", "))
			continue
		case len(step.Missing) > 0 && !step.Repeat:
			r.report.add(stepMissing, step, "replayed without "+strings.Join(step.Missing, ", ")+", which the history does not keep")
		}
		possible = append(possible, step)
	}
	return possible
}

// compare looks, and changes nothing.
func (r *replayer) compare(ctx context.Context, steps []state.Step) error {
	differs := false
	for _, step := range steps {
		var result broker.Result
		var findings []string
		if step.Verb == schemas.Runs {
			findings = append(findings, "would run: "+listing.SummarizeSpec(step.Spec, ""))
		} else if !step.Repeat {
			var err error
			if result, err = r.perform(ctx, schemas.Observe, step, false); err != nil {
				return err
			}
		}
		if len(result.Drift) > 0 {
			findings = append(findings, schemas.JoinDrift(result.Drift, ", "))
		}
		if differs && len(step.Triggers) > 0 {
			findings = append(findings, "would "+strings.Join(step.Triggers, " and "))
		}
		switch {
		case result.Failure == errContentNotKept:
			r.report.add(stepMissing, step, result.Failure.Message)
		case result.Failure != nil: // It may depend on something that an earlier step would make.
			r.report.add(stepUnknown, step, result.Failure.Message)
		case len(findings) > 0:
			r.report.add(stepDiffers, step, strings.Join(findings, ", "))
		case !step.Repeat:
			r.report.add(stepSame, step, "")
		}
		differs = differs || result.Failure != nil || len(findings) > 0
	}
	return nil
}
