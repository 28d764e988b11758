package resources

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var rebootResource = lifecycle.Resource[reboot, kinds.Reboot, kinds.RebootState, rebootMemo](lifecycle.Definition{
	Name: "reboot",
	Description: "Reboots each host once: when the resource is created, when the host joins it, and whenever `triggers` change. " +
		"Without `rollout`, all of `hosts` go down together.\n\n" +
		"It waits until the host has a new boot, lets the same account in, and has started its services. `timeout` bounds that, " +
		"by default to 10 minutes. If it passes in an update, the next apply does not reboot a host that has come back since. " +
		"Other jobs for the host are [waited for, or wait](../guides/hosts.md#reboots).\n\n" +
		"It refuses the machine that runs Terraform. `tfsystem replay` never repeats it. " +
		"Destroy does nothing. It cannot be imported.",
	RunsOnce: true,
	Attributes: attributes{
		"triggers": schema.DynamicAttribute{
			Optional: true,
			MarkdownDescription: "A list, a map or any other value. The hosts reboot when it changes, but not when it is removed; " +
				"for the `revision` of another resource, just those where that changed.",
		},
	},
})

type reboot struct {
	TriggerValues types.Dynamic `tfsdk:"triggers"`
}

type rebootMemo struct {
	// Stamp is that of the last attempt, and Done says that it succeeded.
	Stamp string `json:"stamp,omitempty"`
	Done  bool   `json:"done,omitempty"`
	// Boot is the one that an attempt which failed was to end.
	Boot string `json:"boot,omitempty"`
}

func (*reboot) Key() types.String                                { return types.StringValue(kinds.Reboot{}.Key()) }
func (*reboot) Plan(*lifecycle.Planning, *reboot)                {}
func (*reboot) Show(lifecycle.On[rebootMemo], kinds.RebootState) {}

func (r *reboot) Triggers() [][]string { return dynamicTriggers(r.TriggerValues) }

// dynamicTriggers is the one list of a triggers attribute.
func dynamicTriggers(triggers types.Dynamic) [][]string {
	value, _ := triggers.ToTerraformValue(context.Background()) // It came from one.
	return [][]string{lifecycle.Flatten(value)}
}

func (*reboot) Want(on lifecycle.On[rebootMemo]) (kinds.Reboot, lifecycle.Need) {
	if on.Purpose != lifecycle.Apply || len(on.Stamps) == 0 {
		return kinds.Reboot{}, lifecycle.Nothing
	}
	fires := on.Stamps[0] != "" && on.Stamps[0] != on.Memo.Stamp
	switch {
	case fires:
		return kinds.Reboot{}, lifecycle.Now
	case on.Memo.Done:
		return kinds.Reboot{}, lifecycle.Nothing
	}
	return kinds.Reboot{Boot: on.Memo.Boot}, lifecycle.Now
}

func (*reboot) Occasion(on lifecycle.On[rebootMemo]) string {
	return "reboot" + strings.Join(on.Stamps, "")
}

func (*reboot) Remember(on lifecycle.On[rebootMemo], done lifecycle.Done[kinds.Reboot, kinds.RebootState]) rebootMemo {
	if done.Failed {
		return rebootMemo{Stamp: on.Stamps[0], Boot: done.Before.Boot}
	}
	return rebootMemo{Stamp: on.Stamps[0], Done: true}
}
