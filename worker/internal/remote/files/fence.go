package files

import (
	"time"

	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// fencedStaleAfter takes the place of staleAfter, since a dead worker's jobs have lost as long again before they get here.
const fencedStaleAfter = 7 * time.Second

// Fence is for a job whose host may pass to another worker. A lock shuts out the earlier owner only
// if that owner made sure, after taking it, that the host was still its own.
type Fence struct {
	// Confirm fails unless the host is still this worker's.
	Confirm func() error
	// Connected is false while the host may be passing to another, who must then be able to break the job's locks.
	Connected func() bool
}

// SetFence must precede the view's first lock.
func (v *View) SetFence(fence Fence) { v.fence = &fence }

func (v *View) staleAfter() time.Duration {
	if v.fence != nil {
		return fencedStaleAfter
	}
	return staleAfter
}

// confirm is for a lock that was taken after the job's claim.
func (v *View) confirm() error {
	if v.fence == nil {
		return nil
	}
	return v.fence.Confirm()
}

// fenced completes the guard of a job that goes without a lock.
func (v *View) fenced(guard shell.Guard) shell.Guard {
	if v.fence != nil && (guard.Held == "" || v.lacksLock) {
		guard.Confirm = v.fence.Confirm
	}
	return guard
}

// uploadGuard keeps the locks alive only while what the script progress prints keeps changing: a paused worker's upload never ends.
func (v *View) uploadGuard(progress string) shell.Guard {
	guard := v.Guard()
	if v.fence != nil {
		guard.Heartbeat = `was=$is is=$(` + progress + `); [ "$is" = "$was" ] || ` + guard.Heartbeat
	}
	return guard
}
