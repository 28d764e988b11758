package scenario

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Daemon is a running tfsystem broker or worker. It does not outlive the test.
type Daemon struct {
	t       testing.TB
	cmd     *exec.Cmd
	logFile string
	ended   chan struct{}
}

// StartDaemon is LaunchDaemon that returns once the daemon is ready.
func StartDaemon(t testing.TB, cmd *exec.Cmd) *Daemon {
	t.Helper()
	d := LaunchDaemon(t, cmd)
	d.AwaitPage("/readyz", "ready\n")
	return d
}

// LaunchDaemon adds flags for a JSON log and for HTTP on loopback, and starts the daemon.
func LaunchDaemon(t testing.TB, cmd *exec.Cmd) *Daemon {
	t.Helper()
	d := &Daemon{t: t, cmd: cmd, logFile: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(d.logFile)
	d.check(err)
	defer log.Close()
	cmd.Args, cmd.Stderr = append(cmd.Args, "--log-format=json", "--http=127.0.0.1:0"), log
	d.check(cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait tells the exit code.
		close(d.ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-d.ended
	})
	return d
}

func (d *Daemon) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *Daemon) await(what string, holds func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); {
		select {
		case <-d.ended:
			deadline = time.Time{}
		case <-time.After(20 * time.Millisecond):
		}
		if time.Now().After(deadline) && !holds() {
			d.t.Fatalf("%s never showed %q; its log:\n%s", d.cmd, what, d.Log())
		}
	}
}

// Log returns all that the daemon has logged.
func (d *Daemon) Log() string {
	d.t.Helper()
	log, err := os.ReadFile(d.logFile)
	d.check(err)
	return string(log)
}

// AwaitLog waits for a message, and returns the texts among its attributes.
func (d *Daemon) AwaitLog(message string) (attributes map[string]string) {
	d.t.Helper()
	d.await(message, func() bool {
		for line := range strings.Lines(d.Log()) {
			attributes = nil
			_ = json.Unmarshal([]byte(line), &attributes) // It skips the values that are no texts.
			if attributes["msg"] == message {
				return true
			}
		}
		return false
	})
	return attributes
}

// AwaitPage waits until a page holds a text, and returns it with its status.
func (d *Daemon) AwaitPage(path, text string) (page string, status int) {
	d.t.Helper()
	url := "http://" + d.AwaitLog("serving health and metrics")["http"] + path
	d.await(text, func() bool {
		response, err := http.Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		page, status = string(body), response.StatusCode
		return err == nil && strings.Contains(page, text)
	})
	return page, status
}

// URL is where a broker's clients connect.
func (d *Daemon) URL() string { return "tls://" + d.AwaitLog("listening")["address"] }

// Signal signals the daemon, which must be running.
func (d *Daemon) Signal(signal syscall.Signal) {
	d.t.Helper()
	d.check(d.cmd.Process.Signal(signal))
}

// Wait waits for the daemon to end. The result's Stderr is its log.
func (d *Daemon) Wait() Result {
	d.t.Helper()
	select {
	case <-d.ended:
	case <-time.After(patience):
		d.t.Fatalf("%s did not end; its log:\n%s", d.cmd, d.Log())
	}
	return Result{Stderr: d.Log(), ExitCode: d.cmd.ProcessState.ExitCode()}
}

func (s *story) daemon(args []string) outcome {
	name := args[0]
	if args[1] == "stop" {
		if s.daemons[name] == nil {
			s.script.Fatalf("no daemon %q", name)
		}
		s.daemons[name].Signal(syscall.SIGTERM)
		return exited(s.daemons[name].Wait(), 0)
	}
	cmd := exec.Command(filepath.Join(binDir, "tfsystem"), args[1:]...)
	// A home of its own keeps the engine's SSH configuration from it.
	cmd.Dir, cmd.Env = s.script.MkAbs("."), append(s.environ(), "HOME="+s.t.TempDir())
	if s.daemons[name] = StartDaemon(s.t, cmd); args[1] == "broker" {
		s.script.Setenv(name+"_url", s.daemons[name].URL())
	}
	return outcome{}
}
