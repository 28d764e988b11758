package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"terraform.local/tfsystem/deploy/lab"
)

type faultKind string

const (
	killEngine   faultKind = "kill the engine"
	killProvider faultKind = "kill the provider"
	killBoth     faultKind = "kill both"
	stopBefore   faultKind = "stop a host before the apply"
	stopDuring   faultKind = "stop a host during the apply"
)

var faultKinds = []faultKind{killEngine, killProvider, killBoth, stopBefore, stopDuring}

const (
	// longestOutage brings a host back under an apply that would wait for it.
	longestOutage = 5 * time.Second
	// orphanTimeout is how long a provider may outlive its engine.
	orphanTimeout = 30 * time.Second
)

type fault struct {
	kind faultKind
	host int
	// moment is when it strikes, as a share of the time that an apply's changes usually take.
	moment float64
}

func (f fault) stopsHost() bool { return f.kind == stopBefore || f.kind == stopDuring }

func (f fault) kills() bool { return f.kind != "" && !f.stopsHost() }

func (f fault) String() string {
	if f.stopsHost() {
		return fmt.Sprintf("%s (%s)", f.kind, hostName(f.host))
	}
	return string(f.kind)
}

// applyUnderFault reports whether the apply succeeded before the fault could strike. It leaves every host running.
func (e *episode) applyUnderFault(ctx context.Context, tf engine, f fault, args []string) (missed bool, err error) {
	victim := e.hosts[f.host]
	if f.kind == stopBefore {
		if err := victim.StopSSHD(); err != nil {
			return false, err
		}
	}
	stateFile := filepath.Join(tf.dir, "terraform.tfstate")
	state, _ := os.ReadFile(stateFile) // There is none before the first apply.
	p, err := tf.start(ctx, args...)
	if err != nil {
		return false, err
	}
	struck := f.kind == stopBefore || p.reaches(time.Duration(f.moment*float64(e.usualChanges)))
	switch {
	case !struck:
	case f.stopsHost():
		err = outage(victim, p, f.kind == stopDuring)
	default:
		pauseWithWholeState(p, stateFile, len(state) > 0)
		struck, err = kill(p, f.kind)
	}
	<-p.done
	if struck {
		e.tally.add(string(f.kind))
		fmt.Fprintf(tf.log, "[that run met the fault: %v]\n", f)
	}
	if !struck && p.exitCode != 0 {
		err = errors.Join(err, errors.New("the apply failed before its fault"))
	}
	return !struck, errors.Join(err, p.err)
}

// reaches waits until p has been making changes for some time, and reports whether it still runs.
func (p *process) reaches(moment time.Duration) bool {
	select {
	case <-p.changing:
		return !p.endsWithin(moment)
	case <-p.done:
		return false
	}
}

func (p *process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}

func outage(h *host, p *process, stop bool) error {
	if stop {
		if err := h.StopSSHD(); err != nil {
			return err
		}
	}
	p.endsWithin(longestOutage)
	return h.StartSSHD()
}

// kill strikes a paused engine. It reports whether there was a provider still, and waits until that has ended.
func kill(p *process, kind faultKind) (bool, error) {
	providers := lab.Descendants(p.pid)
	if kind != killEngine {
		for _, provider := range providers {
			send(provider.PID, syscall.SIGKILL)
		}
	}
	if kind == killProvider || len(providers) == 0 {
		send(p.pid, syscall.SIGCONT)
	} else {
		send(p.pid, syscall.SIGKILL)
	}
	for deadline := time.Now().Add(orphanTimeout); slices.ContainsFunc(providers, alive); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			send(-p.pid, syscall.SIGKILL)
			return true, fmt.Errorf("the provider outlived the engine by %s", orphanTimeout)
		}
	}
	return len(providers) > 0, nil
}

// pauseWithWholeState stops the engine outside its writes of the state. They are not atomic, and no provider can help that.
func pauseWithWholeState(p *process, stateFile string, hadState bool) {
	for {
		send(p.pid, syscall.SIGSTOP)
		if p.endsWithin(2 * time.Millisecond) {
			return
		}
		state, err := os.ReadFile(stateFile)
		if err != nil || json.Valid(state) || len(state) == 0 && !hadState {
			return
		}
		send(p.pid, syscall.SIGCONT)
		time.Sleep(2 * time.Millisecond)
	}
}

func send(pid int, signal syscall.Signal) {
	_ = syscall.Kill(pid, signal) // It may have just ended.
}

// alive is false for a zombie too.
func alive(p lab.Process) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.PID))
	return err == nil
}
