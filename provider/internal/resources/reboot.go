package resources

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
)

var rebootDocs = catalog.Docs{
	"triggers": "A list, a map or any other value. The hosts reboot when it changes, but not when it is removed; " +
		"for the `revision` of another resource, just those where that changed.",
}

type reboot struct {
	declare.Base[kinds.Reboot, kinds.RebootState, rebootMemo]
	TriggerValues tftypes.Value `json:"triggers" attr:"optional"`
}

type rebootMemo struct {
	// Stamp is that of the last attempt, and Done says that it succeeded.
	Stamp string `json:"stamp,omitempty"`
	Done  bool   `json:"done,omitempty"`
	// Boot is the one that an attempt which failed was to end.
	Boot string `json:"boot,omitempty"`
}

func (r *reboot) Triggers() [][]string { return [][]string{revision.Flatten(r.TriggerValues)} }

func (r *reboot) ToSpec(on lifecycle.On[rebootMemo]) (kinds.Reboot, lifecycle.Need) {
	if on.Purpose != lifecycle.Apply || len(on.Stamps) == 0 {
		return kinds.Reboot{}, lifecycle.Nothing
	}
	fires := on.Stamps[0] != "" && on.Stamps[0] != on.Memo.Stamp
	switch {
	case fires:
		return r.Spec, lifecycle.Now
	case on.Memo.Done:
		return kinds.Reboot{}, lifecycle.Nothing
	}
	return kinds.Reboot{Boot: on.Memo.Boot, OnlyIf: r.Spec.OnlyIf}, lifecycle.Now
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
