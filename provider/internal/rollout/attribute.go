package rollout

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
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/field"
)

// defaultCheckTime bounds a check where the resource has no timeout.
const defaultCheckTime = time.Minute

// Attribute is the schema of rollout. It is a map, since Terraform would drop a misspelt name from an object, and the check with it.
var Attribute = schema.MapAttribute{
	Optional: true, ElementType: types.StringType,
	MarkdownDescription: "Changes and undoes the hosts in batches. It takes `batch`, `pause`, `max_failures`, and the commands " +
		"`before`, `activate`, `check` and `after`, and `hook_host`. See [Fleets](../guides/fleets.md#rollouts).",
	Validators: check.Fields(Checks),
}

// Checks validate the settings of a rollout, by name.
var Checks = map[string]func(string) error{
	"batch": func(text string) error { _, err := batchSize(text, 1); return err },
	"pause": checkPause, "max_failures": checkCount, "hook_host": check.Host,
	"before": checkScript, "activate": checkScript, "check": checkScript, "after": checkScript,
}

func checkCount(text string) error {
	if _, err := strconv.ParseUint(text, 10, 31); err != nil {
		return fmt.Errorf("must be a whole number from 0, not %q", text)
	}
	return nil
}

// KeepEqual plans no change between a name that is null and one that is left out.
func KeepEqual(config, prior tfvalue.Values) {
	nonNull := func(rollout tftypes.Value) tfvalue.Values {
		set := tfvalue.Of(rollout)
		maps.DeleteFunc(set, func(_ string, value tftypes.Value) bool { return value.IsNull() })
		return set
	}
	now, before := config["rollout"], prior["rollout"]
	if now.IsKnown() && !now.IsNull() && !before.IsNull() && maps.EqualFunc(nonNull(now), nonNull(before), tftypes.Value.Equal) {
		config["rollout"] = before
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

// New returns nil if the resource has no rollout. key names the resource, whose attributes have passed their validators.
func New(f *fleet.Fleet, key string, fleetSize int) *Rollout {
	if f.Values["rollout"].IsNull() {
		return nil
	}
	return With(f, key, fleetSize, tfvalue.Of(f.Values["rollout"]))
}

// With takes the settings as texts, by their names in Checks.
func With(f *fleet.Fleet, key string, fleetSize int, written tfvalue.Values) *Rollout {
	r := &Rollout{
		hookHost: written.Text("hook_host"),
		fleet:    f, key: key, before: written.Text("before"), activate: written.Text("activate"), check: written.Text("check"), after: written.Text("after"),
	}
	r.batch, _ = batchSize(cmp.Or(written.Text("batch"), "1"), fleetSize)
	r.pause, _ = time.ParseDuration(written.Text("pause"))
	if f.IsFleet() {
		r.maxFailures, _ = strconv.ParseInt(written.Text("max_failures"), 10, 64)
	}
	return r
}

func checkScript(text string) error { return field.Script(text).Check() }
