package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Evaluate decodes as JSON the value, sensitive or not, that an expression of one line has in the root module.
func (e *Engine) Evaluate(ctx context.Context, expression string, into any) error {
	variables := slices.DeleteFunc(slices.Clone(e.planArgs), func(arg string) bool { return !strings.HasPrefix(arg, "-var") })
	cmd := e.command(ctx, append([]string{"console", "-no-color", "-input=false"}, variables...)...)
	cmd.Stdin = strings.NewReader("nonsensitive(sensitive(base64encode(jsonencode(" + expression + "))))\n")
	output, err := cmd.CombinedOutput()
	var said []string
	for line := range strings.Lines(string(output)) {
		switch line = strings.TrimRight(line, "\r\n"); {
		case err == nil && strings.HasPrefix(line, `"`):
			if value, err := base64.StdEncoding.DecodeString(strings.Trim(line, `"`)); err == nil {
				return json.Unmarshal(value, into)
			}
		case line == "(known after apply)":
			return errors.New("a value is known only after apply, or comes from a variable that is not set")
		case line == "(ephemeral value)":
			return errors.New("a value is ephemeral, so Terraform and OpenTofu pass it only to the provider")
		case line != "" && line[0] != ' ': // The indented lines quote source, which may hold secrets.
			said = append(said, line)
		}
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("%s console failed:\n%s", e.name(), strings.Join(said, "\n")))
}

// Validate returns the errors in a configuration of its own, which can use the providers that the root module has installed.
func (e *Engine) Validate(ctx context.Context, config string) (problems []tfjson.Diagnostic, err error) {
	scratch, err := os.MkdirTemp("", "tfsystem-validate-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	const lockFile = ".terraform.lock.hcl"
	lock, err := os.ReadFile(lockFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	installed, err := filepath.Abs(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"))
	if err := errors.Join(err,
		os.WriteFile(filepath.Join(scratch, lockFile), lock, 0o600), os.WriteFile(filepath.Join(scratch, "main.tf"), []byte(config), 0o600),
	); err != nil {
		return nil, err
	}
	cmd := e.command(ctx, "validate", "-json", "-no-color")
	cmd.Dir, cmd.Env = scratch, append(cmd.Env, "TF_DATA_DIR="+installed, "PWD="+scratch)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, failure := cmd.Output() // It fails for a configuration that is not valid too.
	var verdict struct{ Diagnostics []tfjson.Diagnostic }
	if err := json.Unmarshal(output, &verdict); err != nil {
		return nil, fmt.Errorf("%s validate failed: %w\n%s", e.name(), cmp.Or(ctx.Err(), failure, err), stderr.String())
	}
	return slices.DeleteFunc(verdict.Diagnostics, func(d tfjson.Diagnostic) bool { return d.Severity != tfjson.DiagnosticSeverityError }), nil
}
