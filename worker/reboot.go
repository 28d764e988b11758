package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// probePause is between looks at a host that is rebooting.
	probePause = 500 * time.Millisecond
	// refusalPause follows a refused login, as hosts give while they start. OpenSSH bans a source that tries faster.
	refusalPause = 6 * time.Second
	// probeTimeout bounds one look, since a host that goes down need not close its connections.
	probeTimeout = 30 * time.Second
)

func isReboot(job *schemas.Job) bool {
	return job.Kind == kinds.Reboot{}.Kind() && job.Action == schemas.Converge
}

// reboot is a job that has its machine to itself. Its claim records which boot is to end,
// and the host ends no other: that is what lets every step be repeated, by this worker or the next.
type reboot struct {
	*execution
	spec kinds.Reboot
	// accepted says that the host has agreed to reboot, and requested that it may have been asked.
	accepted, requested bool
	// lastFailure is the last that was learnt of the host, for the error at the timeout.
	lastFailure *schemas.Failure
}

func (e *execution) reboot(ctx context.Context, spec kinds.Reboot) error {
	if isLocal(e.delivery.Job.Target) {
		return errOwnMachine
	}
	r := &reboot{execution: e, spec: spec, lastFailure: schemas.Failf(schemas.CodeTimeout, "it has not gone down")}
	timeout := cmp.Or(time.Duration(e.delivery.Job.Timeout), kinds.DefaultRebootTimeout)
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if due, err := r.record(bounded, nil); err != nil || !due {
		if err == nil {
			r.report.Before = kinds.RebootState{}
		}
		return err
	}
	if needed, err := r.isNeeded(bounded); err != nil || !needed {
		if err == nil {
			r.report.Before = kinds.RebootState{}
			_, err = r.record(ctx, &r.report)
		}
		return err
	}
	if err := r.claimBoot(bounded); err != nil {
		return err
	}
	e.slot.Release()
	// No connection from before is of any use, whoever it logged in as.
	defer e.hosts.endLogins(e.machine)
	err := r.await(bounded)
	if err == nil {
		_, err = r.record(ctx, &r.report)
	}
	switch {
	case err == nil || bounded.Err() == nil:
		return err
	case ctx.Err() != nil:
		return schemas.Failf(schemas.CodeCanceled, "canceled; the host may be rebooting")
	}
	return schemas.Failf(schemas.CodeTimeout, "the host is not back from its reboot after %v: %s; check its console, or raise timeout if it needs longer",
		timeout, r.lastFailure.Message).WithDetail(r.lastFailure.Detail)
}

// record enters the reboot in the host's record or, with its report, settles it there.
func (r *reboot) record(ctx context.Context, report *jobs.Report) (due bool, err error) {
	if r.resource == nil || report == nil && r.delivery.Inherited() != nil {
		return true, nil
	}
	for range maxDisconnects {
		var conn connection
		if conn, err = r.connect(ctx); err != nil {
			return false, err
		}
		r.reservation.Connected()
		r.machine = conn.identity
		recorded := r.hostOn(conn).Record(r.origin())
		due, err = recorded.Act(ctx, r.spec, report)
		r.noteStanding(recorded.Standing)
		if isDisconnect(err) {
			conn.retire()
		}
		conn.release()
		if !isDisconnect(err) {
			break
		}
	}
	return due, err
}

// isNeeded asks only_if, unless another worker has done so.
func (r *reboot) isNeeded(ctx context.Context) (bool, error) {
	condition := r.spec.Condition()
	if condition == nil || r.delivery.Inherited() != nil {
		return true, nil
	}
	conn, err := r.connect(ctx)
	if err != nil {
		return false, err
	}
	r.reservation.Connected()
	defer conn.release()
	r.machine = conn.identity
	report, err := r.kinds[condition.Kind()].Do(ctx, jobs.Job{Host: r.hostOn(conn)}, schemas.Observe, condition)
	return len(report.Drift) > 0, err
}

var errOwnMachine = schemas.Failf(schemas.CodeForbidden,
	"this is the machine that runs Terraform, which a reboot would end in the middle of the apply; reboot it afterwards, or from another machine")

// claimBoot claims the job, or learns from the claim of another worker.
func (r *reboot) claimBoot(ctx context.Context) error {
	for r.delivery.Inherited() == nil {
		found, err := r.observeFirst(ctx)
		if err != nil {
			return err
		}
		if !r.queue.Shared() && found.Boot == broker.ProcessStart(1) {
			return errOwnMachine
		}
		r.spec.Boot = cmp.Or(r.spec.Boot, found.Boot)
		r.report = jobs.Report{Before: kinds.RebootState{Boot: r.spec.Boot}, Drift: []schemas.Drift{schemas.DriftReboot}}
		if err = r.recheck(); err == nil {
			err = r.claim(r.report, true)
		}
		if errors.Is(err, broker.ErrClaimTimeout) {
			if err = r.start(); err == nil {
				continue
			}
		}
		if err != nil || r.delivery.Inherited() == nil {
			return err
		}
	}
	var before kinds.RebootState
	if finding := r.delivery.Inherited().Finding; finding == nil || json.Unmarshal(finding.Before, &before) != nil || before.Boot == "" {
		return schemas.Failf(schemas.CodeUnknown, "the reboot was started before and is not repeated; check the host to learn how it ended")
	}
	r.spec.Boot, r.requested, r.report.Before = before.Boot, true, before
	r.machine = r.boundMachine()
	return nil
}

// observeFirst allows for a pooled connection that has outlived its host.
func (r *reboot) observeFirst(ctx context.Context) (found kinds.RebootState, err error) {
	for range maxDisconnects {
		if found, err = r.step(ctx, schemas.Observe); !isDisconnect(err) {
			break
		}
	}
	return found, err
}

// await has the host reboot, and returns when it is back.
func (r *reboot) await(ctx context.Context) error {
	for {
		r.since = time.Now()
		found, err := r.step(ctx, schemas.Observe)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case schemas.HasCode(err, schemas.CodeHostKey):
			return err
		case err != nil:
			r.lastFailure = schemas.AsFailure(err)
		case found.Boot != r.spec.Boot && !found.Starting:
			r.report.After, r.report.Changed = found, true
			return nil
		case found.Boot != r.spec.Boot:
			r.lastFailure = schemas.Failf(schemas.CodeTimeout, "it answers, but its services are still starting")
		case !r.accepted:
			if err := r.request(ctx); err != nil {
				return err
			}
		}
		pause := probePause
		if schemas.HasCode(err, schemas.CodeLogin) || schemas.HasCode(err, schemas.CodeSudo) {
			pause = refusalPause
		}
		if !wait.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// request fails only if the host has certainly declined. One that is on its way down may say no to a second request.
func (r *reboot) request(ctx context.Context) error {
	_, err := r.step(ctx, schemas.Converge)
	if err != nil && !r.requested && !isDisconnect(err) && !schemas.HasCode(err, schemas.CodeConflict) {
		return err
	}
	r.accepted, r.requested = err == nil, true
	if err != nil {
		r.lastFailure = schemas.AsFailure(err)
	}
	return nil
}

// step runs one half of the kind, over whichever connection there is now.
func (r *reboot) step(ctx context.Context, action schemas.Action) (found kinds.RebootState, err error) {
	r.delivery.Await(schemas.Connecting)
	conn, err := r.connect(ctx)
	if err != nil {
		return found, err
	}
	r.reservation.Connected()
	defer conn.release()
	r.machine = conn.identity
	host := r.hostOn(conn)
	if action == schemas.Converge {
		if r.queue.Shared() {
			host.SetFence(r.fence())
		}
		r.delivery.Await(schemas.Locking)
		unlock, err := host.Lock(ctx, r.spec.Locks())
		if err != nil {
			return found, err
		}
		defer unlock()
	}
	bounded, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	report, err := r.kind.Do(bounded, jobs.Job{Host: host}, action, r.spec)
	if err != nil && ctx.Err() == nil && bounded.Err() != nil {
		err = schemas.Failf(schemas.CodeLost, "the host has stopped answering")
	}
	if err != nil {
		conn.retire()
	}
	found, _ = report.Before.(kinds.RebootState)
	return found, err
}

// awaitHostLock waits out a reboot of the job's machine or, for a reboot, the jobs that are at work there.
func (e *execution) awaitHostLock(ctx context.Context) error {
	target, waited := e.delivery.Job.Target, false
	if isLocal(target) {
		return nil
	}
	// Connecting will say what is wrong with a target that has no place.
	place, _ := e.hosts.pool.Destination(ctx, target, e.access.SSH)
	err := e.ticket.Acquire(ctx, place, func() {
		waited = true
		e.slot.Release()
		e.delivery.Await(schemas.Connecting)
	})
	if waited {
		e.since = time.Now() // What was learnt of the host before holds no longer.
		e.slot.Acquire(ctx)
	}
	return err
}
