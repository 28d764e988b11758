package file

import (
	"context"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Link runs a kinds.Link.
var Link = jobs.Convergent(observeLink, convergeLink)

func observeLink(ctx context.Context, job jobs.Job, spec kinds.Link) (kinds.LinkState, error) {
	at := spec.Path.Clean()
	target, err := jobs.ReadLink(ctx, job, at)
	if err != nil || target != "" {
		return kinds.LinkState{Type: schemas.Symlink, Target: target}, err
	}
	// ReadLink also says no where it may not look.
	entry, err := job.Inspect(ctx, at, jobs.Want{})
	return kinds.LinkState{Type: entry.Type}, err
}

const onlyLinkScript = `link=%s
[ -L "$link" ] || [ ! -e "$link" ] || exit 91
`

func convergeLink(ctx context.Context, job jobs.Job, spec kinds.Link, found kinds.LinkState) error {
	at := spec.Path.Clean()
	onlyLink := jobs.Script(onlyLinkScript, at)
	switch {
	case spec.AsFound:
		return errAsFound
	case found.Type != schemas.Missing && found.Type != schemas.Symlink:
		return wrongType(found.Type, schemas.Symlink)
	case spec.Ensure == schemas.Absent:
		return jobs.MustChange(ctx, job, "delete it", onlyLink+`rm -f "$link"`)
	}
	stage, err := job.Reserve(ctx, at)
	if err != nil {
		return explainCreation(ctx, job, at, "create it first", err)
	}
	create := jobs.Script("ln -s -- %s %s || exit\n", string(spec.Target), path.Join(stage, path.Base(at)))
	return jobs.MustChange(ctx, job, "create it", onlyLink+create+jobs.SwapScript(stage, at))
}
