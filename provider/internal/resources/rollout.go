package resources

import (
	"maps"
	"math/big"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/provider/internal/tfstruct"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
)

var releaseDocs = catalog.Docs{"changes": "The `revision` of each deferred resource, in the order in which a host is to get them."}

var releaseOverrides = func() tfstruct.Schema {
	all := tfstruct.Schema{"max_failures": schema.Int64Attribute{
		Optional: true, Validators: []validator.Int64{int64validator.AtLeast(0)},
		MarkdownDescription: "How many hosts may fail in all before it stops. Default: 0.",
	}}
	for name, doc := range map[string]string{
		"batch":     "How many hosts to change at a time: a count, or a percentage such as `25%`. Default: 1.",
		"pause":     "The time to wait between batches.",
		"before":    "A command to run for each host before its changes, such as one that drains it.",
		"activate":  "A command to run on each host after its changes.",
		"check":     "A command that must then succeed there. It is retried until `timeout`, or without one for a minute.",
		"after":     "A command to run for each host once its check has passed, such as one that returns it to service.",
		"hook_host": "Where `before` and `after` run, with the target in `$TFSYSTEM_HOST`. By default they run on the target.",
	} {
		all[name] = schema.StringAttribute{Optional: true, MarkdownDescription: doc, Validators: check.String(rollout.Checks[name])}
	}
	return all
}()

// release is system_rollout.
type release struct {
	declare.Base[kinds.Rollout, kinds.RolloutState, releaseMemo]
	Changes []string `json:"changes" attr:"required"`
}

type releaseMemo struct {
	// Stamp is that of the changes which the host has.
	Stamp string `json:"stamp,omitempty"`
}

// Pace gives the attributes as the attribute rollout has them.
func (*release) Pace(attributes tfvalue.Values) tfvalue.Values {
	texts := maps.Clone(attributes)
	texts.SetText("max_failures", new(tfvalue.As[big.Float](attributes["max_failures"])).Text('f', 0))
	return texts
}

func (r *release) Triggers() [][]string { return [][]string{r.Changes} }

func (r *release) ToSpec(on lifecycle.On[releaseMemo]) (kinds.Rollout, lifecycle.Need) {
	if r.Occasion(on) == on.Memo.Stamp || on.Purpose != lifecycle.Apply {
		return kinds.Rollout{}, lifecycle.Nothing
	}
	return kinds.Rollout{}, lifecycle.Now
}

func (*release) Occasion(on lifecycle.On[releaseMemo]) string { return strings.Join(on.Stamps, "") }

func (r *release) Remember(on lifecycle.On[releaseMemo], done lifecycle.Done[kinds.Rollout, kinds.RolloutState]) releaseMemo {
	if done.Failed {
		return on.Memo
	}
	return releaseMemo{r.Occasion(on)}
}
