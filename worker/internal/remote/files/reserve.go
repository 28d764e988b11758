package files

import (
	"context"
	"errors"

	"terraform.local/tfsystem/jobs"
)

// LockLinks is Lock for the paths themselves, where they are links.
func (v *View) LockLinks(ctx context.Context, paths []string) error {
	return v.lock(ctx, paths, v.tryInPlace)
}

// Reserve is jobs.Host's Reserve.
func (v *View) Reserve(ctx context.Context, file string) (string, error) {
	file = tidy(file)
	stage := v.stageOf(file)
	if v.holds(stage) {
		return stage, nil
	}
	v.Forget()
	err := v.contend(ctx, func() error { return v.tryInPlace(ctx, file) })
	if unlockable, is := errors.AsType[unlockableError](err); is {
		return "", unlockable.error
	}
	if err != nil {
		return "", err
	}
	return stage, v.confirm()
}

// tryInPlace makes one attempt at the lock of file, whatever is there.
func (v *View) tryInPlace(ctx context.Context, file string) error {
	stage := v.stageOf(file)
	outputs, err := v.shell.Exchange(ctx, jobs.Script("tf_lock %s", stage))
	if err != nil && ctx.Err() != nil {
		v.leave(stage)
		return ctx.Err()
	}
	if err == nil {
		err = lockError(file, outputs[0])
	}
	if err == nil {
		v.keep(stage)
	}
	return err
}
