package resources

import (
	"cmp"
	"maps"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var cronResource = lifecycle.Resource[cron, kinds.Cron, kinds.CronState, cronMemo](lifecycle.Definition{
	Name: "cron",
	Description: "One entry of a user's crontab, or of a file in `/etc/cron.d`. It is a single line that ends in `# tfsystem[NAME]`, " +
		"and only such a line can be imported. Every other line stays as it is; a last line with no ending gets one, as cron requires. " +
		"Cron must be installed; the resource does not start it.\n\n" +
		"An entry that cron would not run is drift. The apply mends a crontab's mode and owner, and a hard link. It fails, and says why, " +
		"for a user whose account or password has expired, and for a file that cron ignores because of its owner, its mode or another line. " +
		"A crontab is private, and so is a new file, which gets mode 0600. " + privateNote + "\n\n" +
		"Destroy takes out an entry that the resource added, and deletes a crontab or file that this leaves empty. " +
		"A change of `name` or `file` replaces the resource, and so does a change of `user` when `file` is unset.\n\n" +
		"Tested with Debian's cron and BusyBox's crond. The format also follows the source of cronie (Red Hat), which was not run, " +
		"and nor was the cron of macOS.",
	ImportKey: "[USER:|/etc/cron.d/FILE:]NAME",
	Attributes: attributes{
		"name":   required("Tells the entry from the others in its crontab. Any one line of up to 128 bytes.", kinds.CheckCronName),
		"ensure": ensureAttribute,
		"schedule": optional("Five fields, such as `*/15 8-18 * * mon-fri`, or `@reboot`, `@hourly`, `@daily`, `@midnight`, `@weekly`, "+
			"`@monthly`, `@yearly` or `@annually`. BusyBox gets these as five fields, and a build of it that would crash at `@reboot` is an error. "+
			"Required, unless `ensure` is `absent`.", kinds.CheckCronSchedule),
		"command": optional("One line for the shell, written as you would type it: do not escape `%`. What the host's cron would alter, "+
			"such as two backslashes or on BusyBox a `#`, appears in the crontab in octal, inside `eval \"$(printf ...)\"`. "+
			"With `env`, `name` and escapes it must fit in 998 bytes. Required, unless `ensure` is `absent`.", kinds.CheckCronCommand),
		"user": importable("Who runs the command. With `file` the default is `root`. Otherwise it is the account that first applies "+
			"the resource: `root` with `sudo`, or else the login user.", kinds.CheckCronUser),
		"file": optional("A name in `/etc/cron.d`, of letters, digits, `-` and `_`. Entries can share a file. "+
			"Unset, the entry is in the user's crontab. BusyBox's crond reads no such files.", kinds.CheckCronFile),
		"env": schema.MapAttribute{
			Optional: true, ElementType: types.StringType,
			Validators: []validator.Map{
				mapvalidator.KeysAre(check.String(kinds.CheckEnvName)...),
				mapvalidator.ValueStringsAre(check.String(kinds.CheckCronValue)...),
			},
			MarkdownDescription: "Variables for this entry alone, taken literally. They are exported on its line, so they show in `ps` " +
				"and in cron's log: keep secrets in a file. Cron itself does not see them, so settings such as `MAILTO` draw a warning.",
		},
	},
})

// cronSettings are the variables that cron reads for itself, from lines that govern all later entries.
var cronSettings = []string{"CRON_TZ", "MAILFROM", "MAILTO", "RANDOM_DELAY", "SHELL"}

type cron struct {
	Name     types.String `tfsdk:"name"`
	Ensure   types.String `tfsdk:"ensure"`
	Schedule types.String `tfsdk:"schedule"`
	Command  types.String `tfsdk:"command"`
	User     types.String `tfsdk:"user"`
	File     types.String `tfsdk:"file"`
	Env      types.Map    `tfsdk:"env"`
}

type cronMemo struct {
	// Owner keeps the entry in one crontab when sudo or the login user changes.
	Owner string `json:"owner,omitempty"`
}

// address is the part of the spec that says which entry is meant.
func (c *cron) address(memo cronMemo) kinds.Cron {
	return kinds.Cron{Name: c.Name.ValueString(), File: c.File.ValueString(), User: cmp.Or(c.User.ValueString(), memo.Owner)}
}

func (c *cron) Key() types.String {
	if c.Name.IsUnknown() || c.File.IsUnknown() || c.File.IsNull() && c.User.IsUnknown() {
		return types.StringUnknown()
	}
	return types.StringValue(c.address(cronMemo{}).Key())
}

func (c *cron) Import(key string) error {
	entry := kinds.ParseCronKey(key)
	c.Name, c.User, c.File = types.StringValue(entry.Name), textOrNull(entry.User), textOrNull(entry.File)
	return nil
}

func (c *cron) Plan(plan *lifecycle.Planning, prior *cron) {
	for _, name := range cronSettings {
		if value, set := c.Env.Elements()[name]; set && !value.IsNull() && (prior == nil || !value.Equal(prior.Env.Elements()[name])) {
			plan.Diagnostics.AddAttributeWarning(path.Root("env"), name+" reaches the command, but not cron",
				"Cron takes "+name+" only from a line of its own, which would govern other entries too. "+
					"To have that, give this entry its own file, and put the line above it with system_file_line.")
		}
	}
	if prior == nil {
		return
	}
	plan.ReplaceIfChanged("name", c.Name, prior.Name)
	plan.ReplaceIfChanged("file", c.File, prior.File)
	if c.File.IsNull() {
		plan.ReplaceIfChanged("user", c.User, prior.User)
	}
}

func (c *cron) Contents() (file string, attributes []string) {
	if !c.File.IsNull() {
		file = kinds.CronDir + c.File.ValueString()
	}
	return file, []string{"command", "env"}
}

func (c *cron) Want(on lifecycle.On[cronMemo]) (kinds.Cron, lifecycle.Need) {
	spec := c.address(on.Memo)
	spec.Ensure, spec.Schedule, spec.Command = ensureOf(c.Ensure), c.Schedule.ValueString(), c.Command.ValueString()
	spec.Env = textsByKey(c.Env)
	spec.AsFound = on.Purpose != lifecycle.Apply && (c.Schedule.IsNull() || c.Command.IsNull())
	return spec, lifecycle.IfDifferent
}

func (*cron) Remember(on lifecycle.On[cronMemo], done lifecycle.Done[kinds.Cron, kinds.CronState]) cronMemo {
	if done.Failed && done.After.Copies == 0 {
		return on.Memo
	}
	return cronMemo{Owner: done.After.Owner}
}

func (c *cron) Show(on lifecycle.On[cronMemo], found kinds.CronState) {
	wanted, _ := c.Want(on)
	if c.Ensure = presence(found.Copies > 0); found.Copies == 0 || found.Line == wanted.Line(found.Dialect) {
		return
	}
	held := c.address(on.Memo).Read(found.Line, found.Dialect)
	if held.Validate() != nil {
		return // The next refresh could not ask with it. The drift alone plans the repair.
	}
	if strings.Join(strings.Fields(wanted.Schedule), " ") != held.Schedule {
		c.Schedule = types.StringValue(held.Schedule)
	}
	c.Command = types.StringValue(held.Command)
	if held.File != "" && (on.Purpose == lifecycle.Import || held.User != cmp.Or(wanted.User, "root")) {
		c.User = types.StringValue(held.User)
	}
	if !maps.Equal(wanted.Env, held.Env) {
		c.Env = textMap(held.Env)
	}
}
