package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Job is a host together with what the queue gives to one job.
type Job struct {
	Host
	// Attachment opens the job's attachment from its start. It is nil if there is none.
	Attachment func(ctx context.Context) (io.ReadCloser, error)
	// Record adds a command's output to the log, sealed unless the job says otherwise. Except in a
	// kind that RunsOnce it masks the spec's secrets, so each call must have whole lines.
	Record func(stream schemas.Stream, data []byte)
	// Managed knows the things of other resources.
	Managed Managed
	// Undoing says that the spec is an undo from the host's record.
	Undoing bool
	// Batch is nil unless the job has taken locks. See Save and Drafted.
	Batch Batch
	// Regroups, if set, is told of each user whose ids or groups the job is about to change, so that later jobs log in anew.
	Regroups func(user string)
	// Claim, if set, is called between a converge's first look and its change, and may forbid that.
	Claim func(found Report, due bool) error
	// FirstFound, if set, returns the state that the job's first attempt found, on whichever worker, or nil. It is
	// for a step that no look shows to be due, and is of use after Claim. The state may lack its secret fields.
	FirstFound func() json.RawMessage
	// Forgo is set if an earlier attempt at the job may have started its command. It keeps the command
	// from starting now, and reports whether it certainly never has. If not, Run reports on that start.
	Forgo func(ctx context.Context) (unstarted bool, err error)
	// Unjournaled is set beside Forgo. It runs commands that change nothing, and so may be repeated.
	Unjournaled Host

	// labeled collects the paths of ExpectLabels, during a look.
	labeled *[]string
}

// Report is what a job found and did. It is meaningful beside an error too.
type Report struct {
	// Before is the state that was found, and nil if the job did not get that far.
	// After is nil unless the job went on to change something.
	Before, After any
	Drift         []schemas.Drift
	Changed       bool
}

// Kind is a registered kind, with its spec and state types erased.
type Kind struct {
	Name string
	// RunsOnce marks a kind that runs a user's command. Its jobs are claimed
	// whatever their action. They may call Run once, and that command never starts twice.
	RunsOnce bool
	// Edits marks a kind whose specs are a schemas.Editor.
	Edits bool
	// Decode reads and validates a spec of this kind.
	Decode func(encoded []byte) (schemas.Spec, error)

	do func(ctx context.Context, job Job, action schemas.Action, spec schemas.Spec) (Report, error)
}

// Do carries out an action on a spec from Decode. For a converge, the caller holds the spec's locks.
func (k Kind) Do(ctx context.Context, job Job, action schemas.Action, spec schemas.Spec) (Report, error) {
	if job.Managed == nil {
		job.Managed = unmanaged{}
	}
	report, err := k.do(ctx, job, action, spec)
	if job.Batch != nil {
		err = cmp.Or(job.Batch.Settle(ctx), err) // What the job has found holds only then.
	}
	return report, explainPermission(ctx, job, err)
}

// Steps is Do for a Custom kind that leaves its steps to this one, which it has made for the job.
func (k Kind) Steps(ctx context.Context, job Job, action schemas.Action, spec schemas.Spec) (Report, error) {
	return k.do(ctx, job, action, spec)
}

// Custom defines a kind that does all its steps itself.
func Custom[Spec schemas.Spec](do func(context.Context, Job, schemas.Action, Spec) (Report, error)) Kind {
	var zero Spec
	_, edits := schemas.Spec(zero).(schemas.Editor)
	return Kind{
		Name: zero.Kind(), Edits: edits,
		Decode: func(encoded []byte) (schemas.Spec, error) {
			var spec Spec
			decoder := json.NewDecoder(bytes.NewReader(encoded))
			// Ignoring a field from a newer release would do less than was asked, silently.
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&spec); err != nil {
				return nil, schemas.Failf(schemas.CodeInvalid, "malformed %s spec: %v", zero.Kind(), err)
			}
			return spec, field.Validate(spec)
		},
		do: func(ctx context.Context, job Job, action schemas.Action, erased schemas.Spec) (Report, error) {
			spec, ok := erased.(Spec)
			if !ok {
				return Report{}, schemas.Failf(schemas.CodeInvalid, "a %s spec was given to a %s job", erased.Kind(), zero.Kind())
			}
			return do(ctx, job, action, spec)
		},
	}
}

// Convergent defines a kind by its two functions. converge is called only when
// something differs, and must leave nothing that does. The labels that observe expects are seen to here.
func Convergent[Spec schemas.Spec, State any](
	observe func(context.Context, Job, Spec) (State, error),
	converge func(context.Context, Job, Spec, State) error,
) Kind {
	return Custom(func(ctx context.Context, job Job, action schemas.Action, spec Spec) (Report, error) {
		before, labeled, err := look(ctx, job, spec, observe)
		if err != nil {
			return Report{}, err
		}
		report := Report{Before: before, Drift: catalog.Drift(spec, before)}
		differs := len(report.Drift) > 0 || schemas.IsForced(spec)
		mislabeled, err := job.Mislabeled(ctx, labeled...)
		if err != nil {
			return Report{}, err
		} else if mislabeled {
			report.Drift = append(report.Drift, schemas.DriftLabel)
		}
		due := differs || mislabeled
		if action == schemas.Converge && job.Claim != nil {
			err = job.Claim(report, due)
		}
		if action == schemas.Observe || !due || err != nil {
			return report, err
		}
		if differs {
			if err := converge(ctx, job, spec, before); err != nil {
				return report, err
			}
		}
		report.Changed = true
		after, labeled, err := look(ctx, job, spec, observe)
		if err == nil {
			err = job.Relabel(ctx, labeled...)
		}
		if err != nil {
			return report, err
		}
		report.After = after
		if drift := catalog.Drift(spec, after); len(drift) > 0 {
			return report, schemas.Failf(schemas.CodeHost,
				"the change did not hold (%s); look for something else that manages it", schemas.JoinDrift(drift, ", "))
		}
		return report, nil
	})
}

// ReadOnly defines a kind that only answers a question.
func ReadOnly[Spec schemas.Spec, State any](observe func(context.Context, Job, Spec) (State, error)) Kind {
	return Custom(func(ctx context.Context, job Job, action schemas.Action, spec Spec) (Report, error) {
		if action != schemas.Observe {
			return Report{}, schemas.Failf(schemas.CodeInvalid, "a %s can only be observed", spec.Kind())
		}
		state, err := observe(ctx, job, spec)
		if err != nil {
			return Report{}, err
		}
		return Report{Before: state}, nil
	})
}

// Once defines a kind that runs a user's command, for the one action that it allows.
func Once[Spec schemas.Spec](allowed schemas.Action, run func(context.Context, Job, Spec) (Report, error)) Kind {
	kind := Custom(func(ctx context.Context, job Job, action schemas.Action, spec Spec) (Report, error) {
		if action != allowed {
			return Report{}, schemas.Failf(schemas.CodeInvalid, "the action of a %s job must be %s", spec.Kind(), allowed)
		}
		return run(ctx, job, spec)
	})
	kind.RunsOnce = true
	return kind
}

// Stepped defines a kind whose converge spans connections, and so is led by the worker.
// It calls look, as an Observe, and begin, as a Converge, as often as it needs.
func Stepped[Spec schemas.Spec, State any](look func(context.Context, Job, Spec) (State, error), begin func(context.Context, Job, Spec) error) Kind {
	return Custom(func(ctx context.Context, job Job, action schemas.Action, spec Spec) (Report, error) {
		if action == schemas.Converge {
			return Report{}, begin(ctx, job, spec)
		}
		return ReadOnly(look).do(ctx, job, action, spec)
	})
}

// Annotating is Convergent for a kind whose converge may learn something that no later look can see, such as what the
// user is to be warned of. It returns a function that adds this to the final state.
func Annotating[Spec schemas.Spec, State any](
	observe func(context.Context, Job, Spec) (State, error),
	converge func(context.Context, Job, Spec, State) (annotate func(*State), err error),
) Kind {
	return Custom(func(ctx context.Context, job Job, action schemas.Action, spec Spec) (Report, error) {
		var annotate func(*State)
		report, err := Convergent(observe, func(ctx context.Context, job Job, spec Spec, found State) (err error) {
			annotate, err = converge(ctx, job, spec, found)
			return err
		}).do(ctx, job, action, spec)
		if after, looked := report.After.(State); looked && annotate != nil {
			annotate(&after)
			report.After = after
		}
		return report, err
	})
}
