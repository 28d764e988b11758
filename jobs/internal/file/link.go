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
	target, err := jobs.Must(ctx, job.Query, "read it", jobs.Script(`link=%s; [ ! -L "$link" ] || readlink -n "$link"`, at))
	if err != nil || target != "" {
		return kinds.LinkState{Type: schemas.Symlink, Target: target}, err
	}
	// The test above also says no where it may not look.
	entry, err := job.Inspect(ctx, at, jobs.Want{})
	return kinds.LinkState{Type: entry.Type}, err
}

const onlyLinkScript = `link=%s
[ -L "$link" ] || [ ! -e "$link" ] || exit 91
`

// swapLinkScript names the directory as mv's destination. Given the old link, mv would follow it into
// a directory, and only GNU's can be told not to. BusyBox's balks at a link that loops, which no reader can miss.
const swapLinkScript = `staged=%s target=%s
ln -s -- "$target" "$staged" || exit
mv -f "$staged" "${link%%/*}/" ||
	{ [ -L "$staged" ] && [ -L "$link" ] && [ ! -e "$link" ] && rm "$link" && mv "$staged" "${link%%/*}/"; } || exit
sync "${link%%/*}/" 2>/dev/null || :`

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
	return jobs.MustChange(ctx, job, "create it", onlyLink+jobs.Script(swapLinkScript, path.Join(stage, path.Base(at)), string(spec.Target)))
}
