// Package batch lines up the jobs that want the same locks on one host, so that none polls the host for another.
//
// Jobs that edit the same text go further. Each passes its locks and its unwritten draft to the next in line, and the
// last writes for all. Each still looks, claims and enters the host's record for itself, and ends only once the text is
// on the host. If the write fails, each tries again alone, so the failure stays with the job that caused it.
package batch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote"
	"terraform.local/tfsystem/worker/internal/remote/files"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// maxAge is how long locks are passed on. Other workers must get their turn, and a lock's heartbeat starts anew with each job.
const maxAge = 2 * time.Second

// ErrFailed asks for the job to be tried again alone. Its part of the write may have been made, as of a package transaction.
var ErrFailed error = schemas.Failf(schemas.CodeConflict, "it was to be made together with other changes, which failed; apply again")

var errInDoubt = schemas.Failf(schemas.CodeLost, "it was being made together with other changes, which were cut off; apply again")

// Lines has the jobs that wait. The zero value is ready for concurrent use.
type Lines struct {
	mu sync.Mutex
	// waiting has an entry for as long as some job has its turn.
	waiting map[line][]*Turn
}

type line struct {
	account *shell.Account
	locks   string
}

// Turn is one job's hold on its locks.
type Turn struct {
	lines *Lines
	line  line
	host  *remote.Host
	// edits is empty for a job that shares nothing.
	edits string
	// woken gets nil if the job must take the locks itself.
	woken chan *handover

	// active says that the turn has not been passed on.
	active   bool
	lockedAt time.Time
	pending  *pending
	// saved is the job's own draft, once another job has written it.
	saved any
}

var _ jobs.Batch = (*Turn)(nil)

type handover struct {
	locks    files.Locks
	lockedAt time.Time
	pending  *pending
}

// pending is the latest draft of a batch.
type pending struct {
	jobs.Draft
	// shared says that more than one job depends on it.
	shared bool
	// written is closed once err is set, which is for all but the writer.
	written chan struct{}
	err     error
}

// Enter waits for the job's turn, and leaves host with the spec's locks. Unless it fails, the caller must Leave.
// With shares, the job joins the batch of those that edit the same text.
func (l *Lines) Enter(ctx context.Context, host *remote.Host, spec schemas.Spec, shares bool) (*Turn, error) {
	paths := spec.Locks()
	t := &Turn{lines: l, line: line{host.Account(), strings.Join(paths, "\x00")}, host: host, woken: make(chan *handover, 1)}
	if len(paths) == 0 {
		t.line.locks = spec.Kind() + " " + spec.Key()
	}
	if editor, is := spec.(schemas.Editor); is && shares {
		t.edits = editor.Edits()
	}
	passed, err := t.await(ctx)
	if err != nil {
		return nil, files.WaitedFor(paths, err)
	}
	t.active = true
	if passed != nil {
		host.TakeOver(passed.locks)
		t.lockedAt, t.pending = passed.lockedAt, passed.pending
		return t, nil
	}
	lock := host.Lock
	if _, is := spec.(schemas.LinkLocker); is {
		lock = host.LockLinks
	}
	if _, err := lock(ctx, paths); err != nil {
		t.release()
		return nil, err
	}
	t.lockedAt = time.Now()
	return t, nil
}

func (t *Turn) await(ctx context.Context) (*handover, error) {
	l := t.lines
	l.mu.Lock()
	if l.waiting == nil {
		l.waiting = map[line][]*Turn{}
	}
	if others, taken := l.waiting[t.line]; taken {
		l.waiting[t.line] = append(others, t)
	} else {
		l.waiting[t.line] = nil
		t.woken <- nil
	}
	l.mu.Unlock()

	select {
	case passed := <-t.woken:
		return passed, nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.Index(l.waiting[t.line], t)
	if at < 0 {
		return <-t.woken, nil // Its turn has just come, and the next job's depends on it.
	}
	l.waiting[t.line] = slices.Delete(l.waiting[t.line], at, at+1)
	return nil, ctx.Err()
}

// passOn gives the locks and the draft to the next job, if that can use them.
func (t *Turn) passOn() bool {
	l := t.lines
	l.mu.Lock()
	defer l.mu.Unlock()
	others := l.waiting[t.line]
	if t.edits == "" || len(others) == 0 || others[0].edits != t.edits || time.Since(t.lockedAt) > maxAge {
		return false
	}
	locks, whole := t.host.HandOver()
	if !whole {
		return false
	}
	if t.pending != nil {
		t.pending.shared = true
	}
	l.waiting[t.line] = others[1:]
	others[0].woken <- &handover{locks, t.lockedAt, t.pending}
	t.active, t.pending = false, nil
	return true
}

// release unlocks, and wakes the next job.
func (t *Turn) release() {
	t.host.Unlock()
	t.active = false
	l := t.lines
	l.mu.Lock()
	defer l.mu.Unlock()
	others := l.waiting[t.line]
	if len(others) == 0 {
		delete(l.waiting, t.line)
		return
	}
	l.waiting[t.line] = others[1:]
	others[0].woken <- nil
}

// Leave ends the turn. A job that has failed passes on no locks, since it may have left something in them.
func (t *Turn) Leave(ctx context.Context, failed bool) {
	_ = t.Settle(ctx) // A draft that is still pending is of other jobs, which hear of the error themselves.
	if t.active && (failed || !t.passOn()) {
		t.release()
	}
}

func (t *Turn) Drafted() any {
	if t.pending != nil {
		return t.pending.Value
	}
	return t.saved
}

func (t *Turn) Save(ctx context.Context, draft jobs.Draft) error {
	if t.pending == nil {
		t.pending = &pending{written: make(chan struct{})}
	}
	t.pending.Draft = draft
	err := t.Settle(ctx)
	if err == nil && !t.active {
		t.saved = draft.Value
	}
	return err
}

func (t *Turn) Settle(ctx context.Context) error {
	p := t.pending
	if p == nil {
		return nil
	}
	if p.Now || !t.passOn() {
		return t.write(ctx)
	}
	extended, cancel := shell.WithGrace(ctx, shell.GracePeriod)
	defer cancel()
	if wait.For(extended, p.written) != nil {
		return ctx.Err()
	}
	return p.err
}

func (t *Turn) write(ctx context.Context) error {
	p := t.pending
	t.pending = nil
	defer close(p.written)
	p.err = ErrFailed
	if err := ctx.Err(); err != nil {
		return err
	}
	p.err = errInDoubt // Also if the write panics.
	err := p.Write(ctx, t.host)
	switch {
	case err == nil:
		p.err = nil
	case ctx.Err() != nil || isInDoubt(err):
	case p.shared:
		p.err, err = ErrFailed, ErrFailed
	}
	return err
}

func isInDoubt(err error) bool {
	failure, is := errors.AsType[*schemas.Failure](err)
	return !is || failure.Code.InDoubt()
}
