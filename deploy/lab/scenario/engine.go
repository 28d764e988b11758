package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"terraform.local/tfsystem/deploy/lab"
)

// stagedEngine is where the engine appears inside a host, whose users may not reach its real path.
const stagedEngine = "/usr/lib/lab/engine"

// crashReport is how both engines tell of a provider's panic.
const crashReport = "plugin crashed!"

// Result is what a finished program left. Each diagnostic's paragraphs are on one line.
type Result struct {
	Stdout, Stderr string
	// ExitCode is -1 after a fatal signal.
	ExitCode int
}

func (r Result) failure() error {
	if r.ExitCode == 0 {
		return nil
	}
	return fmt.Errorf("exit status %d\n%s%s", r.ExitCode, r.Stdout, r.Stderr)
}

// Process is a running engine. It does not outlive the test.
type Process struct {
	w              *Workspace
	cmd            *exec.Cmd
	staged         bool
	stdout, stderr bytes.Buffer
}

// Inside makes the engine run on host as user from now on, so that "local" means that host.
func (w *Workspace) Inside(host *lab.Host, user string) {
	w.t.Helper()
	program, err := filepath.EvalSymlinks(w.program)
	w.check(err)
	w.check(errors.Join(host.Share(w.Dir), host.Share(binDir), host.ShareAs(program, stagedEngine)))
	w.stage, w.actor = host, user
}

// Start runs the engine in the background.
func (w *Workspace) Start(args ...string) *Process {
	w.t.Helper()
	return w.start(w.Dir, w.Env, args)
}

func (w *Workspace) start(dir string, env, args []string) *Process {
	w.t.Helper()
	p := &Process{w: w, staged: w.stage != nil}
	if p.staged {
		p.cmd = w.stagedCommand(dir, env, args)
	} else {
		p.cmd = exec.CommandContext(w.t.Context(), w.program, args...)
		p.cmd.Dir, p.cmd.Env = dir, env
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // and so no terminal to prompt on
		p.cmd.WaitDelay = 5 * time.Second
	}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	w.check(p.cmd.Start())
	w.t.Cleanup(func() {
		if p.cmd.ProcessState == nil {
			p.killGroup()
			_ = p.cmd.Wait()
		}
	})
	return p
}

func (p *Process) killGroup() {
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
}

func (w *Workspace) stagedCommand(dir string, env, args []string) *exec.Cmd {
	id, err := w.stage.Command(w.t.Context(), w.actor, "id", "-u").Output()
	w.check(err)
	uid, err := strconv.Atoi(strings.TrimSpace(string(id)))
	w.check(err)
	w.check(filepath.WalkDir(w.Dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = os.Lchown(path, uid, -1)
		}
		if errors.Is(err, fs.ErrNotExist) { // an engine in the background removed it
			return nil
		}
		return err
	}))

	argv := append([]string{"/bin/sh", "-c", `cd "$0" && exec "$@"`, dir, stagedEngine}, args...)
	cmd := w.stage.Command(w.t.Context(), w.actor, argv...)
	// The last value wins: the workspace's HOME, and the host's own PATH and TMPDIR.
	cmd.Env = slices.Concat(env, cmd.Env, []string{"HOME=" + w.home, "TMPDIR=/tmp"})
	return cmd
}

// Signal signals the engine. SIGINT and SIGHUP also reach the rest of its process group, as they
// do from a terminal.
func (p *Process) Signal(signal syscall.Signal) {
	p.w.t.Helper()
	p.signal(signal, signal == syscall.SIGINT || signal == syscall.SIGHUP)
}

func (p *Process) signal(signal syscall.Signal, wholeGroup bool) {
	p.w.t.Helper()
	leader := p.cmd.Process.Pid
	var group []int
	if !p.staged { // otherwise the leader only waits for the engine
		group = append(group, leader)
	}
	for _, descendant := range lab.Descendants(leader) {
		if id, _ := syscall.Getpgid(descendant.PID); id == leader {
			group = append(group, descendant.PID)
		}
	}
	if len(group) == 0 {
		p.w.t.Fatal("the engine is not running")
	}
	p.w.check(syscall.Kill(group[0], signal))
	if wholeGroup {
		for _, pid := range group[1:] {
			_ = syscall.Kill(pid, signal) // it may have just ended
		}
	}
}

// Wait waits for the engine to end. A hang or a provider's panic fails the test, so that neither
// passes for an expected error.
func (p *Process) Wait() Result {
	p.w.t.Helper()
	watchdog := time.AfterFunc(p.w.Timeout, p.killGroup)
	var exit *exec.ExitError
	if err := p.cmd.Wait(); !errors.As(err, &exit) {
		p.w.check(err)
	}
	result := Result{tidy(p.stdout.String()), tidy(p.stderr.String()), p.cmd.ProcessState.ExitCode()}
	switch {
	case !watchdog.Stop():
		p.w.t.Fatalf("the engine did not end within %s\n%s%s", p.w.Timeout, result.Stdout, result.Stderr)
	case strings.Contains(result.Stderr, crashReport):
		p.w.t.Fatalf("the provider crashed\n%s", result.Stderr)
	}
	return result
}

// Providers returns the ids of the workspace's provider processes, orphans included.
func (w *Workspace) Providers() []int {
	var pids []int
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if program, _ := os.Readlink(process + "/exe"); filepath.Base(program) != providerProgram {
			continue
		}
		env, _ := os.ReadFile(process + "/environ")
		if slices.Contains(strings.Split(string(env), "\x00"), "HOME="+w.home) {
			pid, _ := strconv.Atoi(filepath.Base(process))
			pids = append(pids, pid)
		}
	}
	return pids
}
