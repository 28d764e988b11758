package resources

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/provider/internal/tfstruct"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

var commandDocs = outputDocs.With(catalog.Docs{
	"triggers": "A list, a map or any other value. The command runs again when it changes; " +
		"for the `revision` of another resource, on just the hosts where that changed.",
	"destroy_command": "A command for `/bin/sh` that undoes this one. It gets the same `env`, `dir` and `user`.",
	"retries":         "How often to run it again if it fails, or if `check` still fails after it. Default: 0.",
	"retry_delay":     "The time before each retry. Default: `5s`.",
})

const defaultRetryDelay = 5 * time.Second

// retryCount is the attribute retries.
type retryCount int64

func (count retryCount) Check() error {
	if count < 0 || count > 1000 {
		return errors.New("must be from 0 to 1000")
	}
	return nil
}

var commandOverrides = query.ByHost(tfstruct.Outputs(field.Of(reflect.TypeFor[output]()), outputDocs), "With `hosts`: the latest outcome on each.")

type command struct {
	declare.Base[kinds.Command, kinds.CommandState, commandMemo]
	TriggerValues  tftypes.Value     `json:"triggers" attr:"optional"`
	DestroyCommand field.Script      `json:"destroy_command" attr:"optional"`
	RetryCount     *retryCount       `json:"retries" attr:"optional"`
	RetryDelay     *schemas.Duration `json:"retry_delay" attr:"optional"`
	output
	fleetOutput
}

type commandMemo struct {
	// Ran is the digest of the run that last succeeded.
	Ran      string `json:"ran,omitempty"`
	NeverRan bool   `json:"never_ran,omitempty"`
	// Checked is the digest of the check that passed then.
	Checked string `json:"checked,omitempty"`
	// Env is what the templates gave that run. It is kept only for destroy_command, since a host that is dropped may have no variables by then.
	Env field.Env `json:"env,omitempty"`
}

func isSensitive(spec kinds.Command) bool {
	return schemas.SecrecyOf(spec.Sensitive) == schemas.KeepNothing
}

// Plan leaves it to an apply to move the output when sensitive changes. That runs nothing.
func (c *command) Plan(plan *lifecycle.Planning) {
	if plan.Prior != nil && isSensitive(c.Spec) != tfvalue.As[bool](plan.Prior["sensitive"]) {
		c.SetUnknown("stdout")
	}
	if plan.Prior == nil || !c.IsKnown("render") || !c.HasTemplate() || c.IsNull("destroy_command") {
		return
	}
	// Only a run gives the memo the env for that command.
	if plan.Prior["destroy_command"].IsNull() {
		plan.Replace("destroy_command")
	} else if !render.IsSet(plan.Prior) {
		plan.Replace("render")
	}
}

// Upgrade hides the sensitive output that release 0.1.0 kept in stdout, stderr and by_host.
func (c *command) Upgrade() (changed bool) {
	if !isSensitive(c.Spec) || c.SensitiveStdout != nil || c.SensitiveByHost != nil {
		return false
	}
	c.output = c.placed(true)
	if c.ByHost != nil {
		c.fleetOutput = fleetOutputOf(c.outputs(), true)
	}
	return true
}

// Key is constant, since any part of a command may be sensitive.
func (*command) Key() (string, bool) { return "cmd", true }

func (c *command) Identity() []string { return []string{runDigest(c.Spec, nil)} }

// runDigest changes when the command is to run again. Stored states depend on its exact form, in which env is never null.
func runDigest(spec kinds.Command, stamps []string) string {
	env := maps.Collect(maps.All(spec.Env))
	encoded, _ := json.Marshal([]any{spec.Command, spec.Argv, env, spec.Stdin, spec.Dir, spec.User, stamps}) // Text always encodes.
	return schemas.Digest(encoded)[:32]
}

func (c *command) Triggers() [][]string { return [][]string{revision.Flatten(c.TriggerValues)} }

func (c *command) checkDigest() string {
	if c.Spec.CheckWith == "" {
		return ""
	}
	return schemas.DigestText(string(c.Spec.CheckWith))[:32]
}

// ToSpec lets the check decide on a first run and on a repair. After an edit or a trigger the command runs anyway.
func (c *command) ToSpec(on lifecycle.On[commandMemo]) (kinds.Command, lifecycle.Need) {
	spec := c.specOn(on)
	if on.Purpose != lifecycle.Apply {
		return spec, lifecycle.Nothing
	}
	hasRun := on.Memo.Ran == runDigest(spec, on.Stamps)
	if hasRun && on.Memo.Checked == c.checkDigest() && (spec.CheckWith == "" || len(on.Drift) == 0) {
		return spec, lifecycle.Nothing
	}
	spec.HasRun = hasRun && spec.CheckWith == "" // The history must not keep a check that was taken away, for tfsystem drift to run.
	spec.CheckFirst = spec.CheckWith != "" && (hasRun || on.Memo.Ran == "")
	return spec, lifecycle.Now
}

// specOn has the host's own env.
func (c *command) specOn(on lifecycle.On[commandMemo]) kinds.Command {
	spec, _ := c.Base.ToSpec(lifecycle.On[commandMemo]{Variant: on.Variant})
	if on.Purpose == lifecycle.Leave && on.Memo.Env != nil && c.HasTemplate() {
		spec.Env = on.Memo.Env
	}
	return spec
}

func (c *command) Check(variant *string) schemas.Spec {
	if c.Spec.CheckWith == "" {
		return nil
	}
	return c.specOn(lifecycle.On[commandMemo]{Variant: variant}).AsCheck()
}

func (c *command) Retries() (count int, delay time.Duration) {
	if c.RetryCount == nil {
		return 0, 0
	}
	return int(*c.RetryCount), time.Duration(*cmp.Or(c.RetryDelay, new(schemas.Duration(defaultRetryDelay))))
}

// FromState has nothing to show, since the outputs are the command's and not the check's.
func (*command) FromState(lifecycle.On[commandMemo], kinds.CommandState) {}

func (c *command) Remember(on lifecycle.On[commandMemo], done lifecycle.Done[kinds.Command, kinds.CommandState]) commandMemo {
	hadNotRun := on.Memo.Ran == "" || on.Memo.NeverRan
	if done.Failed {
		return commandMemo{Ran: on.Memo.Ran, NeverRan: hadNotRun, Env: on.Memo.Env}
	}
	// What the check has found in place is not for destroy_command to take away.
	found := done.After.Passed && !done.Acted
	memo := commandMemo{Ran: runDigest(done.Spec, on.Stamps), Checked: c.checkDigest(), NeverRan: hadNotRun && found}
	if on.Variant != nil && c.DestroyCommand != "" {
		memo.Env = done.Spec.Env
	}
	return memo
}

// Occasion is empty for a repair, which the check keeps from being repeated, and for a job that runs nothing.
func (c *command) Occasion(on lifecycle.On[commandMemo]) string {
	spec, need := c.ToSpec(on)
	if need == lifecycle.Now && spec.Condition() != nil && on.Memo.Ran != "" {
		return ""
	}
	return runDigest(spec, on.Stamps)
}

func (c *command) Undo(memo commandMemo) (schemas.Spec, bool) {
	ran := c.specOn(lifecycle.On[commandMemo]{Purpose: lifecycle.Leave, Memo: memo})
	undo := kinds.Command{Command: c.DestroyCommand, Env: ran.Env, Dir: ran.Dir, User: ran.User, Sensitive: ran.Sensitive}
	return undo, c.DestroyCommand != "" && !memo.NeverRan
}

// IsIrreversible counts output too, which only this resource's state has.
func (c *command) IsIrreversible() (is, canBe bool) {
	printed := func(o output) bool { return !o.isEmpty() }
	return c.DestroyCommand != "" || printed(c.output) || slices.ContainsFunc(slices.Collect(maps.Values(c.outputs())), printed), true
}

func (c *command) Report(report lifecycle.Report[kinds.CommandState]) {
	known := c.outputs()
	if c.ByHost == nil {
		known[report.Former] = c.output
	}
	for host, former := range report.Renamed {
		if printed, ran := known[former]; ran {
			known[host] = printed
		}
	}
	for host, state := range report.States {
		if !state.Passed || known[host].ExitCode == nil {
			known[host] = outputOf(state)
		}
		if state.Truncated {
			report.Warn(host, truncatedOutput)
		}
	}
	outputs := map[string]output{}
	for _, host := range report.Members {
		if printed, ran := known[host]; ran {
			outputs[host] = printed
		}
	}
	fitOutputs(outputs, maxFleetOutput, func(host string) { report.Warn(host, truncatedOutput) })
	if report.Fleet {
		c.output, c.fleetOutput = output{}, fleetOutputOf(outputs, isSensitive(c.Spec))
	} else {
		c.output, c.fleetOutput = outputs[report.Members[0]].placed(isSensitive(c.Spec)), fleetOutput{}
	}
}

var commandData = query.Data[kinds.Command, kinds.Query, kinds.CommandState, output]{
	Name:       "cmd",
	DataSource: catalog.DataSource{Doc: "Runs a command for its output, in every plan. It must change nothing.", Inputs: kinds.InvocationDocs, Outputs: outputDocs},
	Ask:        func(q kinds.Command) kinds.Query { return kinds.Query{Command: q} },
	Answer: func(q kinds.Command, found kinds.CommandState, warn func(string)) (output, error) {
		if found.Truncated {
			warn(truncatedOutput)
		}
		return outputOf(found).placed(isSensitive(q)), nil
	},
	Fit: func(answers map[string]output, warn func(host, message string)) {
		fitOutputs(answers, maxFleetOutput, func(host string) { warn(host, truncatedOutput) })
	},
}
