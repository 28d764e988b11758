package resources

import (
	"cmp"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var serviceResource = lifecycle.Resource[service, kinds.Service, kinds.ServiceState, serviceMemo](lifecycle.Definition{
	Name: "service",
	Description: "A service of systemd or OpenRC, or another unit such as a socket or a timer. What is unset is not managed. " +
		"Tested on Debian 12, with systemd 252 and OpenRC 0.45.\n\n" +
		"systemd is reloaded first if the unit's file or drop-ins are new or changed. " +
		"Let the service depend on `/etc/systemd/system/UNIT`. Put the `revision` of any other such file, and of one that is to restart it, in `restart_on`: " +
		"otherwise the apply that changes it does not visit the service, and the reload is left to the next.\n\n" +
		"After a start, restart or reload the service must stay up for 2 seconds, or half a second if its `Type` tells systemd when it is ready. " +
		"If it does not, the error has its last journal lines, and the change is planned again. A unit that was unmasked for it is masked again.\n\n" +
		"| Unit | Particulars |\n|---|---|\n" +
		"| Missing | An error, unless it is to be masked, stopped or disabled. What its file has left behind is stopped, and its links go. |\n" +
		"| Enabled for other targets than `[Install]` names | Counts as not enabled. The repair makes the missing links, and removes those for other targets. |\n" +
		"| Of a SysV script | Is running if systemd says so and the script's `status` does not deny it. |\n" +
		"| `Type=oneshot` | Can be `running` only with `RemainAfterExit=yes`. |\n" +
		"| Static, with no `[Install]` | Counts as enabled if another unit wants it, and as either if a timer or socket starts it. Asking for a change is an error. |\n" +
		"| Indirect | Is enabled when the units in its `Also` are. |\n" +
		"| Enabled or masked until reboot | Counts as neither true nor false, so either makes a lasting change. |\n" +
		"| An alias | Stands for its unit, but cannot be disabled or masked. |\n" +
		"| Of OpenRC | Is enabled if it is in any runlevel, and is added to `default`. One that has crashed counts as stopped. It cannot be masked. |\n\n" +
		"Destroy puts back what the resource changed: it stops a service that it started, starts one that it stopped, and likewise for " +
		"`enabled` and `masked`. It succeeds if the unit has gone. With `on_destroy = \"remove\"` it stops and disables the service, " +
		"however it was found. A change of `name` replaces the resource.",
	ImportKey: "NAME",
	Attributes: attributes{
		"name":    serviceNameAttribute,
		"state":   importable("`running` or `stopped`. A service that has failed counts as stopped.", kinds.CheckActivity),
		"enabled": schema.BoolAttribute{Optional: true, Computed: true, MarkdownDescription: "Whether it starts at boot."},
		"masked": schema.BoolAttribute{
			Optional: true, Computed: true,
			MarkdownDescription: "Whether nothing can start it. Masking does not stop it, and is not possible for a unit file in `/etc/systemd/system`.",
		},
		"restart_on": schema.ListAttribute{
			Optional: true, ElementType: types.StringType,
			MarkdownDescription: "Restart it when one of these values changes; for the `revision` of another resource, on just the hosts where that changed. " +
				"A stopped service stays stopped. On create, and when the list is first set, it restarts a service that was running already.",
		},
		"reload_on": schema.ListAttribute{
			Optional: true, ElementType: types.StringType,
			MarkdownDescription: "Like `restart_on`, for a reload. If both fire, the service is only restarted.",
		},
	},
})

var serviceNameAttribute = required("The unit, such as `nginx`, `getty@tty1` or `backup.timer`. `.service` may be left out.", kinds.CheckServiceName)

type service struct {
	Name      types.String `tfsdk:"name"`
	State     types.String `tfsdk:"state"`
	Enabled   types.Bool   `tfsdk:"enabled"`
	Masked    types.Bool   `tfsdk:"masked"`
	RestartOn types.List   `tfsdk:"restart_on"`
	ReloadOn  types.List   `tfsdk:"reload_on"`
}

type serviceMemo struct {
	// Restarted and Reloaded are the stamps that the service has caught up with.
	Restarted string `json:"restarted,omitempty"`
	Reloaded  string `json:"reloaded,omitempty"`
	// Felled says that a failed restart or reload may have left it down, so the next must start it.
	Felled bool `json:"felled,omitempty"`
}

func (s *service) Key() types.String {
	if !isKnown(s.Name) {
		return s.Name
	}
	return types.StringValue(kinds.Service{Name: s.Name.ValueString()}.Key())
}

func (s *service) Import(key string) error {
	s.Name = types.StringValue(key)
	return nil
}

// Follows is the unit's own file, whose [Install] section may change.
func (s *service) Follows() string {
	return "/etc/systemd/system/" + kinds.Service{Name: s.Name.ValueString()}.Unit()
}

func (s *service) Triggers() [][]string { return [][]string{texts(s.RestartOn), texts(s.ReloadOn)} }

func (s *service) Plan(plan *lifecycle.Planning, prior *service) {
	// A host can be found like this, and a refresh shows it, so the spec allows it.
	if s.Masked.ValueBool() && (s.Enabled.ValueBool() || s.settings().State == kinds.ServiceRunning) {
		plan.Diagnostics.Append(check.Invalid(path.Root("masked"), errors.New("a masked service cannot be running or enabled")))
	}
	if prior != nil {
		plan.ReplaceIfChanged("name", s.Key(), prior.Key())
	}
}

func (s *service) settings() kinds.ServiceSettings {
	return kinds.ServiceSettings{State: kinds.Activity(s.State.ValueString()), Enabled: switchOf(s.Enabled), Masked: switchOf(s.Masked)}
}

func switchOf(value types.Bool) kinds.Switch {
	switch {
	case value.IsNull():
		return ""
	case value.ValueBool():
		return kinds.SwitchOn
	}
	return kinds.SwitchOff
}

// serviceStamps are empty outside an apply.
func serviceStamps(on lifecycle.On[serviceMemo]) (restart, reload string) {
	if len(on.Stamps) == 0 {
		return "", ""
	}
	return on.Stamps[0], on.Stamps[1]
}

func (s *service) Want(on lifecycle.On[serviceMemo]) (kinds.Service, lifecycle.Need) {
	spec := kinds.Service{Name: s.Key().ValueString(), ServiceSettings: s.settings(), AllowStale: on.Purpose == lifecycle.Import}
	restart, reload := serviceStamps(on)
	spec.Restart = restart != "" && restart != on.Memo.Restarted
	spec.Reload = reload != "" && reload != on.Memo.Reloaded
	if !spec.Restart && !spec.Reload {
		return spec, lifecycle.IfDifferent
	}
	if on.Memo.Felled && !s.Masked.ValueBool() {
		spec.State = cmp.Or(spec.State, kinds.ServiceRunning)
	}
	return spec, lifecycle.Now
}

func (*service) Remember(on lifecycle.On[serviceMemo], done lifecycle.Done[kinds.Service, kinds.ServiceState]) serviceMemo {
	memo, before := on.Memo, done.Before
	if !done.Failed {
		memo.Restarted, memo.Reloaded = serviceStamps(on)
		memo.Felled = false
		return memo
	}
	// Nobody knows which configuration it has now, so going back to the old values must fire too.
	if done.Spec.Restart {
		memo.Restarted = ""
	}
	if done.Spec.Reload {
		memo.Reloaded = ""
	}
	memo.Felled = memo.Felled || done.Spec.Forced() && before.State == kinds.ServiceRunning
	return memo
}

func (*service) Occasion(on lifecycle.On[serviceMemo]) string {
	if restart, reload := serviceStamps(on); restart+reload != "" {
		return restart + " " + reload
	}
	return ""
}

func (s *service) Show(on lifecycle.On[serviceMemo], found kinds.ServiceState) {
	if on.Purpose == lifecycle.Import {
		s.adopt(found)
		return
	}
	// What is neither of an attribute's two values shows as the one that is not wanted.
	pending := kinds.Service{ServiceSettings: s.settings()}.Pending(found)
	switch pending.State {
	case kinds.ServiceRunning:
		s.State = types.StringValue(string(kinds.ServiceStopped))
	case kinds.ServiceStopped:
		s.State = types.StringValue(string(kinds.ServiceRunning))
	}
	if pending.Enabled != "" {
		s.Enabled = types.BoolValue(!s.Enabled.ValueBool())
	}
	if pending.Masked != "" {
		s.Masked = types.BoolValue(!s.Masked.ValueBool())
	}
}

// adopt fills in what a configuration could ask for and get with no change.
func (s *service) adopt(found kinds.ServiceState) {
	masked := found.Masked.IsOn()
	if found.State == kinds.ServiceStopped || found.State == kinds.ServiceRunning && !masked {
		s.State = types.StringValue(string(found.State))
	}
	if found.Enabled == kinds.SwitchOff || found.Enabled == kinds.SwitchOn && !masked && !found.Mislinked {
		s.Enabled = types.BoolValue(found.Enabled.IsOn())
	}
	if found.Masked != kinds.SwitchRuntime {
		s.Masked = types.BoolValue(masked)
	}
}
