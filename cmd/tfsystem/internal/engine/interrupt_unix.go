//go:build unix

package engine

import (
	"os"
	"os/exec"
	"syscall"
)

// interruptOnce keeps the terminal's Ctrl-C from the engine, and sends our own. At
// a second interrupt the engine would end at once, and leave its state locked.
func interruptOnce(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
}
