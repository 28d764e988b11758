package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// The lock of /dir/name is the directory /dir/.name.tfsystem-lock. Its holder
// has the only directory in there, its stage, and prepares new files in it.
// Breaking a lock removes that stage, so a holder that wakes up has nothing to
// rename: the kernel does the fencing. An empty lock is free.
const (
	// A holder touches its stage at each heartbeat, and loses it to a job that has seen no change for staleAfter.
	heartbeatInterval = 2 * time.Second
	staleAfter        = 10 * time.Second
	// A job with a short timeout watches for half of that, but no less than this.
	minStaleAfter = 5 * time.Second
	// A waiting job tries again after a pause that grows from firstPause to lastPause.
	firstPause, lastPause = 4 * time.Millisecond, 250 * time.Millisecond
	// unlockTimeout is how long a job waits for its locks to go. They go later if no session is free.
	unlockTimeout = 3 * time.Second
)

func lockOf(file string) string {
	dir, name := path.Split(file)
	if len("."+name+schemas.LockSuffix) > schemas.MaxFileName {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return dir + "." + name + schemas.LockSuffix
}

func (v *View) stageOf(file string) string { return lockOf(file) + "/" + v.token }

// checkLength fails for a path so long that the host could not name a file in its stage.
func checkLength(file, stage string) error {
	longest := len(stage+"/") + max(len(path.Base(file)), len("old.1"))
	if longest <= schemas.MaxPath {
		return nil
	}
	return unlockableError{schemas.Failf(schemas.CodeTooLarge,
		"the path is %d bytes long; the limit for writing a file of this name is %d, since it is prepared in a directory beside it; choose a shorter path",
		len(file), len(file)-(longest-schemas.MaxPath))}
}

// busyError is a lock in other hands.
type busyError struct {
	stage string
	// heartbeat changes while the holder lives.
	heartbeat string
}

func (*busyError) Error() string { return "the lock is taken" }

// explain names the lock in the error of a job whose time ran out while it waited.
func (b busyError) explain(err error) error {
	if b.stage == "" || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	lock, _ := splitStage(b.stage)
	return errors.Join(err, &LockTimeout{Lock: lock})
}

// LockTimeout goes with the context's error when another job held a lock until the end.
type LockTimeout struct{ Lock string }

func (l *LockTimeout) Error() string { return "waiting for the lock " + l.Lock }

// unlockableError is a lock that cannot be made, as in a directory that is missing or read-only.
type unlockableError struct{ error }

func (u unlockableError) Unwrap() error { return u.error }

// Lock takes the locks of what paths lead to, until unlock is called. They hold against every process that manages the host,
// by whatever name. It goes without one that cannot be made: the job may have nothing to change, and a write insists on its lock anyway.
func (v *View) Lock(ctx context.Context, paths []string) (unlock func(), err error) {
	return v.Unlock, v.lock(ctx, paths, v.follow)
}

// LockLinks is Lock for the paths themselves, where they are links.
func (v *View) LockLinks(ctx context.Context, paths []string) (unlock func(), err error) {
	return v.Unlock, v.lock(ctx, paths, v.tryInPlace)
}

func (v *View) lock(ctx context.Context, paths []string, try func(context.Context, string) error) error {
	paths = slices.Sorted(slices.Values(paths))
	defer func() { v.locked = v.stages() }()
	return v.retryWhileBusy(ctx, func() error {
		for _, file := range paths {
			err := try(ctx, cleanPath(file))
			if _, unlockable := errors.AsType[unlockableError](err); unlockable {
				v.lacksLock = true
			} else if err != nil {
				// Links defeat any order of names, so waiting with a lock in hand could deadlock.
				v.Unlock()
				return err
			}
		}
		return nil
	})
}

// follow tries once to lock what file leads to.
func (v *View) follow(ctx context.Context, file string) error {
	err := v.try(ctx, file, file)
	moved, linked := errors.AsType[movedError](err)
	if !linked {
		return err
	}
	err = v.try(ctx, file, string(moved))
	if _, again := errors.AsType[movedError](err); again {
		return &busyError{}
	}
	return err
}

// movedError is where a path leads, when that is not where it was thought to.
type movedError string

func (movedError) Error() string { return "the path leads elsewhere" }

// try makes one attempt at the lock of target, and looks whether file leads there.
func (v *View) try(ctx context.Context, file, target string) error {
	stage := v.stageOf(target)
	if err := checkLength(target, stage); err != nil {
		return err
	}
	entry, err := v.acquire(ctx, file, target, stage, v.inPassing)
	switch {
	case err != nil && ctx.Err() != nil:
		v.release(stage)
		return ctx.Err()
	case entry != nil && entry.Path != target:
		if err == nil && !v.holds(stage) {
			v.release(stage)
		}
		return movedError(entry.Path)
	case err != nil:
		return err
	}
	v.track(stage)
	if entry != nil {
		v.swapCached(&cachedEntry{file, *entry})
	}
	return nil
}

// tryInPlace makes one attempt at the lock of file, whatever is there.
func (v *View) tryInPlace(ctx context.Context, file string) error {
	stage := v.stageOf(file)
	if err := checkLength(file, stage); err != nil {
		return err
	}
	err := v.acquireInPlace(ctx, file, stage)
	if err != nil && ctx.Err() != nil {
		v.release(stage)
		return ctx.Err()
	}
	if err == nil {
		v.track(stage)
	}
	return err
}

func (s *System) acquireInPlace(ctx context.Context, file, stage string) error {
	script := jobs.Script("tf_lock %s", stage)
	stat, entered, err := s.server.lock(ctx, file, stage)
	if stat != nil || err != nil {
		return err
	}
	if entered {
		script = unlockScript(stage) + "; " + script
	}
	outputs, err := s.shell.Exchange(ctx, script)
	if err != nil {
		return err
	}
	return lockError(file, outputs[0])
}

// track counts a stage as held.
func (v *View) track(stage string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.held) == 0 && v.holders.Add(1) > 1 {
		v.crowdedAt.Store(new(time.Now()))
	}
	if v.held[stage] == nil {
		alive, stop := context.WithCancel(context.Background())
		v.held[stage] = stop
		go v.keepAlive(alive, stage)
	}
}

var holderPattern = regexp.MustCompile(`^job-[A-Z2-7]+ `)

// acquire makes stage, and then inspects file if it can.
func (s *System) acquire(ctx context.Context, file, target, stage string, want jobs.Want) (*jobs.Entry, error) {
	script := jobs.Script("[ ! -L %s ] && tf_lock %s", target, stage)
	if file == target {
		stat, entered, err := s.server.lock(ctx, file, stage)
		if err != nil {
			return nil, err
		}
		if stat != nil && entryOf(file, stat) != nil {
			return entryOf(file, stat), nil
		}
		if entered {
			script = unlockScript(stage) + "; " + script
		}
	}
	outputs, err := s.shell.Exchange(ctx, script, inspectScript(file, want))
	if err != nil {
		return nil, err
	}
	var seen *jobs.Entry
	if entry, err := parseInspection(file, outputs[1]); err == nil || entry.Type != schemas.Missing {
		seen = &entry
	}
	return seen, lockError(target, outputs[0])
}

// lockError reads the output of tf_lock.
func lockError(target string, locking jobs.Output) error {
	if holder := holderPattern.Find(locking.Stdout); locking.ExitCode == exitBusy && holder != nil {
		return &busyError{stage: lockOf(target) + "/" + strings.TrimSpace(string(holder)), heartbeat: string(locking.Stdout)}
	}
	if err := locking.Err("write in its directory"); err != nil {
		return unlockableError{err}
	}
	return nil
}

// retryWhileBusy repeats attempt while it finds a lock busy, and breaks one whose holder is silent.
func (v *View) retryWhileBusy(ctx context.Context, attempt func() error) error {
	var dead string // A holder that was silent in one lock is not awaited in its others.
	var watched busyError
	var waited time.Duration
	// Each heartbeat has its own time: jobs that wait for several locks keep meeting each other at the first.
	firstSeen := map[busyError]time.Duration{}
	limit := v.staleAfter()
	if deadline, bounded := ctx.Deadline(); bounded {
		limit = min(limit, max(time.Until(deadline)/2, minStaleAfter))
	}
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		began := time.Now()
		err := attempt()
		busy, isBusy := errors.AsType[*busyError](err)
		if !isBusy {
			return watched.explain(err)
		}
		watched = *busy
		if _, seen := firstSeen[watched]; !seen || watched.stage == "" {
			firstSeen[watched] = waited
		}
		if _, holder := splitStage(busy.stage); waited-firstSeen[watched] >= limit || holder == dead && dead != "" {
			if err := v.breakLock(ctx, busy.stage); err != nil {
				return err
			}
			watched, dead = busyError{}, holder
			continue
		}
		if !wait.Sleep(ctx, pause/2+rand.N(pause)) {
			return watched.explain(ctx.Err())
		}
		// What held this job up may have held up the holder's heartbeat too.
		waited += min(time.Since(began), heartbeatInterval)
	}
}

func (s *System) breakLock(ctx context.Context, stage string) error {
	lock, _ := splitStage(stage)
	dir, _ := path.Split(lock)
	aside := fmt.Sprintf("%s.broken-%x%s", dir, rand.Uint64(), schemas.LockSuffix)
	outputs, err := s.shell.Exchange(ctx, jobs.Script("tf_break %s %s || [ ! -d %s ]", stage, aside, stage))
	if err != nil {
		return err
	}
	return outputs[0].Err("remove the abandoned lock " + lock)
}

func (v *View) keepAlive(alive context.Context, stage string) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for wait.For(alive, ticker.C) == nil {
		if v.fence != nil && !v.fence.Connected() {
			continue
		}
		// If this fails the lock may be broken, which the job learns at its next change.
		// The lock's release must not cut the request short: that would end a session which other jobs share.
		uncut := context.WithoutCancel(alive)
		if done, err := v.server.touch(uncut, stage); !done && err == nil && alive.Err() == nil {
			_, _ = v.shell.Exchange(uncut, touchScript(stage))
		}
	}
}

func touchScript(stages ...string) string { return "touch -c " + shellwords.Join(stages...) }

func (v *View) stages() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Sorted(maps.Keys(v.held))
}

func (v *View) holds(stage string) bool { return slices.Contains(v.stages(), stage) }

// Guard ties a script to the locks that are held now.
func (v *View) Guard() shell.Guard {
	stages := v.stages()
	if len(stages) == 0 {
		return v.fenced(shell.Guard{})
	}
	tests := make([]string, len(stages))
	for i, stage := range stages {
		tests[i] = jobs.Script("[ -d %s ]", stage)
	}
	return v.fenced(shell.Guard{Held: strings.Join(tests, " && "), Heartbeat: touchScript(stages...)})
}

// Unlock gives up all locks.
func (v *View) Unlock() {
	v.Invalidate()
	for _, stage := range v.stages() {
		v.release(stage)
	}
}

func unlockScript(stage string) string { return jobs.Script("tf_unlock %s", stage) }

// untrack stops counting a stage as held.
func (v *View) untrack(stage string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if stop := v.held[stage]; stop != nil {
		stop()
		delete(v.held, stage)
		if len(v.held) == 0 {
			v.holders.Add(-1)
		}
	}
}

// release removes a stage, even when the job's context has ended. One that it cannot remove goes stale.
func (v *View) release(stage string) {
	v.untrack(stage)
	shell.CleanUp(unlockTimeout, func(ctx context.Context) {
		if done, err := v.server.unlock(ctx, stage); !done && err == nil {
			_, _ = v.shell.Exchange(ctx, unlockScript(stage))
		}
	})
}
