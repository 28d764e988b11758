package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Service is a service, or any other unit of the host's init system.
type Service struct {
	Name ServiceName `json:"name" attr:"required,key,cleaned"`
	// User has the unit in its own systemd.
	User field.AccountName `json:"user,omitempty" attr:"optional,key"`
	ServiceSettings
	// Restart and Reload act on a service that is running already. A restart stands for both.
	Restart bool `json:"restart,omitempty"`
	Reload  bool `json:"reload,omitempty"`
	// AllowStale accepts an init system that has not read the latest unit files.
	AllowStale bool `json:"allow_stale,omitempty"`
	// Restore marks an undo, which settles for what is still possible: the unit may have gone.
	Restore bool `json:"restore,omitempty"`
	// Sockets is how an undo is to leave those that start the service.
	Sockets []ServiceSocket `json:"sockets,omitempty"`
	// EndLinger marks the undo of a User's lingering, which concerns no unit.
	EndLinger bool `json:"end_linger,omitempty"`
}

// ServiceSettings is how a service stands. In a spec, what is empty is not managed.
type ServiceSettings struct {
	State Activity `json:"state,omitempty" attr:"importable"`
	// Enabled is empty in a state if the service starts on demand and has no such switch.
	Enabled Switch `json:"enabled,omitempty"`
	Masked  Switch `json:"masked,omitempty"`
}

// Activity says whether a service runs.
type Activity string

// The values of Activity. A service that has failed is stopped.
const (
	ServiceRunning Activity = "running"
	ServiceStopped Activity = "stopped"
	// ServiceChanging is on its way up or down, or between two crashes. No spec can ask for it.
	ServiceChanging Activity = "changing"
)

// Switch is a setting of a service that may last or not.
type Switch string

// The values of Switch.
const (
	SwitchOn  Switch = "on"
	SwitchOff Switch = "off"
	// SwitchRuntime is on until the next boot.
	SwitchRuntime Switch = "runtime"
)

// InitSystem is a manager of services.
type InitSystem string

// OpenRC is the one besides systemd.
const OpenRC InitSystem = "openrc"

// ServiceState is what a host says of a Service.
type ServiceState struct {
	// Init is empty for systemd.
	Init InitSystem `json:"init,omitempty"`
	// Unit is the service's own full name, where the spec may have an alias.
	Unit   string `json:"unit" attr:"never_null"`
	Exists bool   `json:"exists"`
	ServiceSettings
	// Static says that the service cannot be enabled or disabled.
	Static bool `json:"static,omitempty"`
	// Mislinked says that it is enabled, but not for all the targets that its [Install] section names.
	Mislinked bool `json:"mislinked,omitempty"`
	// OldLinks are those that the section no longer asks for. They are for the worker alone.
	OldLinks []string `json:"-"`
	// SysV says that systemd runs it by a script in /etc/init.d, whose word counts on whether it is running.
	SysV bool `json:"sysv,omitempty"`
	// Oneshot says that it ends by design, and so never counts as running.
	Oneshot bool `json:"oneshot,omitempty"`
	// Sockets are those that start it.
	Sockets []ServiceSocket `json:"sockets,omitempty"`
	// Stale says that its unit files have changed since the init system read them.
	Stale bool  `json:"stale,omitempty"`
	PID   int64 `json:"pid,omitempty"`
	// Lingers says that the user's systemd is to run without a login, and Offline that it does not run now.
	Lingers bool `json:"lingers,omitempty"`
	Offline bool `json:"offline,omitempty"`
	// These are the init system's own words.
	ActiveState   string `json:"active_state,omitempty" attr:"never_null"`
	SubState      string `json:"sub_state,omitempty" attr:"never_null"`
	UnitFileState string `json:"unit_file_state,omitempty"`
}

var _ = catalog.Register[Service, ServiceState](catalog.Resource{
	Doc: "A service of systemd or OpenRC, or another unit such as a socket or a timer. What is unset is not managed.\n\n" +
		"systemd is reloaded first if the unit's file or drop-ins are new or changed. Let the service depend on `/etc/systemd/system/UNIT`. " +
		"Put the `revision` of any other such file, and of one that is to restart it, in `restart_on`: otherwise the apply that changes it does not visit " +
		"the service, and the reload is left to the next.\n\n" +
		"After a start, restart or reload the service must stay up for 2 seconds, or half a second if its `Type` tells systemd when it is ready. " +
		"If it does not, the error has its last journal lines, and the change is planned again. A unit that was unmasked for it is masked again.\n\n" +
		"| Unit | Particulars |\n" +
		"|---|---|\n" +
		"| Missing | An error, unless it is to be masked, stopped or disabled. What its file has left behind is stopped, and its links go. |\n" +
		"| Started by a socket, as `ssh` on Ubuntu | To be stopped or disabled, its socket must be too, unless another resource declares that. " +
		"A restart or reload also renews a socket whose addresses a generator makes, so that sshd takes a new `Port`. |\n" +
		"| Enabled for other targets than `[Install]` names | Counts as not enabled. The repair makes the missing links, and removes those for other targets. |\n" +
		"| Of a SysV script | Is running if systemd says so and the script's `status` does not deny it. |\n" +
		"| `Type=oneshot` | Can be `running` only with `RemainAfterExit=yes`. |\n" +
		"| Static, with no `[Install]` | Counts as enabled if another unit wants it, and as either if a timer starts it. Asking for a change is an error. |\n" +
		"| Indirect | Is enabled when the units in its `Also` are. |\n" +
		"| Enabled or masked until reboot | Counts as neither true nor false, so either makes a lasting change. |\n" +
		"| An alias | Stands for its unit, but cannot be disabled or masked. |\n" +
		"| Of a `user` | To be running or enabled, the account must linger, so that its systemd runs from boot and without a login. " +
		"If a resource has turned that on, it ends with the last of them. The host needs `pam_systemd`. |\n" +
		"| Of OpenRC | Is enabled if it is in any runlevel, and is added to `default`. One that has crashed counts as stopped. It cannot be masked. |\n\n" +
		"Destroy puts back what the resource changed: it stops a service that it started, starts one that it stopped, and likewise for `enabled` and " +
		"`masked`. It succeeds if the unit has gone. With `on_destroy = \"remove\"` it stops and disables the service, however it was found. " +
		"A change of `name` or `user` replaces the resource.",
	ImportKey: "[USER/]NAME",
	Attributes: catalog.Docs{
		"name":  "The unit, such as `nginx`, `getty@tty1` or `backup.timer`. `.service` may be left out.",
		"state": "`running` or `stopped`. A service that has failed counts as stopped.",
		"user":  "The account whose own systemd has the unit, as with `systemctl --user`. Any other than the login's needs `sudo`. Unset, it is the system's.",
	},
})

var _ interface {
	catalog.Custom[ServiceState]
	schemas.Forcer
	schemas.Triggered
	schemas.Merger
} = Service{}

func (Service) Kind() string { return "service" }

func (s Service) Key() string { return path.Join(string(s.User), s.Name.Clean()) }

// Unit is the name with its type, as systemd has it.
func (s Service) Unit() string {
	if hasUnitType(string(s.Name)) {
		return string(s.Name)
	}
	return string(s.Name) + ".service"
}

func hasUnitType(name string) bool {
	return slices.Contains([]string{
		".service", ".socket", ".timer", ".path", ".target", ".mount", ".automount", ".swap", ".slice", ".scope", ".device",
	}, path.Ext(name))
}

// Locks stays away from the unit files, where systemd would take a lock for a change.
func (s Service) Locks() []string {
	if s.User != "" {
		return []string{"/run/user-" + schemas.FingerprintOf(s.Key())}
	}
	return []string{"/run/" + s.Unit()}
}

// Forced reports whether there is work that no observation shows.
func (s Service) Forced() bool { return (s.Restart || s.Reload) && s.State != ServiceStopped }

var serviceName = regexp.MustCompile(`^[\w:\\][\w:\\.@-]*$`)

// ServiceName is the name of one unit, with or without ".service".
type ServiceName string

func (n ServiceName) Check() error {
	switch unit := (Service{Name: n}).Unit(); {
	case !serviceName.MatchString(string(n)):
		return fmt.Errorf(`must name one unit, such as "nginx" or "backup.timer", not %q; systemd-escape encodes other characters`, n)
	case len(unit) > schemas.MaxFileName:
		return fmt.Errorf("is %d bytes long with its type; the limit is %d", len(unit), schemas.MaxFileName)
	case strings.HasSuffix(unit, "@"+path.Ext(unit)):
		return errors.New(`is a template; name an instance of it, as in "getty@tty1"`)
	}
	return nil
}

// Clean is the same for "nginx" and "nginx.service".
func (n ServiceName) Clean() string {
	if short := strings.TrimSuffix(string(n), ".service"); !hasUnitType(short) {
		return short
	}
	return string(n)
}

// Check accepts a state that a service can be held in.
func (a Activity) Check() error { return field.CheckOneOf(a, ServiceRunning, ServiceStopped) }

func (s Switch) Check() error { return field.CheckOneOf(s, SwitchOn, SwitchOff, SwitchRuntime) }

// IsOn reports whether the switch is on, for good or not.
func (s Switch) IsOn() bool { return s == SwitchOn || s == SwitchRuntime }

// Except returns the settings that other does not share.
func (s ServiceSettings) Except(other ServiceSettings) ServiceSettings {
	if s.State == other.State {
		s.State = ""
	}
	if s.Enabled == other.Enabled {
		s.Enabled = ""
	}
	if s.Masked == other.Masked {
		s.Masked = ""
	}
	return s
}

// Pending returns the settings that are yet to be made.
func (s Service) Pending(found ServiceState) ServiceSettings {
	pending := s.Except(found.ServiceSettings)
	if found.Mislinked && s.Enabled == SwitchOn && !s.Restore {
		pending.Enabled = SwitchOn
	}
	if found.Enabled == "" || s.Restore && found.Static {
		pending.Enabled = ""
	}
	if s.Restore && found.Offline {
		pending.State = ""
	}
	if s.Restore && (!found.Exists || found.Masked.IsOn() && s.Masked != SwitchOff) {
		if pending.State == ServiceRunning {
			pending.State = ""
		}
		if pending.Enabled.IsOn() {
			pending.Enabled = ""
		}
	}
	return pending
}

// Misses reports whether the unit is needed and not there. One can be masked before it is installed, and stopped or disabled after it has gone.
func (s Service) Misses(found ServiceState) bool {
	turnsOff := (s.State == ServiceStopped || s.Enabled == SwitchOff) && s.State != ServiceRunning && !s.Enabled.IsOn()
	return !found.Exists && !s.Restore && !s.Masked.IsOn() && !turnsOff
}

func (s Service) Drift(found ServiceState) (drift []schemas.Drift) {
	switch {
	case s.EndLinger && found.Lingers:
		return []schemas.Drift{"the user lingers"}
	case s.Misses(found):
		return []schemas.Drift{schemas.DriftMissing}
	case s.NeedsLinger() && !found.Lingers:
		drift = append(drift, DriftNoLinger)
	}
	pending := s.Pending(found)
	if pending.State != "" {
		drift = append(drift, schemas.Drift(found.State))
	}
	if pending.Enabled == SwitchOn && found.Mislinked {
		drift = append(drift, "not enabled as [Install] says")
	} else if pending.Enabled != "" {
		drift = append(drift, found.Enabled.describe("enabled"))
	}
	if pending.Masked != "" {
		drift = append(drift, found.Masked.describe("masked"))
	}
	for _, socket := range s.PendingSockets(found) {
		drift = append(drift, socket.drift()...)
	}
	if found.Stale && !s.AllowStale {
		drift = append(drift, "unit files changed")
	}
	return drift
}

func (s Switch) describe(setting schemas.Drift) schemas.Drift {
	switch s {
	case SwitchOn:
		return setting
	case SwitchRuntime:
		return setting + " until reboot"
	}
	return "not " + setting
}

// Declare makes each setting a thing, since resources may manage them apart.
func (s Service) Declare(change catalog.Change[ServiceState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	unit := cmp.Or(found.Unit, s.Unit())
	restore := func(settings ServiceSettings, sockets []ServiceSocket) *schemas.UndoStep {
		undo := Service{Name: ServiceName(unit), User: s.User, ServiceSettings: settings, Sockets: sockets, AllowStale: true, Restore: true}
		return stepIf(settings != ServiceSettings{} || len(sockets) > 0, undo)
	}
	off := ServiceSettings{State: ServiceStopped, Enabled: SwitchOff}
	if s.Masked.IsOn() {
		off.Masked = SwitchOff
	}
	service := schemas.Declaration{Thing: s.Thing(unit), Name: s.Thing(s.Unit()), Removal: restore(off, Service{ServiceSettings: off}.PendingSockets(found))}
	all := []schemas.Declaration{service}
	declare := func(attribute, wanted, was string, back ServiceSettings, sockets []ServiceSocket) {
		if wanted == "" {
			return
		}
		setting := schemas.Declaration{
			Thing: service.Thing + "//" + attribute, Name: service.Name + "//" + attribute,
			Wants: map[string]string{attribute: wanted}, Removal: service.Removal,
		}
		if was == wanted {
			back = ServiceSettings{}
		}
		if looked {
			setting.Undo = restore(back, sockets)
		}
		all = append(all, setting)
	}
	state := ServiceSettings{State: found.State}
	if found.State == ServiceChanging {
		state.State = ""
	}
	declare("state", string(s.State), string(found.State), state, socketsAsFound(ServiceSettings{State: s.State}, found))
	declare("enabled", string(s.Enabled), string(found.Enabled), ServiceSettings{Enabled: found.Enabled}, socketsAsFound(ServiceSettings{Enabled: s.Enabled}, found))
	declare("masked", string(s.Masked), string(found.Masked), ServiceSettings{Masked: found.Masked}, nil)
	return s.withLinger(all, looked && !found.Lingers)
}

func (s Service) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(Service)
	if !alike || more.Unit() != s.Unit() || more.User != s.User || more.EndLinger || s.EndLinger {
		return nil, false
	}
	s.State, s.Enabled, s.Masked = cmp.Or(s.State, more.State), cmp.Or(s.Enabled, more.Enabled), cmp.Or(s.Masked, more.Masked)
	s.Sockets = slices.Concat(s.Sockets, more.Sockets)
	return s, true
}

func (s Service) WithoutTriggers() schemas.Spec {
	s.Restart, s.Reload = false, false
	return s
}

func (s Service) Effects(found ServiceState, _ catalog.Digester) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: s.Thing(cmp.Or(found.Unit, s.Unit()))}
	if s.EndLinger {
		return nil
	}
	if s.Restore {
		effect.Verb = schemas.Reverts
		return []schemas.Effect{effect}
	}
	effect.Leave(s.State == "" && !s.Masked.IsOn(), "state")
	effect.Leave(s.Enabled == "" && !s.Masked.IsOn(), "enabled")
	effect.Leave(s.Masked == "", "masked")
	if s.Restart {
		effect.Prods = append(effect.Prods, "restart")
	}
	if s.Reload {
		effect.Prods = append(effect.Prods, "reload")
	}
	return []schemas.Effect{effect}
}
