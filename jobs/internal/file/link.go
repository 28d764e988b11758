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
	case found.Type == schemas.Regular && spec.Ensure != schemas.Absent && !spec.Force:
		return schemas.Failf(schemas.CodeHost, "is a file, not a link; move it away, or set force = true to replace it")
	case found.Type == schemas.Regular && spec.Ensure != schemas.Absent:
		if err := replaceFile(ctx, job, at, string(spec.Target)); err != nil {
			return err
		}
		return obeyEnforcer(ctx, job, at)
	case found.Type != schemas.Missing && found.Type != schemas.Symlink:
		return wrongType(found.Type, schemas.Symlink)
	case spec.Ensure == schemas.Absent:
		output, err := job.RemoveLink(ctx, at)
		return jobs.Changed("delete it", output, err)
	}
	output, err := job.WriteLink(ctx, at, string(spec.Target))
	if err := jobs.Changed("create it", output, err); err != nil {
		return explainCreation(ctx, job, at, "create it first", err)
	}
	return obeyEnforcer(ctx, job, at)
}

const replaceScript = `file=%s
[ -f "$file" ] && [ ! -L "$file" ] || exit 91
ln -s -- %s %s || exit
`

// replaceFile puts a link in its place, in one step.
func replaceFile(ctx context.Context, host jobs.Host, at, target string) error {
	leadsTo := target
	if !path.IsAbs(target) {
		leadsTo = path.Dir(at) + "/" + target
	}
	file, err := host.Resolve(ctx, at)
	if err != nil {
		return err
	}
	// A target that cannot be resolved is not the file.
	if end, err := host.Resolve(ctx, leadsTo); err == nil && path.Clean(end) == path.Clean(file) {
		return schemas.Failf(schemas.CodeHost, "target leads to the very file that the link would replace; correct target")
	}
	stage, err := host.Reserve(ctx, at)
	if err != nil {
		return err
	}
	return jobs.MustChange(ctx, host, "replace the file", jobs.Script(replaceScript, at, target, path.Join(stage, path.Base(at)))+jobs.SwapScript(stage, at))
}
