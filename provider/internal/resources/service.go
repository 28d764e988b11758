package resources

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

var serviceDocs = catalog.Docs{
	"enabled": "Whether it starts at boot.",
	"masked":  "Whether nothing can start it. Masking does not stop it, and is not possible for a unit file in `/etc/systemd/system`.",
	"restart_on": "Restart it when one of these values changes; for the `revision` of another resource, on just the hosts where that changed. " +
		"A stopped service stays stopped. On create, and when the list is first set, it restarts a service that was running already.",
	"reload_on": "Like `restart_on`, for a reload. If both fire, the service is only restarted.",
}

type service struct {
	declare.Base[kinds.Service, kinds.ServiceState, serviceMemo]
	Enabled   *bool    `json:"enabled" attr:"importable"`
	Masked    *bool    `json:"masked" attr:"importable"`
	RestartOn []string `json:"restart_on" attr:"optional,nullable"`
	ReloadOn  []string `json:"reload_on" attr:"optional,nullable"`
}

type serviceMemo struct {
	// Restarted and Reloaded are the stamps that the service has caught up with.
	Restarted string `json:"restarted,omitempty"`
	Reloaded  string `json:"reloaded,omitempty"`
	// LeftDown says that a failed restart or reload may have left it down, so the next must start it.
	LeftDown bool `json:"felled,omitempty"`
}

// Follows is the unit's own file, whose [Install] section may change. A plan knows no user's home, and goes by the usual one.
func (s *service) Follows() string {
	if s.Spec.User != "" {
		return path.Join("/home", string(s.Spec.User), ".config/systemd/user", s.Spec.Unit())
	}
	return "/etc/systemd/system/" + s.Spec.Unit()
}

// Import parts the user from the name by a slash, since a unit's name may hold colons.
func (s *service) Import(key string) error {
	user, name := path.Split(key)
	s.Spec.User, s.Spec.Name = field.AccountName(strings.TrimSuffix(user, "/")), kinds.ServiceName(name)
	return nil
}

func (s *service) Triggers() [][]string { return [][]string{s.RestartOn, s.ReloadOn} }

func (s *service) Plan(plan *lifecycle.Planning) {
	// A host can be found like this, and a refresh shows it, so the spec allows it.
	if wanted := s.settings(); wanted.Masked.IsOn() && (wanted.Enabled.IsOn() || wanted.State == kinds.ServiceRunning) {
		plan.Refuse("masked", errors.New("a masked service cannot be running or enabled"))
	}
	s.Base.Plan(plan)
}

func (s *service) settings() kinds.ServiceSettings {
	return kinds.ServiceSettings{State: s.Spec.State, Enabled: switchOf(s.Enabled), Masked: switchOf(s.Masked)}
}

func switchOf(value *bool) kinds.Switch {
	switch {
	case value == nil:
		return ""
	case *value:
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

func (s *service) ToSpec(on lifecycle.On[serviceMemo]) (kinds.Service, lifecycle.Need) {
	spec, _ := s.Base.ToSpec(on)
	spec.ServiceSettings, spec.AllowStale = s.settings(), on.Purpose == lifecycle.Import
	restart, reload := serviceStamps(on)
	spec.Restart = restart != "" && restart != on.Memo.Restarted
	spec.Reload = reload != "" && reload != on.Memo.Reloaded
	if !spec.Restart && !spec.Reload {
		return spec, lifecycle.IfDifferent
	}
	if on.Memo.LeftDown && !spec.Masked.IsOn() {
		spec.State = cmp.Or(spec.State, kinds.ServiceRunning)
	}
	return spec, lifecycle.Now
}

func (*service) Remember(on lifecycle.On[serviceMemo], done lifecycle.Done[kinds.Service, kinds.ServiceState]) serviceMemo {
	memo, before := on.Memo, done.Before
	if !done.Failed {
		memo.Restarted, memo.Reloaded = serviceStamps(on)
		memo.LeftDown = false
		return memo
	}
	// Nobody knows which configuration it has now, so going back to the old values must fire too.
	if done.Spec.Restart {
		memo.Restarted = ""
	}
	if done.Spec.Reload {
		memo.Reloaded = ""
	}
	memo.LeftDown = memo.LeftDown || done.Spec.Forced() && before.State == kinds.ServiceRunning
	return memo
}

func (*service) Occasion(on lifecycle.On[serviceMemo]) string {
	if restart, reload := serviceStamps(on); restart+reload != "" {
		return restart + " " + reload
	}
	return ""
}

func (s *service) FromState(on lifecycle.On[serviceMemo], found kinds.ServiceState) {
	if on.Purpose == lifecycle.Import {
		s.adopt(found)
		return
	}
	// What is neither of an attribute's two values shows as the one that is not wanted.
	pending := kinds.Service{ServiceSettings: s.settings()}.PendingWithSockets(found)
	switch pending.State {
	case kinds.ServiceRunning:
		s.Spec.State = kinds.ServiceStopped
	case kinds.ServiceStopped:
		s.Spec.State = kinds.ServiceRunning
	}
	if pending.Enabled != "" {
		s.Enabled = new(!*s.Enabled)
	}
	if pending.Masked != "" {
		s.Masked = new(!*s.Masked)
	}
}

// adopt fills in what a configuration could ask for and get with no change.
func (s *service) adopt(found kinds.ServiceState) {
	masked := found.Masked.IsOn()
	lasts := !masked && (s.Spec.User == "" || found.Lingers)
	open := kinds.Service{ServiceSettings: found.ServiceSettings}.PendingWithSockets(found)
	if found.State == kinds.ServiceStopped && open.State == "" || found.State == kinds.ServiceRunning && lasts {
		s.Spec.State = found.State
	}
	if found.Enabled == kinds.SwitchOff && open.Enabled == "" || found.Enabled == kinds.SwitchOn && lasts && !found.Mislinked {
		s.Enabled = new(found.Enabled.IsOn())
	}
	if found.Masked != kinds.SwitchRuntime {
		s.Masked = new(masked)
	}
}

type serviceAnswer struct {
	kinds.ServiceState
	Enabled bool `json:"enabled"`
	Masked  bool `json:"masked"`
}

var serviceAttributes = catalog.Lookup("service").Resource.Attributes

var serviceData = query.Data[kinds.Service, kinds.Service, kinds.ServiceState, serviceAnswer]{
	Name: "service",
	DataSource: catalog.DataSource{
		Doc:    "How a service or another unit stands. A missing one is no error; a host with neither systemd nor OpenRC is.",
		Inputs: catalog.Docs{"name": serviceAttributes["name"], "user": serviceAttributes["user"]},
		Outputs: catalog.Docs{
			"exists":          "Whether the host has such a unit, or a mask for one.",
			"unit":            "Its own full name, also when `name` is an alias.",
			"state":           "`running`, or else `stopped`.",
			"enabled":         "Whether it starts at boot.",
			"masked":          "Whether it is masked, for good or until reboot.",
			"pid":             "Its main process, if it has one.",
			"active_state":    "systemd's `ActiveState`, such as `active`, `activating` or `failed`; or OpenRC's status, such as `started` or `crashed`.",
			"sub_state":       "systemd's `SubState`, such as `running`, `exited` or `listening`.",
			"unit_file_state": "What `systemctl is-enabled` says, such as `static`. Null if it has no file.",
		},
	},
	Ask: func(q kinds.Service) kinds.Service { return q },
	Answer: func(_ kinds.Service, found kinds.ServiceState, _ func(string)) (serviceAnswer, error) {
		if found.State != kinds.ServiceRunning {
			found.State = kinds.ServiceStopped
		}
		masked := found.Masked.IsOn()
		return serviceAnswer{found, found.Enabled == kinds.SwitchOn && found.Exists && !masked, masked}, nil
	},
}
