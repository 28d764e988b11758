package files

import (
	"cmp"
	"context"
	"io"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// Stage is jobs.Host's Stage.
func (v *View) Stage(ctx context.Context, file, script string, input io.Reader) (string, jobs.Output, error) {
	d := newDraft(tidy(file), jobs.Write{}, v.stageOf)
	if !v.holds(d.stage) {
		if err := v.insist(ctx, d); err != nil {
			return "", jobs.Output{}, err
		}
		if err := v.confirm(); err != nil {
			return "", jobs.Output{}, err
		}
	}
	script = jobs.Script("cd %s && (eval %s); ended=$?; [ -d %s ] || exit 90; exit $ended", d.stage, script, d.stage)
	output, err := v.shell.Feed(ctx, script, input, v.uploadGuard(jobs.Script("du -sk %s", d.stage)))
	if output.ExitCode == exitLost {
		err = cmp.Or(err, shell.ErrLockLost)
	}
	return d.stage, output, err
}
