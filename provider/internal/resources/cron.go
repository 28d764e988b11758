package resources

import (
	"cmp"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// cronSettings are the variables that cron reads for itself, from lines that govern all later entries.
var cronSettings = []string{"CRON_TZ", "MAILFROM", "MAILTO", "RANDOM_DELAY", "SHELL"}

type cron struct {
	declare.Base[kinds.Cron, kinds.CronState, cronMemo]
}

type cronMemo struct {
	// Owner keeps the entry in one crontab when sudo or the login user changes.
	Owner kinds.CronUser `json:"owner,omitempty"`
}

func (c *cron) Key() (string, bool) {
	key, known := c.Base.Key()
	return key, known && (c.Spec.File != "" || c.IsKnown("user"))
}

func (c *cron) Import(key string) error {
	entry := kinds.ParseCronKey(key)
	c.Spec.Name, c.Spec.User, c.Spec.File = entry.Name, entry.User, entry.File
	return nil
}

func (c *cron) Plan(plan *lifecycle.Planning) {
	applied := tfvalue.Texts(plan.Prior["env"])
	for _, name := range cronSettings {
		value, set := c.Spec.Env[name]
		if old, had := applied[name]; set && (!had || value != old) {
			plan.Diagnostics.AddAttributeWarning(path.Root("env"), name+" reaches the command, but not cron",
				"Cron takes "+name+" only from a line of its own, which would govern other entries too. "+
					"To have that, give this entry its own file, and put the line above it with system_file_line.")
		}
	}
	c.Base.Plan(plan)
	if plan.Prior != nil && c.IsNull("file") && !c.Stays(plan, "user") {
		plan.Replace("user")
	}
}

func (c *cron) ToSpec(on lifecycle.On[cronMemo]) (kinds.Cron, lifecycle.Need) {
	spec, need := c.Base.ToSpec(on)
	spec.User = cmp.Or(spec.User, on.Memo.Owner)
	return spec, need
}

func (*cron) Remember(on lifecycle.On[cronMemo], done lifecycle.Done[kinds.Cron, kinds.CronState]) cronMemo {
	if done.Failed && done.After.Copies == 0 {
		return on.Memo
	}
	return cronMemo{Owner: kinds.CronUser(done.After.Owner)}
}

func (c *cron) FromState(on lifecycle.On[cronMemo], found kinds.CronState) {
	wanted, _ := c.ToSpec(on)
	c.Spec.Ensure = schemas.EnsureOf(found.Copies > 0)
	if found.Copies == 0 || found.Line == wanted.Entry().Line(found.Dialect) {
		return
	}
	held := kinds.Cron{Name: wanted.Name, File: wanted.File, User: wanted.User}.Read(found.Line, found.Dialect)
	if field.Validate(held) != nil {
		return // The next refresh could not ask with it. The drift alone plans the repair.
	}
	if wanted.Schedule.Clean() != string(held.Schedule) {
		c.Spec.Schedule = held.Schedule
	}
	c.Spec.Command = held.Command
	if held.File != "" && (on.Purpose == lifecycle.Import || held.User != cmp.Or(wanted.User, "root")) {
		c.Spec.User = held.User
	}
	if !maps.Equal(wanted.Env, held.Env) {
		c.Spec.Env = maps.Collect(maps.All(held.Env)) // Empty, not null.
	}
}
