package file

import (
	"cmp"
	"context"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file/internal/mirror"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// examine audits a name beneath dir, or all of them with ".".
func examine(ctx context.Context, host jobs.Host, dir, top string, wanted kinds.Enforcement, others map[string]jobs.PathUse) (_ *mirror.Audit, err error) {
	goal := mirror.Goal{Path: dir, EntryModes: wanted.EntryModes, Exclude: wanted.Exclude, Others: others}
	if goal.UID, goal.GID, err = idsOf(ctx, host, wanted.Ownership); err != nil {
		return nil, err
	}
	return mirror.Examine(ctx, host, goal, top)
}

// examineDir leaves the entries of the directory's own tree to that.
func examineDir(ctx context.Context, job jobs.Job, spec kinds.Dir, found kinds.DirState) (*mirror.Audit, error) {
	root := cmp.Or(found.LinkedTo, spec.Key())
	uses, err := job.Managed.Paths(ctx, root, kinds.DirRecord)
	if err != nil {
		return nil, err
	}
	others := usesBeneath(root, uses)
	if survey, has := found.Survey.(*mirror.Survey); has {
		for _, name := range survey.Names() {
			others[name] = jobs.PathUse{Spared: jobs.Spared{Mode: true, Owner: true, Beneath: others[name].Spared.Beneath}}
		}
	}
	return examine(ctx, job, spec.Key(), ".", spec.Enforcement(), others)
}

// obeyEnforcer does at once to what a job has made, at top and beneath it, what a directory with enforce_ownership would do in the next apply.
func obeyEnforcer(ctx context.Context, job jobs.Job, top string) error {
	enforcer := job.Managed.Enforcer(top)
	if enforcer == nil {
		return nil
	}
	uses, err := enforcer.Paths(ctx)
	if err != nil {
		return err
	}
	if _, err := resolve(ctx, job, enforcer.Ownership); err != nil {
		return jobs.About(enforcer.Dir, err)
	}
	audit, err := examine(ctx, job, enforcer.Dir, nameBeneath(enforcer.Dir, top), enforcer.Enforcement, usesBeneath(enforcer.Dir, uses))
	if err == nil {
		err = audit.Enforce(ctx, job)
	}
	return jobs.About(enforcer.Dir, err)
}

func nameBeneath(dir, at string) string { return cmp.Or(strings.TrimPrefix(at[len(dir):], "/"), ".") }

// ownershipOf adds, for a new file, what a directory with enforce_ownership wants. So it is never there without that.
func ownershipOf(job jobs.Job, spec kinds.File, found kinds.Node) kinds.Ownership {
	own, at := spec.Ownership, cmp.Or(found.LinkedTo, spec.Path.Clean())
	if found.Type != schemas.Missing {
		return own
	}
	enforcer := job.Managed.Enforcer(at)
	if enforcer == nil || enforcer.Exclude.Cover(nameBeneath(enforcer.Dir, at)) {
		return own
	}
	inherited := enforcer.Ownership
	if own.NamesAccount() {
		inherited = own
	}
	inherited.Mode = enforcer.ModeOf(schemas.Regular).Then(own.Mode, false)
	return inherited
}
