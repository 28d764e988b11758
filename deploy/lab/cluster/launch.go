package cluster

import (
	"os/exec"
	"runtime"
)

// Launch starts a command that dies with this process, however that ends. The channel gets the result of its Wait.
func Launch(cmd *exec.Cmd) (ended <-chan error, err error) {
	cmd.SysProcAttr = tied()
	started, waited := make(chan error), make(chan error, 1)
	go func() {
		// The kernel ties the child to this thread, which must not end in another goroutine's hands.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			waited <- cmd.Wait()
		}
	}()
	return waited, <-started
}
