package lifecycle

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas"
)

// defaultCheckTime bounds a check where the resource has no timeout.
const defaultCheckTime = time.Minute

var rolloutAttribute = schema.SingleNestedAttribute{
	Optional:            true,
	MarkdownDescription: "Changes and undoes the hosts in batches. See [Fleets](../guides/fleets.md#rollouts).",
	Attributes: map[string]schema.Attribute{
		"batch": schema.StringAttribute{
			Optional: true, Validators: check.String(func(text string) error { _, err := batchSize(text, 1); return err }),
			MarkdownDescription: "How many hosts at a time: a count, or a percentage such as `25%`. Default: 1.",
		},
		"pause": schema.StringAttribute{
			Optional: true, Validators: check.String(checkPause), MarkdownDescription: "The time between batches, such as `30s`.",
		},
		"max_failures": schema.Int64Attribute{
			Optional: true, Validators: []validator.Int64{int64validator.Between(0, math.MaxInt32)},
			MarkdownDescription: "How many hosts may fail in all before the rollout stops. Default: 0.",
		},
		"before":   hookAttribute("A command to run on each host before its change, such as to drain it."),
		"activate": hookAttribute("A command to run once after the change and before the check, such as to restart what reads the thing."),
		"check":    hookAttribute("A command that must pass after the change. It is retried until `timeout`, or else for a minute."),
		"after":    hookAttribute("A command to run once the check has passed, such as to return the host to service."),
	},
}

func hookAttribute(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Validators: check.String(schemas.CheckScript), MarkdownDescription: description}
}

func checkPause(text string) error {
	if pause, err := time.ParseDuration(text); err == nil && pause == 0 {
		return nil
	}
	return check.Duration(text)
}

// batchSize rounds a percentage down, but not to nothing.
func batchSize(text string, fleetSize int) (int, error) {
	digits, isShare := strings.CutSuffix(text, "%")
	number, err := strconv.Atoi(digits)
	switch {
	case err != nil || number < 1 || isShare && number > 100:
		return 0, fmt.Errorf(`must be a count from 1, or a percentage from "1%%" to "100%%", not %q`, text)
	case isShare:
		return max(fleetSize*number/100, 1), nil
	}
	return number, nil
}

// readRollout returns nil if the resource has none. The attributes have passed their validators.
func (i *instance) readRollout(fleetSize int) *rollout {
	if i.values["rollout"].IsNull() {
		return nil
	}
	written := valuesOf(i.values["rollout"])
	r := &rollout{
		instance: i, before: written.text("before"), activate: written.text("activate"), check: written.text("check"), after: written.text("after"),
	}
	r.batch, _ = batchSize(cmp.Or(written.text("batch"), "1"), fleetSize)
	r.pause, _ = time.ParseDuration(written.text("pause"))
	if limit := as[*big.Float](written["max_failures"]); limit != nil && i.isFleet() {
		r.maxFailures, _ = limit.Int64()
	}
	return r
}
