package file

import (
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Link runs a kinds.Link.
var Link = jobs.Convergent(observeLink, convergeLink)

func observeLink(ctx context.Context, job jobs.Job, spec kinds.Link) (kinds.LinkState, error) {
	at := spec.Path.Clean()
	target, err := job.ReadLink(ctx, at)
	if err != nil || target != "" {
		job.ExpectLabels(spec.Ensure, at)
		return kinds.LinkState{Type: schemas.Symlink, Target: target}, err
	}
	// ReadLink also says no where it may not look.
	entry, err := job.Inspect(ctx, at, jobs.Want{})
	return kinds.LinkState{Type: entry.Type}, err
}

func convergeLink(ctx context.Context, job jobs.Job, spec kinds.Link, found kinds.LinkState) error {
	at := spec.Path.Clean()
	switch {
	case spec.AsFound:
		return errAsFound
	case found.Type != schemas.Missing && found.Type != schemas.Symlink:
		return wrongType(found.Type, schemas.Symlink)
	case spec.Ensure == schemas.Absent:
		output, err := job.RemoveLink(ctx, at)
		return jobs.Changed("delete it", output, err)
	}
	output, err := job.WriteLink(ctx, at, string(spec.Target))
	return explainCreation(ctx, job, at, "create it first", jobs.Changed("create it", output, err))
}
