package resources

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/query"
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
})

var commandOverrides = query.ByHost(tfstruct.Outputs(field.Of(reflect.TypeFor[output]()), outputDocs), "With `hosts`: the latest outcome on each.")

type command struct {
	declare.Base[kinds.Command, kinds.CommandState, commandMemo]
	TriggerValues  tftypes.Value `json:"triggers" attr:"optional"`
	DestroyCommand field.Script  `json:"destroy_command" attr:"optional"`
	output
	fleetOutput
}

type commandMemo struct {
	// Ran is the digest of the run that last succeeded.
	Ran      string `json:"ran,omitempty"`
	NeverRan bool   `json:"never_ran,omitempty"`
}

func isSensitive(spec kinds.Command) bool {
	return schemas.SecrecyOf(spec.Sensitive) == schemas.KeepNothing
}

// Plan leaves it to an apply to move the output when sensitive changes. That runs nothing.
func (c *command) Plan(plan *lifecycle.Planning) {
	if plan.Prior != nil && isSensitive(c.Spec) != tfvalue.As[bool](plan.Prior["sensitive"]) {
		c.SetUnknown("stdout")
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

func (c *command) Identity() []string { return []string{c.digest(nil)} }

// digest changes when the command is to run again. Stored states depend on its exact form, in which env is never null.
func (c *command) digest(stamps []string) string {
	spec, env := c.Spec, maps.Collect(maps.All(c.Spec.Env))
	encoded, _ := json.Marshal([]any{spec.Command, spec.Argv, env, spec.Stdin, spec.Dir, spec.User, stamps}) // Text always encodes.
	return schemas.Digest(encoded)[:32]
}

func (c *command) Triggers() [][]string { return [][]string{revision.Flatten(c.TriggerValues)} }

func (c *command) ToSpec(on lifecycle.On[commandMemo]) (kinds.Command, lifecycle.Need) {
	if on.Purpose != lifecycle.Apply || on.Memo.Ran == c.digest(on.Stamps) {
		return c.Spec, lifecycle.Nothing
	}
	return c.Spec, lifecycle.Now
}

func (c *command) Remember(on lifecycle.On[commandMemo], done lifecycle.Done[kinds.Command, kinds.CommandState]) commandMemo {
	if done.Failed {
		return commandMemo{Ran: on.Memo.Ran, NeverRan: on.Memo.Ran == ""}
	}
	return commandMemo{Ran: c.digest(on.Stamps)}
}

func (c *command) Occasion(on lifecycle.On[commandMemo]) string { return c.digest(on.Stamps) }

func (c *command) Undo(memo commandMemo) (schemas.Spec, bool) {
	undo := kinds.Command{Command: c.DestroyCommand, Env: c.Spec.Env, Dir: c.Spec.Dir, User: c.Spec.User, Sensitive: c.Spec.Sensitive}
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
		known[host] = outputOf(state)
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
