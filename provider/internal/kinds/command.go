package kinds

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

var commandResource = lifecycle.Resource[command, schemas.Command, schemas.CommandState, commandMemo](lifecycle.Definition{
	Name: "cmd",
	Description: "Runs a command once on each host, and remembers that in the state. " +
		"It runs again when `command`, `argv`, `env`, `stdin`, `dir`, `user` or `triggers` change, and on a new machine.\n\n" +
		"Destroy runs `destroy_command`, if there is one and no other resource declares the same command. It cannot be imported.",
	RunsOnce: true,
	Outputs:  []string{"stdout", "stderr", "exit_code", "by_host"},
	Attributes: merged(invocationAttributes, outputAttributes, attributes{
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
		"destroy_command": optional("A command for `/bin/sh` that undoes this one. It gets the same `env`, `dir` and `user`.", schemas.CheckScript),
		"by_host": schema.MapNestedAttribute{
			Computed: true, NestedObject: schema.NestedAttributeObject{Attributes: outputAttributes},
			MarkdownDescription: "With `hosts`: the latest outcome on each.",
		},
	}),
})

var envValidators = []validator.Map{
	mapvalidator.KeysAre(check.String(schemas.CheckEnvName)...),
	mapvalidator.ValueStringsAre(check.String(schemas.CheckText)...),
}

var invocationAttributes = attributes{
	"command": optional("A command for `/bin/sh`. Quote what you put in it with `shell_quote`.",
		schemas.CheckScript, stringvalidator.ExactlyOneOf(check.Siblings("argv")...)),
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
	"sensitive": flag("Keep the command and its output out of the history and of error messages. " +
		"The output is still in the state, and in the plan of the next run."),
}

var outputAttributes = attributes{
	"stdout":    computedText("What it printed, up to 4 MiB. Bytes that are not UTF-8 become U+FFFD."),
	"stderr":    computedText("What it printed as errors, likewise."),
	"exit_code": computedNumber("How it ended. Null if it was skipped."),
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

func (i *invocation) spec() schemas.Command {
	spec := schemas.Command{
		Command: i.Command.ValueString(), Argv: texts(i.Argv), Env: textsByKey(i.Env), Stdin: i.Stdin.ValueString(),
		Dir: i.Dir.ValueString(), User: i.User.ValueString(), Sensitive: i.Sensitive.ValueBool(),
	}
	for _, code := range i.OKExitCodes.Elements() {
		spec.OKExitCodes = append(spec.OKExitCodes, code.(types.Int64).ValueInt64())
	}
	return spec
}

type output struct {
	Stdout   types.String `tfsdk:"stdout"`
	Stderr   types.String `tfsdk:"stderr"`
	ExitCode types.Int64  `tfsdk:"exit_code"`
}

const truncatedOutput = "printed more than the limit of 4 MiB; the rest was dropped"

func outputOf(state schemas.CommandState) output {
	text := func(printed []byte) types.String {
		return types.StringValue(strings.ToValidUTF8(string(printed), "\uFFFD"))
	}
	return output{text(state.Stdout), text(state.Stderr), types.Int64PointerValue(state.ExitCode)}
}

type command struct {
	invocation
	output
	EnvWO          types.Map     `tfsdk:"env_wo"`
	TriggerValues  types.Dynamic `tfsdk:"triggers"`
	Creates        types.String  `tfsdk:"creates"`
	DestroyCommand types.String  `tfsdk:"destroy_command"`
	ByHost         types.Map     `tfsdk:"by_host"`
}

type commandMemo struct {
	// Ran is the digest of the run that last succeeded.
	Ran      string `json:"ran,omitempty"`
	NeverRan bool   `json:"never_ran,omitempty"`
}

func (*command) Plan(*lifecycle.Planning, *command)                   {}
func (*command) Show(lifecycle.On[commandMemo], schemas.CommandState) {}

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

func (c *command) Want(on lifecycle.On[commandMemo]) (schemas.Command, lifecycle.Need) {
	spec := c.spec()
	spec.EnvWO, spec.Creates = textsByKey(c.EnvWO), c.Creates.ValueString()
	if on.Purpose != lifecycle.Apply || on.Memo.Ran == c.digest(on.Stamps) {
		return spec, lifecycle.Nothing
	}
	return spec, lifecycle.Now
}

func (c *command) Remember(on lifecycle.On[commandMemo], done lifecycle.Done[schemas.Command, schemas.CommandState]) commandMemo {
	if done.Failed {
		return commandMemo{Ran: on.Memo.Ran, NeverRan: on.Memo.Ran == ""}
	}
	return commandMemo{Ran: c.digest(on.Stamps)}
}

func (c *command) Occasion(on lifecycle.On[commandMemo]) string { return c.digest(on.Stamps) }

func (c *command) Undo(memo commandMemo) (schemas.Spec, bool) {
	spec := c.spec()
	return schemas.Command{Command: c.DestroyCommand.ValueString(), Env: spec.Env, Dir: spec.Dir, User: spec.User, Sensitive: spec.Sensitive},
		!c.DestroyCommand.IsNull() && !memo.NeverRan
}

// IsIrreversible counts output too, which only this resource's state has.
func (c *command) IsIrreversible() bool {
	printed := c.Stdout.ValueString() + c.Stderr.ValueString()
	for _, outcome := range c.ByHost.Elements() {
		streams := outcome.(types.Object).Attributes()
		for _, stream := range []string{"stdout", "stderr"} {
			if text, is := streams[stream].(types.String); is && printed == "" {
				printed = text.ValueString()
			}
		}
	}
	return !c.DestroyCommand.IsNull() || printed != ""
}

func (c *command) Report(report lifecycle.Report[schemas.CommandState], diagnostics *diag.Diagnostics) {
	ctx, outputs := context.Background(), map[string]output{report.Former: c.output}
	if !c.ByHost.IsNull() {
		diagnostics.Append(c.ByHost.ElementsAs(ctx, &outputs, false)...)
	}
	for host, former := range report.Renamed {
		if printed, ran := outputs[former]; ran {
			outputs[host] = printed
		}
	}
	for host, state := range report.States {
		if outputs[host] = outputOf(state); state.Truncated {
			report.Warn(host, truncatedOutput)
		}
	}
	outputType := c.ByHost.ElementType(ctx)
	if !report.Fleet {
		c.output, c.ByHost = outputs[report.Members[0]], types.MapNull(outputType)
		return
	}
	byHost := map[string]attr.Value{}
	for _, host := range report.Members {
		if printed, ran := outputs[host]; ran {
			byHost[host] = types.ObjectValueMust(outputType.(types.ObjectType).AttrTypes,
				map[string]attr.Value{"stdout": printed.Stdout, "stderr": printed.Stderr, "exit_code": printed.ExitCode})
		}
	}
	c.output, c.ByHost = output{}, types.MapValueMust(outputType, byHost)
}

var commandDataSource = lifecycle.DataSource[invocation, schemas.Query, schemas.CommandState, output](lifecycle.DataDefinition{
	Name:        "cmd",
	Description: "Runs a command for its output, in every plan. It must change nothing.",
	Inputs:      invocationAttributes,
	Outputs:     outputAttributes,
})

func (i *invocation) Ask() schemas.Query { return schemas.Query{Command: i.spec()} }

func (*invocation) Answer(found schemas.CommandState, warn func(string)) (output, error) {
	if found.Truncated {
		warn(truncatedOutput)
	}
	return outputOf(found), nil
}
