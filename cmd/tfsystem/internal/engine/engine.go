// Package engine runs Terraform or OpenTofu on the root module in the current folder, and reads its plan, state and schemas.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
)

// stopDelay is how long an interrupted engine has to release the lock on its state.
const stopDelay = 30 * time.Second

// Engine is Terraform or OpenTofu.
type Engine struct {
	// Env amends the environment.
	Env      []string
	program  string
	planArgs []string
}

func (e *Engine) name() string { return filepath.Base(e.program) }

// ReadsTofuFiles reports whether the engine is OpenTofu, which prefers main.tofu to main.tf.
func (e *Engine) ReadsTofuFiles() bool { return strings.Contains(e.name(), tofu) }

// Plan makes a plan, and changes no state. Numbers in its resource changes are json.Number.
func (e *Engine) Plan(ctx context.Context, refresh bool) (plan *tfjson.Plan, err error) {
	private, err := os.MkdirTemp("", "tfsystem-plan-") // a saved plan holds every secret
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(private)) }()
	saved, err := filepath.Abs(filepath.Join(private, "plan"))
	if err != nil {
		return nil, err
	}
	args := []string{"plan", "-json", "-input=false", fmt.Sprint("-refresh=", refresh), "-out=" + saved}
	if _, err := e.run(ctx, append(args, e.planArgs...)...); err != nil {
		return nil, err
	}
	plan = new(tfjson.Plan)
	plan.UseJSONNumber(true)
	return plan, e.decode(ctx, plan, "show", "-json", "-no-color", saved)
}

// State reads the state, whose numbers are json.Number. Its Values are nil if it is empty.
func (e *Engine) State(ctx context.Context) (*tfjson.State, error) {
	state := new(tfjson.State)
	state.UseJSONNumber(true)
	return state, e.decode(ctx, state, "show", "-json", "-no-color")
}

// PullState returns the state as its backend keeps it.
func (e *Engine) PullState(ctx context.Context) ([]byte, error) { return e.run(ctx, "state", "pull") }

// Schemas reads the schemas of the module's providers.
func (e *Engine) Schemas(ctx context.Context) (*tfjson.ProviderSchemas, error) {
	schemas := new(tfjson.ProviderSchemas)
	return schemas, e.decode(ctx, schemas, "providers", "schema", "-json", "-no-color")
}

func (e *Engine) decode(ctx context.Context, into json.Unmarshaler, args ...string) error {
	output, err := e.run(ctx, args...)
	if err != nil {
		return err
	}
	// Warnings, such as that about overridden providers, may come before the one line of JSON.
	for line := range bytes.Lines(output) {
		if bytes.HasPrefix(line, []byte(`{"`)) {
			output = line
		}
	}
	if err := into.UnmarshalJSON(output); err != nil {
		return fmt.Errorf("reading the output of %s %s: %w", e.name(), args[0], err)
	}
	return nil
}

func (e *Engine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, e.program, args...)
	cmd.Env = append(cmd.Environ(), "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1")
	cmd.Env = append(cmd.Env, e.Env...)
	cmd.WaitDelay = stopDelay
	// The engine gets our interrupt and not the terminal's too. At a second one it would end at once, and leave its state locked.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func (e *Engine) run(ctx context.Context, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := e.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		said := cmp.Or(diagnostics(stdout.Bytes()), strings.TrimSpace(stderr.String()), err.Error())
		return nil, fmt.Errorf("%s %s failed:\n%s", e.name(), args[0], said)
	}
	return stdout.Bytes(), nil
}

// diagnostics formats the errors in a log of JSON lines. It leaves out the source
// lines that they quote, since those may hold secrets.
func diagnostics(log []byte) string {
	var said []string
	for line := range bytes.Lines(log) {
		var message struct{ Diagnostic tfjson.Diagnostic }
		if json.Unmarshal(line, &message) != nil || message.Diagnostic.Severity != tfjson.DiagnosticSeverityError {
			continue
		}
		d := message.Diagnostic
		text := d.Summary
		if d.Range != nil {
			text = fmt.Sprintf("%s:%d: %s", d.Range.Filename, d.Range.Start.Line, text)
		}
		if d.Detail != "" {
			text += "\n  " + strings.ReplaceAll(strings.TrimSpace(d.Detail), "\n", "\n  ")
		}
		said = append(said, text)
	}
	return strings.Join(said, "\n")
}
