package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// patience is ample on a loaded machine.
const patience = time.Minute

// Process is a broker or a worker, through all its restarts. It is safe for concurrent use.
type Process struct {
	Name string

	program, dir, address string
	args                  []string

	mu      sync.Mutex
	life    *life
	crashed error
	mayFail bool
}

// A life is one run of a Process.
type life struct {
	*os.Process
	ended chan struct{}
	// doomed says that its end was asked for.
	doomed bool
}

func (p *Process) at(port string) string { return net.JoinHostPort(p.address, port) }

// Start runs the process, unless it runs.
func (p *Process) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life != nil {
		return nil
	}
	log, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.program, slices.Concat(p.args, []string{"--http", p.at(httpPort)})...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, []string{"HOME=" + p.dir}, log, log
	ended, err := Launch(cmd)
	if err != nil {
		return err
	}
	p.life = &life{Process: cmd.Process, ended: make(chan struct{})}
	go func() { p.bury(<-ended) }()
	return nil
}

func (p *Process) bury(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if exit, is := errors.AsType[*exec.ExitError](cause); !p.life.doomed && (!p.mayFail || !is || exit.ExitCode() != 1) {
		p.crashed = errors.Join(p.crashed, fmt.Errorf("%s ended unasked (%w):\n%s", p.Name, cause, p.lastWords()))
	}
	close(p.life.ended)
	p.life = nil
}

// MayFail says whether the process has cause to give up, so that an exit with status 1 is no crash.
func (p *Process) MayFail(may bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mayFail = may
}

func (p *Process) crashes() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.crashed
}

func (p *Process) logFile() string { return filepath.Join(p.dir, p.Name+".log") }

func (p *Process) lastWords() []byte {
	log, _ := os.ReadFile(p.logFile()) // Absent only before the first start.
	return log[max(0, len(log)-2000):]
}

// PID is 0 while the process does not run.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life == nil {
		return 0
	}
	return p.life.Pid
}

// Kill ends the process with SIGKILL, and returns once it has gone.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

// Drain is Kill with SIGTERM.
func (p *Process) Drain() { p.end(syscall.SIGTERM) }

// Dump is Kill with SIGQUIT, which leaves the stacks of all goroutines in the log.
func (p *Process) Dump() { p.end(syscall.SIGQUIT) }

// Pause freezes the process. Its connections stay open.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP, false) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT, false) }

func (p *Process) end(signal syscall.Signal) {
	if ending := p.signal(signal, true); ending != nil {
		p.Resume()
		<-ending.ended
	}
}

func (p *Process) signal(signal syscall.Signal, fatal bool) *life {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life != nil {
		p.life.doomed = p.life.doomed || fatal
		_ = p.life.Signal(signal) // It may have just ended.
	}
	return p.life
}

// AwaitReady waits until the process says that it is ready.
func (p *Process) AwaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !p.IsReady(ctx) {
		if ctx.Err() != nil || p.PID() == 0 {
			return fmt.Errorf("%s did not get ready:\n%s", p.Name, p.lastWords())
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

// IsReady reports whether the process says so now.
func (p *Process) IsReady(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.at(httpPort)+"/readyz", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
