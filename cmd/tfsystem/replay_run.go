package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// replayer takes one host through the steps of a replay, a job at a time.
type replayer struct {
	*replayOptions
	log       *history.Log
	direct    *provider.Direct
	queue     *ownQueue
	recipient broker.Recipient
	report    *replayReport
}

// meet logs in, and binds the rest of the replay to the machine that answers.
func (r *replayer) meet(ctx context.Context) error {
	result, err := r.send(ctx, broker.Request{Action: schemas.Observe, Spec: kinds.Ping{}}, false)
	if err == nil && result.Failure != nil {
		err = r.hostError(result.Failure)
	}
	r.recipient.Target.Known, r.recipient.Target.KnownOnly = result.Machine, result.Machine.HostKey != ""
	if _, fingerprint, shown := strings.Cut(result.Machine.HostKey, " "); shown && r.login.acceptNewKey {
		// No content may pass through a jump host that was not checked.
		access := *r.recipient.Access
		access.SSH.HostKeyPolicy, access.SSH.HostKey = "", fingerprint
		r.recipient.Access = &access
	}
	return err
}

func (r *replayer) hostError(failure *schemas.Failure) error {
	return fmt.Errorf("%s%s", escapeUnprintable(r.recipient.Target.Host+": "+failure.Message, goEscape), loginAdvice(failure.Code))
}

// send returns an error if there is no point in going on.
func (r *replayer) send(ctx context.Context, request broker.Request, sudo bool) (broker.Result, error) {
	recipient := r.recipient
	recipient.Target.Sudo, request.Timeout = sudo && !r.login.noSudo, r.timeout
	result := r.direct.Run(ctx, recipient, request)
	if ctx.Err() == nil && result.Failure != nil && result.Failure.Code.ShutsOut() {
		return result, r.hostError(result.Failure)
	}
	return result, ctx.Err()
}

// submit sends a job for a step's sake, in the name of the step's project and resource. It follows meet.
func (r *replayer) submit(ctx context.Context, step state.Step, request broker.Request) (broker.Result, error) {
	r.queue.client.SetProject(r.projectOf(step))
	if resource := step.Sealed.Claim.Resource; resource != nil && r.restates() && request.Action == schemas.Converge && step.Verb == schemas.Sets {
		request.Resource = &schemas.Resource{ResourceName: *resource, Replays: true}
	}
	return r.send(ctx, request, step.Sudo())
}

func (r *replayer) projectOf(step state.Step) string {
	if own := r.direct.Project(); slices.Contains(step.Projects(), own) || step.Job.Run.Project == "" {
		return own
	}
	return step.Job.Run.Project
}

// contentUnkept is the failure of a step that would make an empty file in the place of one that had content.
var contentUnkept = schemas.Failf(schemas.CodeNotFound, "left out: the history does not keep its content, which was not managed")

// perform does a step, and leaves its file or directory no more open than it was.
func (r *replayer) perform(ctx context.Context, action schemas.Action, step state.Step, prod bool) (broker.Result, error) {
	if step.Had == nil {
		return r.repeat(ctx, action, step, prod)
	}
	g, failure, err := r.guardOf(ctx, step)
	if failure != nil || err != nil {
		return broker.Result{Failure: failure}, err
	}
	if g.missing && step.Unfilled {
		return broker.Result{Failure: contentUnkept}, nil
	}
	step, first := g.protect(step)
	var prepared broker.Result
	if first != nil {
		prepared, err = r.submit(ctx, step, broker.Request{Action: action, Spec: first, Restates: true})
		if prepared.Failure != nil || err != nil {
			return prepared, err
		}
	}
	result, err := r.repeat(ctx, action, step, prod)
	if prepared.Status == schemas.Changed {
		result.Status = schemas.Changed
	}
	result.Drift = slices.Concat(prepared.Drift, kinds.Without(result.Drift, prepared.Drift))
	if len(g.nameless) > 0 && result.Failure == nil {
		r.report.add(stepMissing, step, "goes without "+strings.Join(g.nameless, " and ")+", whose name the history does not keep")
	}
	return result, err
}

// repeat sends the spec that the history keeps.
func (r *replayer) repeat(ctx context.Context, action schemas.Action, step state.Step, prod bool) (broker.Result, error) {
	claim := step.Sealed.Claim
	if claim.SealedSpec == nil {
		return broker.Result{Failure: schemas.Failf(schemas.CodeInvalid, "the history does not hold its spec")}, nil
	}
	box, err := r.log.Recall(ctx, claim.SealedSpec)
	if err != nil {
		return broker.Result{Failure: schemas.AsFailure(err)}, ctx.Err()
	}
	kept := &broker.Kept{Kind: step.Kind, Key: step.Key, Box: box, Amendment: step.Amendment(prod)}
	return r.submit(ctx, step, broker.Request{Action: action, Kept: kept, Restates: r.restates(), Sensitive: claim.Sensitive})
}

// replay looks for what is extra last, since an earlier step may bring it.
func (r *replayer) replay(ctx context.Context, steps []state.Step) error {
	steps = r.admit(steps)
	carryOut := r.compare
	if r.apply {
		carryOut = r.converge
	}
	if r.delete {
		return carryOut(ctx, steps)
	}
	if err := carryOut(ctx, withoutRemovals(steps)); err != nil {
		return err
	}
	return r.listExtras(ctx, steps)
}

// admit reports what cannot be replayed, and returns the steps that can.
func (r *replayer) admit(steps []state.Step) (admitted []state.Step) {
	for _, step := range steps {
		switch {
		case step.Verb == schemas.Runs && !r.commands:
			r.report.add(stepSkipped, step, summarizeSpec(step.Spec, ""))
			continue
		case len(step.Lacks) > 0:
			r.report.add(stepMissing, step, "left out: the history does not keep "+strings.Join(step.Lacks, ", "))
			continue
		case len(step.Missing) > 0 && !step.Repeat:
			r.report.add(stepMissing, step, "goes without "+strings.Join(step.Missing, ", ")+", which the history does not keep")
		}
		admitted = append(admitted, step)
	}
	return admitted
}

// compare looks, and changes nothing.
func (r *replayer) compare(ctx context.Context, steps []state.Step) error {
	differs := false
	for _, step := range steps {
		var result broker.Result
		if step.Verb == schemas.Runs {
			result.Drift = []string{"would run: " + summarizeSpec(step.Spec, "")}
		} else if !step.Repeat {
			var err error
			if result, err = r.perform(ctx, schemas.Observe, step, false); err != nil {
				return err
			}
		}
		if differs && len(step.Prods) > 0 {
			result.Drift = append(result.Drift, "would "+strings.Join(step.Prods, " and "))
		}
		switch {
		case result.Failure == contentUnkept:
			r.report.add(stepMissing, step, result.Failure.Message)
		case result.Failure != nil: // It may rest on something that an earlier step would make.
			r.report.add(stepUnknown, step, result.Failure.Message)
		case len(result.Drift) > 0:
			r.report.add(stepDiffers, step, strings.Join(result.Drift, ", "))
		case !step.Repeat:
			r.report.add(stepSame, step, "")
		}
		differs = differs || result.Failure != nil || len(result.Drift) > 0
	}
	return nil
}

// errand is a step, and what is still owed of it.
type errand struct {
	state.Step
	due, prod bool
	failure   *schemas.Failure
}

// converge goes through the steps, and again through those that failed while that changes anything:
// a thing's latest spec may need what first appeared after it.
func (r *replayer) converge(ctx context.Context, steps []state.Step) (err error) {
	var errands []*errand
	for _, step := range steps {
		errands = append(errands, &errand{Step: step, due: !step.Repeat})
	}
	for changed := true; changed && err == nil; {
		changed, err = r.round(ctx, errands)
	}
	for _, e := range errands {
		if e.failure == contentUnkept {
			r.report.add(stepMissing, e.Step, e.failure.Message)
		} else if e.failure != nil {
			r.report.add(stepFailed, e.Step, strings.TrimSpace(e.failure.Message+"\n"+e.failure.Detail))
		}
	}
	return err
}

func (r *replayer) round(ctx context.Context, errands []*errand) (changed bool, _ error) {
	for _, e := range errands {
		// A restart is for the sake of a change before it.
		if changed && len(e.Prods) > 0 {
			e.due, e.prod = true, true
		}
		if !e.due {
			continue
		}
		result, err := r.perform(ctx, schemas.Converge, e.Step, e.prod)
		if err != nil {
			return changed, err
		}
		// A command that has failed may have done half of its work.
		e.failure, e.due = result.Failure, result.Failure != nil && e.Verb != schemas.Runs
		switch {
		case result.Failure != nil:
		case result.Status == schemas.Changed:
			changed = true
			r.report.add(stepChanged, e.Step, e.deeds(result.Drift))
		case !e.Repeat:
			r.report.add(stepSame, e.Step, "")
		}
	}
	return changed, nil
}

func (e *errand) deeds(drift []string) string {
	switch {
	case e.Verb == schemas.Runs:
		return summarizeSpec(e.Spec, "")
	case e.Verb == schemas.Removes:
		return "removed"
	case slices.Equal(drift, []string{"missing"}):
		return "created"
	case len(drift) == 0 && e.prod:
		return strings.Join(e.Prods, ", ")
	}
	return strings.Join(drift, ", ")
}
