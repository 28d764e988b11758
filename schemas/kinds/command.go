package kinds

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/shellwords"
)

// Command is a user's command, run for its effect.
type Command struct {
	schemas.NoLocks
	// Command is for /bin/sh; Argv is a program and its arguments. One is set.
	Command field.Script      `json:"command,omitempty" secret:"command" attr:"optional,invocation,one_of=argv"`
	Argv    Argv              `json:"argv,omitempty" secret:"command" attr:"optional,invocation"`
	Env     field.Env         `json:"env,omitempty" secret:"always" attr:"optional,invocation,rendered"`
	EnvWO   field.Env         `json:"env_wo,omitempty" secret:"write-only" attr:"optional"`
	Stdin   field.Content     `json:"stdin,omitempty" secret:"always" attr:"optional,invocation"`
	Dir     field.Path        `json:"dir,omitempty" attr:"optional,invocation"`
	User    field.AccountName `json:"user,omitempty" attr:"optional,invocation"`
	// Creates skips the command if this path exists.
	Creates field.Path `json:"creates,omitempty" attr:"optional"`
	// CheckWith must succeed after the command. With CheckFirst, the command is skipped if it does so before.
	CheckWith  field.Script `json:"check,omitempty" secret:"command" attr:"optional,conflicts=creates"`
	CheckFirst bool         `json:"check_first,omitempty"`
	// HasRun skips the command. Its job only tells the history how the command is now declared.
	HasRun bool `json:"has_run,omitempty"`
	// OKExitCodes are the codes that count as success; by default, 0.
	OKExitCodes ExitCodes `json:"ok_exit_codes,omitempty" attr:"optional"`
	// Sensitive is as in Job.
	Sensitive *bool `json:"sensitive,omitempty" attr:"optional"`
	// OutputLimit is how many bytes of each stream the reply may hold, if that is less than 4 MiB.
	OutputLimit int `json:"output_limit,omitempty"`
	// Hook marks a command of a rollout, or of tfsystem exec. It is no part of the host's state.
	Hook bool `json:"hook,omitempty"`
}

// CommandState is how a command ended. It is empty if Creates skipped it.
type CommandState struct {
	ExitCode  *int64 `json:"exit_code,omitempty"`
	Stdout    []byte `json:"stdout,omitempty" secret:"reply"`
	Stderr    []byte `json:"stderr,omitempty" secret:"reply"`
	Truncated bool   `json:"truncated,omitempty"`
	// Passed says that the command was skipped for its check, or for HasRun.
	Passed bool `json:"passed,omitempty"`
}

// Query is a Command that is run for its output, and so is no change to the host.
type Query struct{ Command }

// InvocationDocs describes what the resource and the data source have in common.
var InvocationDocs = catalog.Docs{
	"command":       "A command for `/bin/sh`. Quote what you put in it with `shell_quote`.",
	"argv":          "A program and its arguments, in place of `command`. No shell interprets them.",
	"env":           "Variables to add to the environment. They appear on no command line.",
	"stdin":         "The command's input, up to 16 MiB.",
	"dir":           "The working directory.",
	"user":          "Run as this account, through sudo.",
	"ok_exit_codes": "The exit codes that count as success. Default: `[0]`.",
	"sensitive": "What [the history](../guides/secrets.md#commands) keeps of the command and its output. Unset: both, sealed. " +
		"`false`: both, in clear. `true`: neither, and errors quote no output; the output is then in `sensitive_stdout` and `sensitive_stderr`, which no " +
		"plan prints.",
}

var _ = catalog.Register[Command, CommandState](catalog.Resource{
	Doc: "Runs a command once on each host, and remembers that in the state. It runs again when `command`, `argv`, `env`, `stdin`, `dir`, `user` or " +
		"`triggers` change, and on a new machine.\n\n" +
		"Destroy runs `destroy_command`, if there is one and no other resource declares the same command. It cannot be imported.",
	RunsOnce: true,
	Attributes: InvocationDocs.With(catalog.Docs{
		"env_wo": "Variables that stay out of the plan, the state and the history, and are masked in the output. " +
			"A change does not run the command again, and `destroy_command` does not get them.",
		"check": "A command for `/bin/sh` that changes nothing, and succeeds if the work is in place. Every refresh runs it, with the same `env`, `dir` and `user`. " +
			"[Where it fails, the command runs again](../guides/second-day.md#repair-what-has-no-resource). Where it succeeds at first, the command is skipped.",
		"creates": "Skip the command if this path exists. It is taken literally, not as a pattern.",
	}),
})

var _ interface {
	catalog.Declarer[CommandState]
	catalog.Effector[CommandState]
	catalog.Placer
	schemas.Conditional
	schemas.CrossChecker
	schemas.Discreet
	schemas.ReplyLimiter
	schemas.Restater
} = Command{}

func (Query) Kind() string { return "query" }

func (Command) Kind() string { return "cmd" }

func (c Command) Sensitivity() *bool { return c.Sensitive }

var programName = regexp.MustCompile(`^[\w./+-]+$`)

// Title is the program's name.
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

// Key is Untitled as a rule, since any word of a command may be a value that Terraform holds sensitive.
func (c Command) Key() string {
	if schemas.SecrecyOf(c.Sensitive) == schemas.KeepClear {
		return cmp.Or(c.Title(), Untitled)
	}
	return Untitled
}

// maxOutputInFlight bounds each stream in the replies of all the hosts that run a command together.
const maxOutputInFlight = 128 << 20

// LimitReply is the command for one of many hosts, whose replies must fit in memory together.
func (c Command) LimitReply(hosts int) schemas.Spec {
	if share := maxOutputInFlight / hosts; share < schemas.MaxOutput {
		c.OutputLimit = share
	}
	return c
}

// LimitReply is as for a Command.
func (q Query) LimitReply(hosts int) schemas.Spec {
	return Query{q.Command.LimitReply(hosts).(Command)}
}

// Script is the command for a shell.
func (c Command) Script() string {
	if c.Argv != nil {
		return shellwords.Join(c.Argv...)
	}
	return string(c.Command)
}

// AsCheck runs CheckWith alone. It lacks EnvWO, as a refresh does.
func (c Command) AsCheck() Check {
	return Check{Command: c.CheckWith, Env: c.Env, Dir: c.Dir, User: c.User, Sensitive: c.Sensitive}
}

func (c Command) Condition() schemas.Spec {
	switch {
	case c.HasRun:
		return schemas.Record{} // It always holds.
	case c.CheckFirst:
		return c.AsCheck()
	}
	return nil
}

func (c Command) AsDone() schemas.Spec {
	c.HasRun = true
	return c
}

// Accepts reports whether an exit code counts as success.
func (c Command) Accepts(exitCode int64) bool {
	return slices.Contains(c.OKExitCodes, exitCode) || len(c.OKExitCodes) == 0 && exitCode == 0
}

func (c Command) CrossCheck() error {
	switch {
	case c.Command != "" && c.Argv != nil:
		return schemas.Invalidf("argv", "conflicts with command")
	case c.Argv != nil && (len(c.Argv) == 0 || c.Argv[0] == "" || c.Argv[0][0] == '-'): // Some shells' exec takes options.
		return schemas.Invalidf("argv", "must start with a program")
	case c.Command == "" && c.Argv == nil:
		return schemas.Invalidf("command", "must hold a command")
	case c.OutputLimit < 0:
		return schemas.Invalidf("output_limit", "must not be negative")
	}
	return nil
}

// Argv is a program and its arguments.
type Argv []string

func (a Argv) Check() error { return schemas.CheckText(shellwords.Join(a...)) }

// ExitCodes are ways in which a command can end.
type ExitCodes []int64

func (codes ExitCodes) Check() error {
	if slices.ContainsFunc(codes, func(code int64) bool { return code < 0 || code > 255 }) {
		return errors.New("must be from 0 to 255")
	}
	return nil
}

// Declare makes equal commands one thing, so what undoes them runs when the last has gone.
func (c Command) Declare(catalog.Change[CommandState]) []schemas.Declaration {
	invocation, _ := json.Marshal(Command{Command: c.Command, Argv: c.Argv, Env: c.Env, Stdin: c.Stdin, Dir: c.Dir, User: c.User}) // Text always encodes.
	return []schemas.Declaration{{Thing: schemas.ThingIn("", "cmd", schemas.FingerprintOf(string(invocation))), Listed: true}}
}

func (c Command) Effects(_ CommandState, digest catalog.Digester) []schemas.Effect {
	if c.Hook {
		return nil
	}
	invocation, _ := json.Marshal([]any{c.Command, c.Argv, c.Env, c.Stdin, c.Dir, c.User}) // Text always encodes.
	effect := schemas.Effect{Verb: schemas.Runs, Thing: schemas.ThingIn("", "cmd", digest(invocation))}
	if c.HasRun { // A replay is to run it.
		effect.Own = schemas.Fields{"has_run": json.RawMessage("null")}
	}
	return []schemas.Effect{effect}
}

// Places is the same for all commands, whose keys do not tell them apart.
func (Command) Places(string) []string { return []string{""} }
