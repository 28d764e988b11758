package worker

import (
	"context"
	"errors"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

const (
	// maxReattachments replaces maxDisconnects for a command, which may run for hours.
	maxReattachments = 100
	// stopTimeout bounds the efforts to reach a command that must be stopped.
	stopTimeout = 30 * time.Second
	// removalTimeout is how long a job waits for its journal to go. That goes later if no session is free.
	removalTimeout = 3 * time.Second
)

// journal is what a job on a shared queue knows of its command. The host sees to it that the
// command starts only once, so here every step may be repeated, by this worker or the next.
type journal struct {
	// created is the journal that this worker made, and path the one that the job's claim names.
	created, path string
	// account is the last that reached the host.
	account *shell.Account
	// sent says that the command may have started; final, that the host has told all it can.
	sent, final bool
	// closing says that the command is no longer to be started.
	closing bool
	// recorded counts the bytes of each stream that are in the log.
	recorded map[schemas.Stream]int
}

func (e *execution) inheritsJournal() bool {
	claim := e.delivery.Inherited()
	return claim != nil && claim.Journal != ""
}

// runOnce takes a command to its end. A refusal from Start keeps it from starting, but an earlier worker may have done that.
func (e *execution) runOnce(refusal error) error {
	j := &journal{recorded: map[schemas.Stream]int{}}
	e.journal = j
	if e.inheritsJournal() {
		j.path, j.sent = e.delivery.Inherited().Journal, true
	}
	err := refusal
	if err == nil {
		err = e.retry(e.delivery.Context())
	}
	if err == nil || j.final || !j.sent || e.delivery.Owned().Err() != nil {
		return err
	}
	j.closing = true
	switch last := e.finishCommand(); {
	case errors.Is(last, shell.ErrStartPrevented):
		return err
	case last == nil || j.final:
		return last
	default:
		failure := schemas.AsFailure(last)
		return schemas.Failf(schemas.CodeUnknown,
			"the command may have run, or may still be running; check the host before you apply again. Its journal, %s, cannot be read: %s",
			j.path, failure.Message).WithDetail(failure.Detail)
	}
}

// finishCommand follows or stops a command whose job cannot go on as it began.
func (e *execution) finishCommand() error {
	for !e.mustStop() {
		ctx := e.delivery.Context()
		if ctx.Err() != nil {
			ctx = e.delivery.Owned() // The submitter has gone, which is no reason to stop.
		}
		err := e.retry(ctx)
		if err == nil || e.journal.final || e.delivery.Owned().Err() != nil || ctx.Err() == nil && !e.mustStop() {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(e.delivery.Owned(), stopTimeout)
	defer cancel()
	return e.retry(ctx)
}

// isCanceled is true only if the submitter said so.
func (e *execution) isCanceled() bool {
	return errors.Is(context.Cause(e.delivery.Context()), context.Canceled)
}

func (e *execution) isOverdue() bool { return !e.deadline.IsZero() && !time.Now().Before(e.deadline) }

func (e *execution) mustStop() bool {
	return e.delivery.Owned().Err() == nil && (e.isCanceled() || e.isOverdue())
}

// openJournal makes the job's command go through the job's journal, and claims the job if nobody has.
func (e *execution) openJournal(ctx context.Context, host *remote.Host, task *jobs.Job) error {
	j := e.journal
	j.account = host.Account()
	if j.path == "" {
		if err := e.claimJournal(ctx); err != nil {
			return err
		}
	}
	remote, err := j.account.Journal(j.path)
	if j.final = err != nil; j.final {
		return err
	}
	journaled := journaledHost{Host: host, execution: e, remote: remote}
	task.Host, task.Forgo, task.Record = journaled, journaled.preventStart, j.replay(e.delivery.Record)
	task.Unjournaled = host
	if !j.closing {
		return nil
	}
	unstarted, err := journaled.preventStart(ctx)
	if unstarted {
		return shell.ErrStartPrevented
	}
	return err
}

func (e *execution) claimJournal(ctx context.Context) (err error) {
	j := e.journal
	if j.created == "" {
		if j.created, err = j.account.NewJournal(ctx); err != nil {
			return err
		}
	}
	if j.path, err = e.delivery.Claim(broker.Intent{Once: true, Journal: j.created, Machine: e.machine}); err != nil {
		return err
	}
	if j.path != j.created {
		j.remove(j.created)
		j.created, j.sent = "", true
	}
	return e.checkMachine()
}

// replay passes on only what is new of output that begins again from its first byte.
func (j *journal) replay(record func(schemas.Stream, []byte)) func(schemas.Stream, []byte) {
	seen := map[schemas.Stream]int{}
	return func(stream schemas.Stream, data []byte) {
		seen[stream] += len(data)
		if fresh := seen[stream] - j.recorded[stream]; fresh > 0 {
			record(stream, data[len(data)-fresh:])
			j.recorded[stream] = seen[stream]
		}
	}
}

// discard is for a job that has its outcome.
func (j *journal) discard() {
	if j.path == "" {
		j.path = j.created
	}
	j.remove(j.path)
}

// remove leaves to a later sweep what it cannot reach.
func (j *journal) remove(path string) {
	if j.account == nil {
		return
	}
	if remote, err := j.account.Journal(path); err == nil {
		shell.CleanUp(removalTimeout, func(ctx context.Context) { _ = remote.Remove(ctx) })
	}
}

// journaledHost is a host whose one Run goes through a journal.
type journaledHost struct {
	*remote.Host
	execution *execution
	remote    shell.Journal
}

func (h journaledHost) preventStart(ctx context.Context) (unstarted bool, err error) {
	unstarted, err = h.remote.PreventStart(ctx)
	h.execution.journal.final = unstarted
	return unstarted, err
}

func (h journaledHost) Run(ctx context.Context, command jobs.Command) (jobs.Output, error) {
	defer h.Invalidate()
	e, j := h.execution, h.execution.journal
	attached := false
	output, err := h.remote.Run(ctx, command, shell.Watch{Stops: e.mustStop, Ready: func() error {
		err := e.recheck()
		attached = err == nil
		j.sent = j.sent || attached
		return err
	}})
	_, told := errors.AsType[*schemas.Failure](err)
	j.final = err == nil || attached && told && !schemas.HasCode(err, schemas.CodeLost)
	switch {
	case errors.Is(err, shell.ErrStopped) && e.isCanceled():
		err = context.Canceled
	case errors.Is(err, shell.ErrStopped) && e.isOverdue():
		err = e.timedOut()
	}
	return output, err
}
