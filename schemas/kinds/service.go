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
)

// Service is a service, or any other unit of the host's init system.
type Service struct {
	Name string `json:"name"`
	ServiceSettings
	// Restart and Reload act on a service that is running already. A restart stands for both.
	Restart bool `json:"restart,omitempty"`
	Reload  bool `json:"reload,omitempty"`
	// AllowStale accepts an init system that has not read the latest unit files.
	AllowStale bool `json:"allow_stale,omitempty"`
	// Restore marks an undo, which settles for what is still possible: the unit may have gone.
	Restore bool `json:"restore,omitempty"`
}

// ServiceSettings is how a service stands. In a spec, what is empty is not managed.
type ServiceSettings struct {
	State Activity `json:"state,omitempty"`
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
	Unit   string `json:"unit"`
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
	// Stale says that its unit files have changed since the init system read them.
	Stale bool  `json:"stale,omitempty"`
	PID   int64 `json:"pid,omitempty"`
	// These are the init system's own words.
	ActiveState   string `json:"active_state,omitempty"`
	SubState      string `json:"sub_state,omitempty"`
	UnitFileState string `json:"unit_file_state,omitempty"`
}

// Kind implements Spec.
func (Service) Kind() string { return "service" }

// Key implements Spec. It is the same for "nginx" and "nginx.service".
func (s Service) Key() string {
	if short := strings.TrimSuffix(s.Name, ".service"); !hasUnitType(short) {
		return short
	}
	return s.Name
}

// Unit is the name with its type, as systemd has it.
func (s Service) Unit() string {
	if hasUnitType(s.Name) {
		return s.Name
	}
	return s.Name + ".service"
}

func hasUnitType(name string) bool {
	return slices.Contains([]string{
		".service", ".socket", ".timer", ".path", ".target", ".mount", ".automount", ".swap", ".slice", ".scope", ".device",
	}, path.Ext(name))
}

// Locks implements Spec. The lock is not among the unit files, where systemd would take it for a change.
func (s Service) Locks() []string { return []string{"/run/" + s.Unit()} }

// Forced reports whether there is work that no observation shows.
func (s Service) Forced() bool { return (s.Restart || s.Reload) && s.State != ServiceStopped }

// Validate implements Spec.
func (s Service) Validate() error {
	return cmp.Or(
		schemas.Field("name", CheckServiceName(s.Name)),
		schemas.Optional("state", string(s.State), CheckActivity),
		schemas.Field("enabled", s.Enabled.check()),
		schemas.Field("masked", s.Masked.check()),
	)
}

var serviceName = regexp.MustCompile(`^[\w:\\][\w:\\.@-]*$`)

// CheckServiceName accepts the name of one unit, with or without ".service".
func CheckServiceName(name string) error {
	switch unit := (Service{Name: name}).Unit(); {
	case !serviceName.MatchString(name):
		return fmt.Errorf(`must name one unit, such as "nginx" or "backup.timer", not %q; systemd-escape encodes other characters`, name)
	case len(unit) > schemas.MaxFileName:
		return fmt.Errorf("is %d bytes long with its type; the limit is %d", len(unit), schemas.MaxFileName)
	case strings.HasSuffix(unit, "@"+path.Ext(unit)):
		return errors.New(`is a template; name an instance of it, as in "getty@tty1"`)
	}
	return nil
}

// CheckActivity accepts a state that a service can be held in.
func CheckActivity(state string) error {
	if Activity(state) != ServiceRunning && Activity(state) != ServiceStopped {
		return fmt.Errorf("must be %q or %q, not %q", ServiceRunning, ServiceStopped, state)
	}
	return nil
}

func (s Switch) check() error {
	if s != "" && s != SwitchOn && s != SwitchOff && s != SwitchRuntime {
		return fmt.Errorf("must be %q, %q or %q, not %q", SwitchOn, SwitchOff, SwitchRuntime, string(s))
	}
	return nil
}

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

// Drift implements Wanted.
func (s Service) Drift(found ServiceState) (drift []string) {
	if s.Misses(found) {
		return []string{"missing"}
	}
	pending := s.Pending(found)
	if pending.State != "" {
		drift = append(drift, string(found.State))
	}
	if pending.Enabled == SwitchOn && found.Mislinked {
		drift = append(drift, "not enabled as [Install] says")
	} else if pending.Enabled != "" {
		drift = append(drift, found.Enabled.describe("enabled"))
	}
	if pending.Masked != "" {
		drift = append(drift, found.Masked.describe("masked"))
	}
	if found.Stale && !s.AllowStale {
		drift = append(drift, "unit files changed")
	}
	return drift
}

func (s Switch) describe(setting string) string {
	switch s {
	case SwitchOn:
		return setting
	case SwitchRuntime:
		return setting + " until reboot"
	}
	return "not " + setting
}
