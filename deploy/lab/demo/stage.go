package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"terraform.local/tfsystem/deploy/lab"
)

const pluginDir = "plugins"

// A stage is the demo's temporary root module and its hosts.
type stage struct {
	out   io.Writer
	color bool
	dir   string
	hosts map[string]*lab.Host
}

func newStage(out io.Writer) (*stage, error) {
	dir, err := os.MkdirTemp("", "tfsystem-demo-")
	return &stage{out: out, color: isTerminal(out) && os.Getenv("NO_COLOR") == "", dir: dir, hosts: map[string]*lab.Host{}}, err
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (s *stage) close() error {
	var failures []error
	for _, host := range s.hosts {
		failures = append(failures, host.Close())
	}
	return errors.Join(append(failures, os.RemoveAll(s.dir))...)
}

func (s *stage) writeModule(bin string) error {
	var sshConfig strings.Builder
	homes := map[string]string{}
	for name, host := range s.hosts {
		sshConfig.WriteString(host.ClientConfig(name, host.KeyFile))
		homes[name] = host.Root
	}
	variables, err := json.Marshal(map[string]map[string]string{"homes": homes})
	const provider = "terraform-provider-system"
	// The layout demands a version, and any will do.
	plugins := filepath.Join(s.dir, pluginDir, "terraform.local/tfsystem/system/0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	return errors.Join(err,
		os.WriteFile(filepath.Join(s.dir, "main.tf"), []byte(example), 0o600),
		os.WriteFile(filepath.Join(s.dir, "terraform.tfvars.json"), variables, 0o600),
		os.WriteFile(filepath.Join(s.dir, "ssh_config"), []byte(sshConfig.String()), 0o600),
		os.MkdirAll(plugins, 0o700),
		os.Symlink(filepath.Join(bin, provider), filepath.Join(plugins, provider)),
	)
}

func (s *stage) heading(text string) {
	if s.color {
		text = "\x1b[1;36m" + text + "\x1b[0m"
	}
	fmt.Fprintf(s.out, "\n==> %s\n", text)
}

type step struct {
	heading string
	argv    []string
	// quiet shows the output only if the command fails.
	quiet bool
}

func (s *stage) perform(ctx context.Context, step step) error {
	if step.heading != "" {
		s.heading(step.heading)
	}
	line := filepath.Base(step.argv[0]) + " " + strings.Join(step.argv[1:], " ")
	cmd := exec.CommandContext(ctx, step.argv[0], step.argv[1:]...)
	cmd.Dir, cmd.Env = s.dir, s.environment()
	var withheld bytes.Buffer
	if step.quiet {
		line += " >/dev/null"
		cmd.Stdout = &withheld
	} else {
		cmd.Stdout = s.out
	}
	cmd.Stderr = cmd.Stdout
	// Away from the terminal the engine gets exactly one interrupt; a second would abort its cleanup.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 15 * time.Second

	fmt.Fprintln(s.out, "$", line)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, &withheld)
	}
	return nil
}

// environment leaves out the user's own settings, which could point the demo at their real queue.
func (s *stage) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TF_") || strings.HasPrefix(variable, "TFSYSTEM_") || strings.HasPrefix(variable, "SSH_AUTH_SOCK=")
	})
	env = append(env, "PWD="+s.dir, "TF_CLI_CONFIG_FILE="+os.DevNull, "TF_INPUT=0", "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1")
	if !s.color {
		env = append(env, "TF_CLI_ARGS=-no-color")
	}
	return env
}
