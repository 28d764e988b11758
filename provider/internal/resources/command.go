package resources

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var commandResource = lifecycle.Resource[command, kinds.Command, kinds.CommandState, commandMemo](lifecycle.Definition{
	Name: "cmd",
	Description: "Runs a command once on each host, and remembers that in the state. " +
		"It runs again when `command`, `argv`, `env`, `stdin`, `dir`, `user` or `triggers` change, and on a new machine.\n\n" +
		"Destroy runs `destroy_command`, if there is one and no other resource declares the same command. It cannot be imported.",
	RunsOnce: true,
	Outputs:  outputNames,
	Attributes: merged(invocationAttributes, outputAttributes, byHostAttributes, attributes{
		"env_wo": schema.MapAttribute{
			Optional: true, Sensitive: true, WriteOnly: true, ElementType: types.StringType, Validators: envValidators,
			MarkdownDescription: "Variables that stay out of the plan, the state and the history, and are masked in the output. " +
				"A change does not run the command again, and `destroy_command` does not get them.",
		},
		"triggers": schema.DynamicAttribute{
			Optional: true,
			MarkdownDescription: "A list, a map or any other value. The command runs again when it changes; " +
				"for the `revision` of another resource, on just the hosts where that changed.",
		},
		"creates":         optional("Skip the command if this path exists. It is taken literally, not as a pattern.", schemas.CheckPath),
		"destroy_command": optional("A command for `/bin/sh` that undoes this one. It gets the same `env`, `dir` and `user`.", kinds.CheckScript),
	}),
})

var envValidators = []validator.Map{
	mapvalidator.KeysAre(check.String(kinds.CheckEnvName)...),
	mapvalidator.ValueStringsAre(check.String(schemas.CheckText)...),
}

var invocationAttributes = attributes{
	"command": optional("A command for `/bin/sh`. Quote what you put in it with `shell_quote`.",
		kinds.CheckScript, stringvalidator.ExactlyOneOf(check.Siblings("argv")...)),
	"argv": schema.ListAttribute{
		Optional: true, ElementType: types.StringType, Validators: check.Each(schemas.CheckText, listvalidator.SizeAtLeast(1)),
		MarkdownDescription: "A program and its arguments, in place of `command`. No shell interprets them.",
	},
	"env": schema.MapAttribute{
		Optional: true, ElementType: types.StringType, Validators: envValidators,
		MarkdownDescription: "Variables to add to the environment. They appear on no command line.",
	},
	"stdin": optional("The command's input, up to 16 MiB.", inlineSize),
	"dir":   optional("The working directory.", schemas.CheckPath),
	"user":  optional("Run as this account, through sudo.", schemas.CheckAccountName),
	"ok_exit_codes": schema.ListAttribute{
		Optional: true, ElementType: types.Int64Type, MarkdownDescription: "The exit codes that count as success. Default: `[0]`.",
		Validators: []validator.List{listvalidator.NoNullValues(), listvalidator.ValueInt64sAre(int64validator.Between(0, 255))},
	},
	"sensitive": flag("What [the history](../guides/secrets.md#commands) keeps of the command and its output. " +
		"Unset: both, sealed. `false`: both, in clear. `true`: neither, and errors quote no output; " +
		"the output is then in `sensitive_stdout` and `sensitive_stderr`, which no plan prints."),
}

// invocation is what the resource and the data source have in common.
type invocation struct {
	Command     types.String `tfsdk:"command"`
	Argv        types.List   `tfsdk:"argv"`
	Env         types.Map    `tfsdk:"env"`
	Stdin       types.String `tfsdk:"stdin"`
	Dir         types.String `tfsdk:"dir"`
	User        types.String `tfsdk:"user"`
	OKExitCodes types.List   `tfsdk:"ok_exit_codes"`
	Sensitive   types.Bool   `tfsdk:"sensitive"`
}

func (i *invocation) spec() kinds.Command {
	spec := kinds.Command{
		Command: i.Command.ValueString(), Argv: texts(i.Argv), Env: textsByKey(i.Env), Stdin: i.Stdin.ValueString(),
		Dir: i.Dir.ValueString(), User: i.User.ValueString(), Sensitive: i.Sensitive.ValueBoolPointer(),
	}
	for _, code := range i.OKExitCodes.Elements() {
		spec.OKExitCodes = append(spec.OKExitCodes, code.(types.Int64).ValueInt64())
	}
	return spec
}

type command struct {
	invocation
	output
	fleetOutput
	EnvWO          types.Map     `tfsdk:"env_wo"`
	TriggerValues  types.Dynamic `tfsdk:"triggers"`
	Creates        types.String  `tfsdk:"creates"`
	DestroyCommand types.String  `tfsdk:"destroy_command"`
}

type commandMemo struct {
	// Ran is the digest of the run that last succeeded.
	Ran      string `json:"ran,omitempty"`
	NeverRan bool   `json:"never_ran,omitempty"`
}

// Plan leaves it to an apply to move the output when sensitive changes. That runs nothing.
func (c *command) Plan(_ *lifecycle.Planning, prior *command) {
	if prior != nil && c.Sensitive.ValueBool() != prior.Sensitive.ValueBool() {
		c.Stdout = types.StringUnknown()
	}
}

// Upgrade hides the sensitive output that release 0.1.0 kept in stdout, stderr and by_host.
func (c *command) Upgrade() (changed bool) {
	if !c.Sensitive.ValueBool() || !c.SensitiveStdout.IsNull() || !c.SensitiveByHost.IsNull() {
		return false
	}
	c.output = c.placed(true)
	if !c.ByHost.IsNull() {
		c.show(c.outputs(), true)
	}
	return true
}

func (*command) Show(lifecycle.On[commandMemo], kinds.CommandState) {}

// Key is constant, since any part of a command may be sensitive.
func (*command) Key() types.String { return types.StringValue("cmd") }

func (c *command) Identity() string { return c.digest(nil) }

// digest changes when the command is to run again. Stored states depend on its exact form.
func (c *command) digest(stamps []string) string {
	spec := c.spec()
	encoded, _ := json.Marshal([]any{spec.Command, spec.Argv, spec.Env, spec.Stdin, spec.Dir, spec.User, stamps}) // Text always encodes.
	return schemas.Digest(encoded)[:32]
}

func (c *command) Triggers() [][]string { return dynamicTriggers(c.TriggerValues) }

func (c *command) Want(on lifecycle.On[commandMemo]) (kinds.Command, lifecycle.Need) {
	spec := c.spec()
	spec.EnvWO, spec.Creates = textsByKey(c.EnvWO), c.Creates.ValueString()
	if on.Purpose != lifecycle.Apply || on.Memo.Ran == c.digest(on.Stamps) {
		return spec, lifecycle.Nothing
	}
	return spec, lifecycle.Now
}

func (c *command) Remember(on lifecycle.On[commandMemo], done lifecycle.Done[kinds.Command, kinds.CommandState]) commandMemo {
	if done.Failed {
		return commandMemo{Ran: on.Memo.Ran, NeverRan: on.Memo.Ran == ""}
	}
	return commandMemo{Ran: c.digest(on.Stamps)}
}

func (c *command) Occasion(on lifecycle.On[commandMemo]) string { return c.digest(on.Stamps) }

func (c *command) Undo(memo commandMemo) (schemas.Spec, bool) {
	spec := c.spec()
	return kinds.Command{Command: c.DestroyCommand.ValueString(), Env: spec.Env, Dir: spec.Dir, User: spec.User, Sensitive: spec.Sensitive},
		!c.DestroyCommand.IsNull() && !memo.NeverRan
}

// IsIrreversible counts output too, which only this resource's state has.
func (c *command) IsIrreversible() bool {
	printed := func(o output) bool { return !o.isEmpty() }
	return !c.DestroyCommand.IsNull() || printed(c.output) || slices.ContainsFunc(slices.Collect(maps.Values(c.outputs())), printed)
}

func (c *command) Report(report lifecycle.Report[kinds.CommandState], _ *diag.Diagnostics) {
	known := c.outputs()
	if c.ByHost.IsNull() {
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
	if sensitive := c.Sensitive.ValueBool(); report.Fleet {
		c.output = output{}
		c.show(outputs, sensitive)
	} else {
		c.output = outputs[report.Members[0]].placed(sensitive)
		c.show(nil, sensitive)
	}
}

var commandDataSource = lifecycle.DataSource[invocation, kinds.Query, kinds.CommandState, output](lifecycle.DataDefinition{
	Name:        "cmd",
	Description: "Runs a command for its output, in every plan. It must change nothing.",
	Inputs:      invocationAttributes,
	Outputs:     outputAttributes,
})

func (i *invocation) Ask() kinds.Query { return kinds.Query{Command: i.spec()} }

func (i *invocation) Answer(found kinds.CommandState, warn func(string)) (output, error) {
	if found.Truncated {
		warn(truncatedOutput)
	}
	return outputOf(found).placed(i.Sensitive.ValueBool()), nil
}

func (*invocation) Fit(answers map[string]output, warn func(host, message string)) {
	fitOutputs(answers, maxFleetOutput, func(host string) { warn(host, truncatedOutput) })
}
