package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas/kinds"
)

// defaultCheckTime bounds a check where the resource has no timeout.
const defaultCheckTime = time.Minute

// rolloutAttribute is a map, since Terraform would drop a misspelt name from an object, and the check with it.
var rolloutAttribute = schema.MapAttribute{
	Optional: true, ElementType: types.StringType,
	MarkdownDescription: "Changes and undoes the hosts in batches. It takes `batch`, `pause`, `max_failures`, and the commands " +
		"`before`, `activate`, `check` and `after`. See [Fleets](../guides/fleets.md#rollouts).",
	Validators: check.Fields(map[string]func(string) error{
		"batch": func(text string) error { _, err := batchSize(text, 1); return err },
		"pause": checkPause, "max_failures": checkCount,
		"before": kinds.CheckScript, "activate": kinds.CheckScript, "check": kinds.CheckScript, "after": kinds.CheckScript,
	}),
}

func checkCount(text string) error {
	if _, err := strconv.ParseUint(text, 10, 31); err != nil {
		return fmt.Errorf("must be a whole number from 0, not %q", text)
	}
	return nil
}

// keepEqualRollout plans no change between a name that is null and one that is left out.
func (v values) keepEqualRollout(prior values) {
	isSet := func(rollout tftypes.Value) values {
		set := valuesOf(rollout)
		maps.DeleteFunc(set, func(_ string, value tftypes.Value) bool { return value.IsNull() })
		return set
	}
	now, before := v["rollout"], prior["rollout"]
	if now.IsKnown() && !now.IsNull() && !before.IsNull() && maps.EqualFunc(isSet(now), isSet(before), tftypes.Value.Equal) {
		v["rollout"] = before
	}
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
	if i.isFleet() {
		r.maxFailures, _ = strconv.ParseInt(written.text("max_failures"), 10, 64)
	}
	return r
}
