package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"terraform.local/tfsystem/deploy/lab/cluster"
)

const (
	engineTimeout = 3 * time.Minute
	// crashReport is how both engines tell of a provider's panic, but not of its being killed.
	crashReport = "plugin crashed!"
)

// firstChange is what an engine prints when it has planned, and turns to the hosts.
var firstChange = regexp.MustCompile(`: (Creating|Modifying|Destroying)\.\.\.`)

// An engine runs Terraform or OpenTofu in a root module.
type engine struct {
	program, dir string
	env          []string
	// log gets each command line and its output.
	log io.Writer
}

// A process is a running engine.
type process struct {
	pid int
	// changing is closed at its first change, and done when it has ended.
	changing, done chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
	// These are valid once it is done. err is set for a hang or a panic, which no fault excuses.
	changingSince time.Time
	exitCode      int
	err           error
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output.Write(text)
	if p.changingSince.IsZero() && firstChange.Match(p.output.Bytes()) {
		p.changingSince = time.Now()
		close(p.changing)
	}
	return len(text), nil
}

// said returns the output on one line, as the engine wraps its diagnostics.
func (p *process) said() string { return strings.Join(strings.Fields(p.output.String()), " ") }

func (e engine) start(ctx context.Context, args ...string) (*process, error) {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	p := &process{changing: make(chan struct{}), done: make(chan struct{})}
	cmd := exec.CommandContext(ctx, e.program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = e.dir, e.env, p, p
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	began := time.Now()
	ended, err := cluster.Launch(cmd)
	if err != nil {
		cancel()
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.done)
		defer cancel()
		<-ended // Its error is the exit code.
		p.exitCode = cmd.ProcessState.ExitCode()
		if ctx.Err() != nil {
			p.err = fmt.Errorf("%s did not end within %s", args[0], engineTimeout)
		} else if strings.Contains(p.said(), crashReport) {
			p.err = fmt.Errorf("the provider crashed in %s", args[0])
		}
		fmt.Fprintf(e.log, "$ %s %s\n%s[%v after %s]\n", e.program, strings.Join(args, " "),
			withoutOverrideWarning(p.output.String()), cmd.ProcessState, time.Since(began).Round(time.Millisecond))
	}()
	return p, nil
}

func (e engine) run(ctx context.Context, args ...string) (*process, error) {
	p, err := e.start(ctx, args...)
	if err != nil {
		return nil, err
	}
	<-p.done
	return p, p.err
}

var overrideWarning = regexp.MustCompile(`(?s)\s*Warning: Provider development overrides.*?releases\.\n`)

func withoutOverrideWarning(output string) string {
	return overrideWarning.ReplaceAllString(output, "")
}

// With no other installation method, the engine has no registry to call.
const cliConfig = `provider_installation {
  dev_overrides { "terraform.local/tfsystem/system" = %q }
}
`

func engineEnv(home string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"TMPDIR=" + home, // for the sockets that killed providers leave
		"TF_CLI_CONFIG_FILE=" + home + "/.terraformrc",
		"TF_CLI_ARGS=-no-color",
		"TF_INPUT=0",
		"TF_IN_AUTOMATION=1",
		"CHECKPOINT_DISABLE=1",
		// These save processor time, which bounds a run.
		"TF_DISABLE_PLUGIN_TLS=1",
		"GOMAXPROCS=1",
		"GOGC=400",
	}
}
