package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// connect logs in, and binds the rest of the replay to the machine that answers.
func (r *replayer) connect(ctx context.Context) error {
	result, err := r.send(ctx, broker.Request{Action: schemas.Observe, Spec: kinds.Ping{}}, false)
	if err == nil && result.Failure != nil {
		err = r.hostError(result.Failure)
	}
	r.recipient.Target.Known, r.recipient.Target.KnownOnly = result.Machine, result.Machine.HostKey != ""
	if _, fingerprint, shown := strings.Cut(result.Machine.HostKey, " "); shown && r.Login.AcceptNewKey {
		// No content may pass through a jump host that was not checked.
		access := *r.recipient.Access
		access.SSH.HostKeyPolicy, access.SSH.HostKey = "", fingerprint
		r.recipient.Access = &access
	}
	return err
}

func (r *replayer) hostError(failure *schemas.Failure) error {
	return fmt.Errorf("%s%s", output.Escape(r.recipient.Target.Host+": "+failure.Message), loginAdvice[failure.Code])
}

// send returns an error if there is no point in going on.
func (r *replayer) send(ctx context.Context, request broker.Request, sudo bool) (broker.Result, error) {
	recipient := r.recipient
	recipient.Target.Sudo, request.Timeout = sudo && !r.Login.NoSudo, r.Timeout
	result := r.session.Run(ctx, recipient, request)
	if ctx.Err() == nil && result.Failure != nil && result.Failure.Code.ShutsOut() {
		return result, r.hostError(result.Failure)
	}
	return result, ctx.Err()
}

// submit sends a job for a step, in the name of the step's project and resource. It follows connect.
func (r *replayer) submit(ctx context.Context, step state.Step, request broker.Request) (broker.Result, error) {
	r.session.SetProject(r.projectOf(step))
	if resource := step.Sealed.Claim.Resource; resource != nil && r.restates() && request.Action == schemas.Converge && step.Verb == schemas.Sets {
		request.Resource = &schemas.Resource{ResourceName: *resource, Replays: true}
	}
	return r.send(ctx, request, step.Sudo())
}

func (r *replayer) projectOf(step state.Step) string {
	if own := r.session.Project(); slices.Contains(step.Projects(), own) || step.Job.Run.Project == "" {
		return own
	}
	return step.Job.Run.Project
}

// errContentNotKept is the failure of a step that would make an empty file in the place of one that had content.
var errContentNotKept = schemas.Failf(schemas.CodeNotFound, "left out: the history does not keep its content, which was not managed")

// perform does a step, and leaves its file or directory no more open than it was.
func (r *replayer) perform(ctx context.Context, action schemas.Action, step state.Step, trigger bool) (broker.Result, error) {
	if step.Node == nil {
		return r.repeat(ctx, action, step, trigger)
	}
	fix, failure, err := r.inspectOwner(ctx, step)
	if failure != nil || err != nil {
		return broker.Result{Failure: failure}, err
	}
	if fix.missing && step.UnmanagedContent {
		return broker.Result{Failure: errContentNotKept}, nil
	}
	step, first := fix.applyTo(step)
	var prepared broker.Result
	if first != nil {
		prepared, err = r.submit(ctx, step, broker.Request{Action: action, Spec: first, Restates: true})
		if prepared.Failure != nil || err != nil {
			return prepared, err
		}
	}
	result, err := r.repeat(ctx, action, step, trigger)
	if prepared.Status == schemas.Changed {
		result.Status = schemas.Changed
	}
	result.Drift = slices.Concat(prepared.Drift, lists.Without(result.Drift, prepared.Drift))
	if len(fix.lost) > 0 && result.Failure == nil {
		r.report.add(stepMissing, step, "replayed without "+strings.Join(fix.lost, " and ")+", whose name the history does not keep")
	}
	return result, err
}

// repeat sends the spec that the history keeps.
func (r *replayer) repeat(ctx context.Context, action schemas.Action, step state.Step, trigger bool) (broker.Result, error) {
	kept, err := Recall(ctx, r.log, step, trigger)
	if err != nil {
		return broker.Result{Failure: schemas.AsFailure(err)}, ctx.Err()
	}
	return r.submit(ctx, step, broker.Request{Action: action, Kept: kept, Restates: r.restates(), Sensitive: step.Sealed.Claim.Sensitive})
}
