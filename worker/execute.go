package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/record"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/batch"
	"terraform.local/tfsystem/worker/internal/remote"
	"terraform.local/tfsystem/worker/internal/remote/files"
	"terraform.local/tfsystem/worker/internal/schedule"
)

const (
	// A job gives up after this many conflicts, or disconnects.
	maxConflicts   = 10
	maxDisconnects = 4
	// retryPause grows with each failure.
	retryPause = 20 * time.Millisecond
)

// execution is one job on its way through its attempts.
type execution struct {
	delivery *broker.Delivery
	*worker
	slot        schedule.Slot
	reservation *schedule.Reservation
	ticket      *schedule.Ticket
	kind        jobs.Kind
	spec        schemas.Spec
	access      *schemas.Access
	mask        jobs.Mask
	// resource is nil unless the job goes through the host's record, and standing until it has.
	resource *schemas.Resource
	standing *schemas.Standing

	// The first attempt sets deadline, if the job has a timeout, and the first connection machine.
	deadline time.Time
	machine  schemas.Machine
	report   jobs.Report
	// interrupted says that report is from an attempt that may have changed something.
	interrupted bool
	// claimedOn is the state that the job had found when this worker first claimed it.
	claimedOn any
	// alone keeps the job out of batches.
	alone bool

	// The rest is for a shared queue. Nothing that was cached before since is used.
	since time.Time
	// checkedAt is when Start last let the job begin, and relocks how often it gave up its locks to ask again.
	checkedAt time.Time
	relocks   int
	claimed   bool
	// journal is set for a command.
	journal *journal
}

// work takes a job to its end.
func (w *worker) work(delivery *broker.Delivery, reservation *schedule.Reservation, ticket *schedule.Ticket) {
	e := &execution{worker: w, delivery: delivery, reservation: reservation, ticket: ticket, slot: schedule.Slot{Capacity: w.capacity}}
	if w.queue.Shared() {
		e.since = w.submitters.since(delivery.Job.Session)
	}
	e.slot.Acquire(delivery.Context())
	started := time.Now()
	ending := e.execute(started)
	e.slot.Release()
	ticket.Release()
	ended := delivery.Finish(ending)
	w.reportJob(delivery, ending, started, ended)
	if ended && e.journal != nil {
		e.journal.discard()
	}
}

func (e *execution) execute(started time.Time) (ending broker.Ending) {
	defer e.reservation.Connected()
	defer func() {
		// A crash would take with it the outcomes of all other jobs, and Terraform's record of them.
		if cause := recover(); cause != nil {
			ending.Err = schemas.Failf(schemas.CodeUnknown, "the job met a bug in the provider; check the host, and please report this").
				WithDetail(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		}
		ending.Err = e.mask.Failure(ending.Err)
		ending.Machine, ending.Duration, ending.Standing = e.machine, time.Since(started), e.standing
		ending.Before, ending.After, ending.Drift, ending.Changed = e.report.Before, e.report.After, e.report.Drift, e.report.Changed
	}()
	refusal := e.start()
	if refusal != nil && !e.inheritsJournal() {
		return broker.Ending{Err: refusal}
	}
	if err := e.prepare(); err != nil {
		return broker.Ending{Err: err}
	}
	if refusal == nil {
		refusal = e.awaitHostLock(e.delivery.Context())
	}
	if e.kind.RunsOnce && e.queue.Shared() {
		err := e.runOnce(refusal)
		return broker.Ending{Err: err, Whole: e.journal.final}
	}
	if refusal != nil {
		return broker.Ending{Err: refusal}
	}
	if spec, is := e.spec.(kinds.Reboot); is && isReboot(&e.delivery.Job) {
		return broker.Ending{Err: e.reboot(e.delivery.Context(), spec)}
	}
	return broker.Ending{Err: e.retry(e.delivery.Context())}
}

func (e *execution) prepare() (err error) {
	var known bool
	if e.kind, known = e.kinds[e.delivery.Job.Kind]; !known {
		return schemas.Failf(schemas.CodeInvalid, "this worker has no kind %q; upgrade it", e.delivery.Job.Kind)
	}
	if e.spec, err = e.delivery.Spec(e.decode); err != nil {
		return err
	}
	e.mask = jobs.MaskOf(e.spec, e.delivery.Secrecy())
	if e.resource, err = e.delivery.Resource(); err != nil {
		return err
	}
	e.access, err = e.delivery.Access()
	return err
}

// retry repeats the job while that is safe and may help.
func (e *execution) retry(ctx context.Context) error {
	for conflicts, disconnects := 0, 0; ; {
		err := e.attempt(ctx)
		switch {
		case errors.Is(err, broker.ErrClaimTimeout), errors.Is(err, errCheckExpired):
			if err := e.start(); err != nil {
				return err
			}
			continue
		case e.kind.RunsOnce && (e.journal == nil || e.journal.final):
			return err
		case schemas.HasCode(err, schemas.CodeConflict):
			conflicts++
			e.alone = true
		case isDisconnect(err):
			disconnects++
		default:
			return err
		}
		mostDisconnects := maxDisconnects
		if e.journal != nil && e.journal.sent {
			mostDisconnects = maxReattachments
		}
		if conflicts == maxConflicts || disconnects == mostDisconnects {
			return err
		}
		pause := retryPause * time.Duration(conflicts+min(disconnects*disconnects, maxDisconnects*maxDisconnects)*5)
		if !wait.Sleep(ctx, pause/2+rand.N(pause)) {
			return err
		}
	}
}

func isDisconnect(err error) bool {
	return schemas.HasCode(err, schemas.CodeLost) || schemas.HasCode(err, schemas.CodeUnknown)
}

func (e *execution) attempt(ctx context.Context) error {
	stopping := e.journal != nil && e.journal.closing && e.mustStop()
	if timeout := time.Duration(e.delivery.Job.Timeout); timeout > 0 && !stopping {
		if e.deadline.IsZero() {
			e.deadline = time.Now().Add(timeout)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, e.deadline)
		defer cancel()
	}
	e.delivery.Await(schemas.Connecting)
	conn, err := e.connect(ctx)
	if err != nil {
		if schemas.HasCode(err, schemas.CodeTimeout) {
			err = schemas.Failf(schemas.CodeUnreachable, "no answer within the timeout of %v", time.Duration(e.delivery.Job.Timeout))
		}
		return e.connectError(err)
	}
	e.reservation.Connected()
	defer e.reservation.Pass(conn.release)
	e.machine = conn.identity
	if err := e.recheck(); err != nil {
		return err
	}
	err = e.perform(ctx, conn)
	if isDisconnect(err) {
		conn.retire()
	}
	if waited, forLock := errors.AsType[*files.LockTimeout](err); forLock {
		return schemas.Failf(schemas.CodeTimeout, "timed out after %v %v; raise timeout, or delete that if no other job is at work there",
			time.Duration(e.delivery.Job.Timeout), waited)
	}
	if failure := schemas.AsFailure(err); err != nil && failure.Code == schemas.CodeTimeout && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return e.timedOut().WithDetail(failure.Detail)
	}
	return err
}

func (e *execution) timedOut() *schemas.Failure {
	if job := &e.delivery.Job; job.Step == schemas.StepCheck { // It tries again until then.
		return schemas.Failf(schemas.CodeTimeout, "did not pass within %v", time.Duration(job.Timeout).Round(time.Second))
	}
	return schemas.Failf(schemas.CodeTimeout, "timed out after %v; raise timeout if it needs longer", time.Duration(e.delivery.Job.Timeout))
}

func (e *execution) connect(ctx context.Context) (conn connection, err error) {
	target := e.delivery.Job.Target
	if machine := e.boundMachine(); machine != (schemas.Machine{}) {
		target.Known, target.KnownOnly = machine, true
	}
	if e.journal != nil && e.journal.sent {
		target.AwaitBoot = true // Only the host can say how the command ended.
	}
	if e.slot.ReleaseIfSlow(func() { conn, err = e.hosts.connect(ctx, e.since, target, e.access.SSH) }) && err == nil {
		e.slot.Acquire(ctx)
	}
	return conn, err
}

// connectError keeps "nothing ran" from being said of a job that was cut off in a change.
func (e *execution) connectError(err error) error {
	if !e.interrupted || schemas.HasCode(err, schemas.CodeCanceled) {
		return err
	}
	return schemas.Failf(schemas.CodeLost, "the connection broke during the change, and then: %v", err)
}

func (e *execution) perform(ctx context.Context, conn connection) (err error) {
	job := &e.delivery.Job
	if err := ctx.Err(); err != nil {
		return err
	}
	if e.kind.Name == ping.Name {
		return conn.ping(ctx)
	}
	changes := job.Action == schemas.Converge
	newHost := func() *remote.Host { return e.hostOn(conn) }
	host := newHost()
	defer host.Unlock() // A lock that outlived its job would be kept alive for as long as the connection.
	if resident, is := e.spec.(schemas.Resident); is && resident.StaysOnHost() {
		host.ReadNothingUnasked()
	}
	task := jobs.Job{Host: host, Record: e.record, Claim: e.claim, FirstFound: e.firstFound}
	if job.Attachment != nil {
		task.Attachment = e.delivery.OpenAttachment
	}
	switch {
	case e.journal != nil:
		err = e.openJournal(ctx, host, &task)
	case e.kind.RunsOnce:
		_, err = e.delivery.Claim(broker.Intent{Once: true, Machine: e.machine})
	case changes && e.queue.Shared():
		host.SetFence(e.fence())
	}
	if err != nil {
		return err
	}
	recorded := host.Record(e.origin())
	if e.queue.Shared() {
		recorded.SetFence(e.delivery.AwaitOwnership)
	}
	if !changes && isSurvey(e.spec) {
		e.delivery.Await(schemas.Working)
		e.report, err = e.survey(ctx, recorded, newHost)
		return err
	}
	if opened, is := e.spec.(openedBatch); is && job.Action == schemas.Observe {
		e.delivery.Await(schemas.Working)
		e.report, err = e.lookAtAll(ctx, opened, newHost)
		return err
	}
	defer recorded.Prepare(ctx, job.Action, e.spec)()
	if changes && (len(e.spec.Locks()) > 0 || e.kind.Edits) {
		e.delivery.Await(schemas.Locking)
		asked := time.Now()
		turn, refusal := e.lines.Enter(ctx, host, e.spec, e.resource != nil && !e.alone)
		e.observer.LockWaited(time.Since(asked))
		if refusal != nil {
			return refusal
		}
		defer func() { turn.Leave(ctx, err != nil) }()
		task.Batch = turn
		if e.checkExpired() {
			e.relocks++
			return errCheckExpired
		}
	}
	e.delivery.Await(schemas.Working)
	var regrouped []string
	task.Regroups = func(user string) { regrouped = append(regrouped, user) }
	report, err := recorded.Do(ctx, task, e.kind, job.Action, e.spec)
	e.mergeReport(report, err)
	e.noteStanding(recorded.Standing)
	if len(regrouped) > 0 {
		e.hosts.endLoginsOf(conn.identity, regrouped)
	}
	return err
}

// record leaves the output of a user's own command as it is, since that is its result.
func (e *execution) record(stream schemas.Stream, data []byte) {
	if !e.kind.RunsOnce {
		data = []byte(e.mask.Printed(string(data)))
	}
	e.delivery.Record(stream, data)
}

func (e *execution) origin() record.Origin {
	job := &e.delivery.Job
	return record.Origin{
		Place: record.Place{Host: job.Target.Host, HostKey: e.machine.HostKey, InstanceID: job.Target.InstanceID},
		Run:   cmp.Or(job.Run.ID, job.ID), Job: job.ID, Resource: e.resource,
	}
}

// noteStanding keeps what only an earlier attempt could learn.
func (e *execution) noteStanding(now schemas.Standing) {
	if earlier := e.standing; earlier != nil {
		now.New, now.Kept = now.New || earlier.New, lists.Unique(append(earlier.Kept, now.Kept...))
		if now.Note == nil {
			now.Note = earlier.Note
		}
	}
	if e.resource != nil || len(now.Kept)+len(now.Unkept) > 0 {
		e.standing = &now
	}
}

// hostOn starts a view of the machine, with the job's rights.
func (e *execution) hostOn(conn connection) *remote.Host {
	return conn.machine.Host(e.since, remote.Rights{Sudo: e.delivery.Job.Target.Sudo, Method: e.access.SudoMethod, Password: e.passwordFor(conn)})
}

// passwordFor is the sudo password: the job's, or else the worker's if that may serve the host.
func (e *execution) passwordFor(conn connection) string {
	if e.access.SudoPassword == "" && e.queue.Shared() && !conn.ssh.JobCredentialsOnly {
		return e.sudoPassword
	}
	return e.access.SudoPassword
}

// mergeReport adds an attempt to the report. After a change that was cut short, the
// next attempt may find it made: it is still this job's change, and what to
// undo is what the first attempt found.
func (e *execution) mergeReport(report jobs.Report, err error) {
	if !e.interrupted {
		e.report = report
		cutShort := isDisconnect(err) || errors.Is(err, batch.ErrFailed)
		e.interrupted = cutShort && e.delivery.Job.Action == schemas.Converge && (report.Changed || len(report.Drift) > 0)
		return
	}
	if err == nil && report.After == nil {
		report.After = report.Before
	}
	e.report.After, e.report.Changed = report.After, e.report.Changed || report.Changed || err == nil
}
