package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const (
	// probePause is between looks at a host that is rebooting.
	probePause = 500 * time.Millisecond
	// refusalPause follows a refused login, as hosts give while they start. OpenSSH bans a source that tries faster.
	refusalPause = 6 * time.Second
	// probePatience bounds one look, since a host that goes down need not close its connections.
	probePatience = 30 * time.Second
)

func isReboot(job *schemas.Job) bool {
	return job.Kind == kinds.Reboot{}.Kind() && job.Action == schemas.Converge
}

// reboot is a job that has its machine to itself. Its claim records which boot is to end,
// and the host ends no other: that is what lets every step be repeated, by this worker or the next.
type reboot struct {
	*execution
	spec kinds.Reboot
	// asked says that the host has agreed to reboot, and tried that it may have been asked.
	asked, tried bool
	// news is the last that was learnt of the host, for the error at the timeout.
	news *schemas.Failure
}

func (e *execution) reboot(ctx context.Context, spec kinds.Reboot) error {
	if isLocal(e.delivery.Job.Target) {
		return errOwnMachine
	}
	r := &reboot{execution: e, spec: spec, news: schemas.Failf(schemas.CodeTimeout, "it has not gone down")}
	timeout := cmp.Or(time.Duration(e.delivery.Job.Timeout), kinds.DefaultRebootTimeout)
	patient, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if due, err := r.record(patient, nil); err != nil || !due {
		if err == nil {
			r.report.Before = kinds.RebootState{}
		}
		return err
	}
	if err := r.settleBoot(patient); err != nil {
		return err
	}
	e.seat.leave()
	// No connection from before is of any use, whoever it logged in as.
	defer e.hosts.endLogins(e.machine)
	err := r.await(patient)
	if err == nil {
		_, err = r.record(ctx, &r.report)
	}
	switch {
	case err == nil || patient.Err() == nil:
		return err
	case ctx.Err() != nil:
		return schemas.Failf(schemas.CodeCanceled, "canceled; the host may be rebooting")
	}
	return schemas.Failf(schemas.CodeTimeout, "the host is not back from its reboot after %v: %s; check its console, or raise timeout if it needs longer",
		timeout, r.news.Message).WithDetail(r.news.Detail)
}

// record enters the reboot in the host's record or, with its report, settles it there.
func (r *reboot) record(ctx context.Context, report *jobs.Report) (due bool, err error) {
	if r.resource == nil || report == nil && r.delivery.Inherited() != nil {
		return true, nil
	}
	for range maxBreaks {
		var conn connection
		if conn, err = r.connect(ctx); err != nil {
			return false, err
		}
		r.visit.arrive()
		r.machine = conn.identity
		recorded := conn.machine.HostSince(r.since, r.delivery.Job.Target.Sudo, r.passwordFor(conn)).Record(r.origin())
		due, err = recorded.Act(ctx, r.spec, report)
		if r.noteStanding(recorded.Standing); isBreak(err) {
			conn.distrust()
		}
		if conn.release(); !isBreak(err) {
			break
		}
	}
	return due, err
}

var errOwnMachine = schemas.Failf(schemas.CodeForbidden,
	"this is the machine that runs Terraform, which a reboot would end in the middle of the apply; reboot it afterwards, or from another machine")

// settleBoot claims the job, or learns from the claim of another worker.
func (r *reboot) settleBoot(ctx context.Context) error {
	for r.delivery.Inherited() == nil {
		found, err := r.firstLook(ctx)
		if err != nil {
			return err
		}
		if !r.queue.Shared() && found.Boot == ownBoot() {
			return errOwnMachine
		}
		r.spec.Boot = cmp.Or(r.spec.Boot, found.Boot)
		r.report = jobs.Report{Before: kinds.RebootState{Boot: r.spec.Boot}, Drift: []string{"not rebooted"}}
		if err = r.reconsider(); err == nil {
			err = r.claim(r.report, true)
		}
		if errors.Is(err, broker.ErrOutOfTouch) {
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
	r.spec.Boot, r.tried, r.report.Before = before.Boot, true, before
	r.machine = r.boundMachine()
	return nil
}

// firstLook allows for a pooled connection that has outlived its host.
func (r *reboot) firstLook(ctx context.Context) (found kinds.RebootState, err error) {
	for range maxBreaks {
		if found, err = r.step(ctx, schemas.Observe); !isBreak(err) {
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
			r.news = schemas.AsFailure(err)
		case found.Boot != r.spec.Boot && !found.Starting:
			r.report.After, r.report.Changed = found, true
			return nil
		case found.Boot != r.spec.Boot:
			r.news = schemas.Failf(schemas.CodeTimeout, "it answers, but its services are still starting")
		case !r.asked:
			if err := r.ask(ctx); err != nil {
				return err
			}
		}
		pause := probePause
		if schemas.HasCode(err, schemas.CodeLogin) || schemas.HasCode(err, schemas.CodeSudo) {
			pause = refusalPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ask fails only if the host has certainly declined. One that is on its way down may say no to a second request.
func (r *reboot) ask(ctx context.Context) error {
	_, err := r.step(ctx, schemas.Converge)
	if err != nil && !r.tried && !isBreak(err) && !schemas.HasCode(err, schemas.CodeConflict) {
		return err
	}
	if r.asked, r.tried = err == nil, true; err != nil {
		r.news = schemas.AsFailure(err)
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
	r.visit.arrive()
	defer conn.release()
	r.machine = conn.identity
	host := conn.machine.HostSince(r.since, r.delivery.Job.Target.Sudo, r.passwordFor(conn))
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
	bounded, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	report, err := r.kind.Do(bounded, jobs.Job{Host: host}, action, r.spec)
	if err != nil && ctx.Err() == nil && bounded.Err() != nil {
		err = schemas.Failf(schemas.CodeLost, "the host has stopped answering")
	}
	if err != nil {
		conn.distrust()
	}
	found, _ = report.Before.(kinds.RebootState)
	return found, err
}

// ownBoot is this machine's boot, as a host would name it. It is empty but on Linux.
func ownBoot() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	status, _ := os.ReadFile("/proc/1/stat")
	const startTime = 19 // Counted from the field after the program's name.
	fields := strings.Fields(string(status[strings.LastIndexByte(string(status), ')')+1:]))
	if len(fields) <= startTime {
		return ""
	}
	return strings.TrimSpace(string(id)) + "/" + fields[startTime]
}
