package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/provider"
)

//go:embed module.tf
var moduleConfig string

// engineTimeout is far beyond a round and the faults that it can meet: an engine that runs so long waits for a job that is lost.
const engineTimeout = 6 * time.Minute

// A workload is what one round does on each host.
type workload struct {
	files, lines, commands int
	parts
}

// A module is a root module with a state of its own, which is applied round after round.
type module struct {
	name, dir, engine string
	hosts             map[string]*host
	workload
	// gate is a script, or empty. A module with one goes without sudo, which would hide SSH_CLIENT from it.
	gate  string
	round int
}

// An apply is what Terraform said of one round.
type apply struct {
	module *module
	round  int
	span
	// errors is empty if it succeeded.
	errors string
	// The resources that were acknowledged on all hosts: names of files, lines, and tokens of commands.
	files, lines, commands []string
	// completed has the same of system.tf, by the names of its blocks.
	completed map[string]bool
	// reports is what the state then held of the commands' runs.
	reports []report
}

type report struct {
	host           *host
	Stdout, Stderr string
	ExitCode       int `json:"exit_code"`
}

// addModule writes a module's folder, and prepares its hosts.
func (t *trial) addModule(m *module) error {
	t.modules = append(t.modules, m)
	m.dir, m.engine = filepath.Join(t.dir, m.name), t.engine
	inventory := ""
	for name, h := range m.hosts {
		if err := m.equip(h); err != nil {
			return err
		}
		if h.told {
			inventory += fmt.Sprintf("    %q = { ssh = { max_sessions = %d } }\n", name, h.most)
		}
	}
	err := os.Mkdir(m.dir, 0o700)
	for name, content := range map[string]string{
		"main.tf":      moduleConfig,
		"system.tf":    systemConfig,
		"versions.tf":  fmt.Sprintf("terraform {\n  required_providers {\n    system = { source = %q }\n  }\n}\n", provider.Address),
		"provider.tf":  fmt.Sprintf("provider \"system\" {\n  queue = %s\n  sudo = %t\n  inventory = {\n%s  }\n}\n", t.site.Queue(), m.gate == "", inventory),
		".terraformrc": fmt.Sprintf("provider_installation {\n  dev_overrides { %q = %q }\n}\n", provider.Address, binDir(t.dir)),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(m.dir, name), []byte(content), 0o600))
	}
	return err
}

// token is unique to a module, round and number.
func (m *module) token(number string) string { return fmt.Sprintf("%s-%d-%s", m.name, m.round, number) }

// nextRound writes the variables of a new round.
func (m *module) nextRound() error {
	m.round++
	if err := m.writeSystemRound(); err != nil {
		return err
	}
	hosts, files, lines, commands := []string{}, map[string]int{}, []string{}, map[string]string{}
	for name := range m.hosts {
		hosts = append(hosts, name)
	}
	slices.Sort(hosts)
	for i := range m.files {
		name := fmt.Sprint(m.name, "-", i)
		files[name] = paddingOf(name)
	}
	for i := range m.lines {
		lines = append(lines, m.token(fmt.Sprint(i)))
	}
	for i := range m.commands {
		commands[fmt.Sprint(i)] = m.token(fmt.Sprint(i))
	}
	return writeJSON(filepath.Join(m.dir, "terraform.tfvars.json"), map[string]any{
		"round": m.round, "hosts": hosts, "files": files, "lines": lines, "commands": commands, "gate": m.gate,
	})
}

// apply runs the next round. That Terraform reports errors is no error here.
func (m *module) apply(ctx context.Context) (*apply, error) {
	if err := m.nextRound(); err != nil {
		return nil, err
	}
	a := &apply{module: m, round: m.round, span: span{began: time.Now()}, completed: map[string]bool{}}
	printed, succeeded, err := m.run(ctx, "apply", "-auto-approve", "-json")
	if a.ended = time.Now(); err != nil {
		return nil, err
	}
	for line := range bytes.Lines(printed) {
		a.hear(line)
	}
	if !succeeded && a.errors == "" {
		a.errors = string(printed)
	}
	return a, a.readState()
}

// hear takes a line of the engine's machine-readable output.
func (a *apply) hear(line []byte) {
	var message struct {
		Type string
		Hook struct {
			Action   string
			Resource struct {
				Type string `json:"resource_type"`
				Name string `json:"resource_name"`
				Key  string `json:"resource_key"`
			}
		}
		Diagnostic struct{ Severity, Summary, Detail string }
	}
	switch resource := &message.Hook.Resource; {
	case json.Unmarshal(line, &message) != nil:
	case message.Diagnostic.Severity == "error":
		a.errors += message.Diagnostic.Summary + ": " + message.Diagnostic.Detail + "\n"
	case message.Type != "apply_complete" || message.Hook.Action == "delete":
	case resource.Name != "each":
		a.completed[resource.Name] = true
	case resource.Type == "system_file":
		a.files = append(a.files, resource.Key)
	case resource.Type == "system_file_line":
		a.lines = append(a.lines, resource.Key)
	default:
		a.commands = append(a.commands, a.module.token(resource.Key))
	}
}

func (a *apply) readState() error {
	text, err := os.ReadFile(filepath.Join(a.module.dir, "terraform.tfstate"))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return nil
	}
	var state struct {
		Resources []struct {
			Instances []struct {
				Attributes struct {
					ByHost map[string]report `json:"by_host"`
				}
			}
		}
	}
	if err := errors.Join(err, json.Unmarshal(text, &state)); err != nil {
		return err
	}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			for name, r := range instance.Attributes.ByHost {
				r.host = a.module.hosts[name]
				a.reports = append(a.reports, r)
			}
		}
	}
	return nil
}

// run adds what the engine prints to the module's log.
func (m *module) run(ctx context.Context, args ...string) (printed []byte, succeeded bool, err error) {
	log, err := os.OpenFile(m.dir+".log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, false, err
	}
	defer log.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, engineTimeout, fmt.Errorf("%s: round %d did not end within %v", m.name, m.round, engineTimeout))
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, m.engine, args...)
	cmd.Dir, cmd.Env = m.dir, []string{"HOME=" + m.dir, "TF_INPUT=0", "TF_CLI_ARGS=-no-color", "CHECKPOINT_DISABLE=1"}
	cmd.Stdout = io.MultiWriter(log, &output)
	cmd.Stderr = cmd.Stdout
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	ended, err := cluster.Launch(cmd)
	if err != nil {
		return nil, false, err
	}
	succeeded = <-ended == nil
	return output.Bytes(), succeeded, context.Cause(ctx)
}
