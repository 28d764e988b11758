package files

import (
	"cmp"
	"context"
	"io"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// Reserve is jobs.Host's Reserve.
func (v *View) Reserve(ctx context.Context, file string) (string, error) {
	file = cleanPath(file)
	stage := v.stageOf(file)
	if v.holds(stage) {
		return stage, nil
	}
	v.Invalidate()
	if err := v.retryWhileBusy(ctx, func() error { return v.tryInPlace(ctx, file) }); err != nil {
		return "", err
	}
	if err := v.confirm(); err != nil {
		v.release(stage)
		return "", err
	}
	return stage, nil
}

// Stage is jobs.Host's Stage.
func (v *View) Stage(ctx context.Context, file, script string, input io.Reader) (string, jobs.Output, error) {
	stage, err := v.Reserve(ctx, file)
	if err != nil {
		return "", jobs.Output{}, err
	}
	script = jobs.Script("cd %s && (eval %s); ended=$?; [ -d %s ] || exit 90; exit $ended", stage, script, stage)
	output, err := v.shell.Feed(ctx, script, input, v.uploadGuard(jobs.Script("du -sk %s", stage)))
	if output.ExitCode == exitLost {
		err = cmp.Or(err, shell.ErrLockLost)
	}
	return stage, output, err
}

// Release is jobs.Host's Release.
func (v *View) Release(file string) {
	if stage := v.stageOf(cleanPath(file)); v.holds(stage) {
		v.release(stage)
	}
}
