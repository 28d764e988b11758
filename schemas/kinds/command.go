package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Command is a user's command, run for its effect.
type Command struct {
	schemas.Unlocked
	// Command is for /bin/sh; Argv is a program and its arguments. One is set.
	Command string            `json:"command,omitempty" secret:"command"`
	Argv    []string          `json:"argv,omitempty" secret:"command"`
	Env     map[string]string `json:"env,omitempty" secret:"always"`
	EnvWO   map[string]string `json:"env_wo,omitempty" secret:"write-only"`
	Stdin   string            `json:"stdin,omitempty" secret:"always"`
	Dir     string            `json:"dir,omitempty"`
	User    string            `json:"user,omitempty"`
	// Creates skips the command if this path exists.
	Creates string `json:"creates,omitempty"`
	// OKExitCodes are the codes that count as success; by default, 0.
	OKExitCodes []int64 `json:"ok_exit_codes,omitempty"`
	// Sensitive is as in Job.
	Sensitive *bool `json:"sensitive,omitempty"`
	// OutputLimit is how many bytes of each stream the reply may hold, if that is less than 4 MiB.
	OutputLimit int `json:"output_limit,omitempty"`
	// Hook marks a command that a rollout runs around a change. It is no part of the host's state.
	Hook bool `json:"hook,omitempty"`
}

// CommandState is how a command ended. It is empty if Creates skipped it.
type CommandState struct {
	ExitCode  *int64 `json:"exit_code,omitempty"`
	Stdout    []byte `json:"stdout,omitempty" secret:"reply"`
	Stderr    []byte `json:"stderr,omitempty" secret:"reply"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Query is a Command that is run for its output, and so is no change to the host.
type Query struct{ Command }

// Kind implements Spec.
func (Query) Kind() string { return "query" }

// Kind implements Spec.
func (Command) Kind() string { return "cmd" }

// Sensitivity implements Discreet.
func (c Command) Sensitivity() *bool { return c.Sensitive }

var programName = regexp.MustCompile(`^[\w./+-]+$`)

// Title implements Discreet. It is the program's name.
func (c Command) Title() string {
	for word := range strings.FieldsSeq(c.Script()) {
		if len(word) <= 128 && programName.MatchString(word) {
			return path.Base(word)
		}
		break
	}
	return ""
}

// Untitled is the key of a command whose text is not in clear.
const Untitled = "command"

// Key implements Spec. Any word of a command may be a value that Terraform holds sensitive.
func (c Command) Key() string {
	if schemas.SecrecyOf(c.Sensitive) == schemas.KeepClear {
		return cmp.Or(c.Title(), Untitled)
	}
	return Untitled
}

// maxOutputInFlight bounds each stream in the replies of all the hosts that run a command together.
const maxOutputInFlight = 128 << 20

// Among is the command for one of many hosts, whose replies must fit in memory together.
func (c Command) Among(hosts int) schemas.Spec {
	if share := maxOutputInFlight / hosts; share < schemas.MaxOutput {
		c.OutputLimit = share
	}
	return c
}

// Among is as for a Command.
func (q Query) Among(hosts int) schemas.Spec { return Query{q.Command.Among(hosts).(Command)} }

// Script is the command for a shell.
func (c Command) Script() string {
	if c.Argv != nil {
		return schemas.ShellJoin(c.Argv...)
	}
	return c.Command
}

// Accepts reports whether an exit code counts as success.
func (c Command) Accepts(exitCode int64) bool {
	return slices.Contains(c.OKExitCodes, exitCode) || len(c.OKExitCodes) == 0 && exitCode == 0
}

// Validate implements Spec.
func (c Command) Validate() error {
	switch {
	case c.Command != "" && c.Argv != nil:
		return schemas.Field("argv", errors.New("conflicts with command"))
	case c.Argv != nil && (len(c.Argv) == 0 || c.Argv[0] == "" || c.Argv[0][0] == '-'): // Some shells' exec takes options.
		return schemas.Field("argv", errors.New("must start with a program"))
	case c.OutputLimit < 0:
		return schemas.Field("output_limit", schemas.ErrNegative)
	case slices.ContainsFunc(c.OKExitCodes, func(code int64) bool { return code < 0 || code > 255 }):
		return schemas.Field("ok_exit_codes", errors.New("must be from 0 to 255"))
	}
	scriptField := "command"
	if c.Argv != nil {
		scriptField = "argv"
	}
	return cmp.Or(
		schemas.Field(scriptField, CheckScript(c.Script())),
		schemas.Field("env", checkEnv(c.Env)),
		schemas.Field("env_wo", checkEnv(c.EnvWO)),
		schemas.Field("stdin", CheckInlineSize(len(c.Stdin))),
		schemas.Optional("dir", c.Dir, schemas.CheckPath),
		schemas.Optional("user", c.User, schemas.CheckAccountName),
		schemas.Optional("creates", c.Creates, schemas.CheckPath),
	)
}

// CheckScript accepts a shell command.
func CheckScript(script string) error {
	if strings.TrimSpace(script) == "" {
		return errors.New("must hold a command")
	}
	return schemas.CheckText(script)
}

var envName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// CheckEnvName accepts the name of an environment variable.
func CheckEnvName(name string) error {
	if !envName.MatchString(name) {
		return fmt.Errorf("%q is not a variable name: use letters, digits and _, and no digit first", name)
	}
	return nil
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if err := CheckEnvName(name); err != nil {
			return err
		}
		if err := schemas.CheckText(name + "=" + value); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
	}
	return nil
}
