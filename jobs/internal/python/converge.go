package python

import (
	"cmp"
	"context"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// environment is one Python environment during a job.
type environment struct {
	job   jobs.Job
	spec  kinds.PythonPackages
	found kinds.PythonState
	// user is the account of spec.User.
	user jobs.UserEntry
}

func converge(ctx context.Context, job jobs.Job, spec kinds.PythonPackages, found kinds.PythonState) error {
	e := &environment{job: job, spec: spec, found: found}
	switch exists, err := e.findUser(ctx); {
	case err != nil:
		return err
	case !exists && spec.Dismantle:
		job.Managed.Leave("its user no longer exists")
		return nil
	case !exists:
		return jobs.Users.NotFound(string(spec.User))
	case found.Unread:
		_, unread, err := e.readRequirements(ctx)
		return cmp.Or(err, unread, jobs.ErrChanged)
	}
	if spec.Ensure == schemas.Absent {
		return e.remove(ctx)
	}
	if found.Virtualenv == kinds.VirtualenvForeign {
		return schemas.Failf(schemas.CodeHost, "%s holds files and is not a virtualenv; choose a path that is new or an empty directory", spec.Root())
	}
	err := e.add(ctx)
	if err != nil && found.Virtualenv == kinds.VirtualenvMissing && ctx.Err() == nil {
		_ = e.dismantle(ctx, found.MissingFrom) // The first error is the one to report.
	}
	return err
}

func (e *environment) add(ctx context.Context) error {
	if err := e.prepare(ctx); err != nil {
		return err
	}
	// Installing comes first: if it fails, what was there still is.
	if err := e.install(ctx); err != nil || len(e.spec.Release) == 0 {
		return err
	}
	now, err := observe(ctx, e.job, e.spec)
	if err != nil {
		return err
	}
	return e.uninstall(ctx, e.spec.Unwanted(now))
}

func (e *environment) remove(ctx context.Context) error {
	if e.found.Virtualenv == kinds.VirtualenvForeign {
		return nil
	}
	leaving := e.spec.Unwanted(e.found)
	dismantle := e.spec.Dismantle && e.found.HoldsOnly(slices.Concat(leaving, e.spec.Dependencies))
	if dismantle {
		installed := lists.Filter(e.spec.Dependencies, e.found.Has)
		leaving = append(leaving, lists.Without(installed, leaving)...)
	}
	if len(leaving) > 0 {
		if err := e.prepare(ctx); err != nil {
			return err
		}
		if err := e.uninstall(ctx, leaving); err != nil {
			return err
		}
	}
	if !dismantle {
		return nil
	}
	return e.dismantle(ctx, string(e.spec.PruneTo))
}
