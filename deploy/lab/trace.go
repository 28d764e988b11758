package lab

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// TracePrograms has strace write to a file the whole command line of every program that later SSH
// sessions start, until stop is called. A look at the process list would miss most of them.
func (h *Host) TracePrograms(ctx context.Context, file string) (stop func(), err error) {
	processes, innerPID := h.sshdProcesses(), h.listenerPID()
	listener := slices.IndexFunc(processes, func(p Process) bool { return p.innerPID == innerPID })
	if listener < 0 {
		return nil, fmt.Errorf("lab: %s: sshd is not running", h.Name)
	}
	cmd := exec.CommandContext(ctx, "strace", "--follow-forks", "--trace=execve,execveat", "--signal=none",
		"--string-limit=131072", "--output="+file, "--attach="+strconv.Itoa(processes[listener].PID))
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	remarks := bufio.NewReader(stderr)
	first, _ := remarks.ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, remarks) }() // It tells of every process that it follows.
	stop = func() {
		_ = cmd.Process.Signal(os.Interrupt) // It may have ended.
		_ = cmd.Wait()                       // It ends by that signal.
	}
	if !strings.Contains(first, "attached") {
		stop()
		return nil, fmt.Errorf("lab: %s: strace cannot follow sshd: %s", h.Name, first)
	}
	return stop, nil
}
