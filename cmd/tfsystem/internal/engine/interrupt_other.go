//go:build !unix

package engine

import "os/exec"

// interruptOnce leaves it to the console, whose Ctrl-C reaches the engine too.
func interruptOnce(cmd *exec.Cmd) {
	cmd.Cancel = func() error { return nil }
}
